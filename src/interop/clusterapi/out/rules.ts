import { cniRules } from "../../../addons/catalog/firewall.ts";
import { familyOf } from "../../../base/addresses.ts";
import type { Role, Rule } from "../../../spec/network.ts";
import { hasWorkers } from "../../../spec/pools.ts";
import type { Mapping } from "../../data.ts";
import { MANAGED_GROUPS, RULE_NAMES } from "../names.ts";
import { type ExportContext, inVersion } from "./context.ts";

const BOTH: Role[] = ["controlPlane", "workers"];
const BASE: Rule = { roles: BOTH, direction: "ingress", remoteCIDRs: [], remoteRoles: [] };

/** Calico's operator, unlike its plain manifest, has every node ask Typha, which runs on only some. */
const TYPHA = { description: "Calico Typha", protocol: "tcp", ports: [5473, 5473] };

/** `managedSecurityGroups`. The provider itself opens etcd and the kubelets within the cluster, and what exposure.ts names. */
export function securityGroups(context: ExportContext): Mapping {
  const { network, addons, endpoint } = context.spec;
  const workloads: Role[] = hasWorkers(context.spec) ? ["workers"] : BOTH;
  const from = (name: string, remoteCIDRs: string[], rule: Partial<Rule>): [string, Rule][] =>
    remoteCIDRs.length > 0 ? [[name, { ...BASE, ...rule, remoteCIDRs }]] : [];
  const rules: [string, Rule][] = [
    // The provider opens 6443 to everyone, whichever port the endpoint has.
    ...from(RULE_NAMES.api, endpoint.port === 6443 ? [] : ["0.0.0.0/0"], {
      description: "Kubernetes API",
      protocol: "tcp",
      ports: String(endpoint.port),
      roles: ["controlPlane"],
    }),
    ...[...cniRules(context.spec), ...(addons.cni === "calico" ? [TYPHA] : [])].map(
      ({ ports, ...rule }): [string, Rule] => [
        RULE_NAMES.cni,
        { ...BASE, ...rule, ports: ports?.join("-"), remoteRoles: BOTH },
      ],
    ),
    ...from(RULE_NAMES.ssh, network.sshAllowedCIDRs, { protocol: "tcp", ports: "22" }),
    ...["tcp", "udp"].flatMap((protocol) =>
      from(RULE_NAMES.nodePorts, network.nodePortAllowedCIDRs, { protocol, ports: "30000-32767", roles: workloads }),
    ),
    ...network.rules.map((rule): [string, Rule] => ["rule", rule]),
  ];
  const on = (...roles: Role[]): Mapping[] =>
    rules
      .filter(([, rule]) => BOTH.every((role) => rule.roles.includes(role) === roles.includes(role)))
      .flatMap(([name, rule]) => split(rule).map((each) => ({ name, each })))
      .map(({ name, each }, index) => ({ name: `${name}-${index + 1}`, ...each }));
  return {
    allowAllInClusterTraffic: false,
    [inVersion(context, { v1beta1: "allNodesSecurityGroupRules", v1beta2: "clusterNodesSecurityGroupRules" })]: on(
      ...BOTH,
    ),
    controlPlaneNodesSecurityGroupRules: on("controlPlane"),
    workerNodesSecurityGroupRules: on("workers"),
  };
}

/** One of the provider's rules has one range, or managed groups. */
function split({ description, direction, protocol, ports, remoteCIDRs, remoteRoles }: Rule): Mapping[] {
  const [portRangeMin, portRangeMax = portRangeMin] = ports?.split("-").map(Number) ?? [];
  const rule = { description, direction, etherType: "IPv4", protocol, portRangeMin, portRangeMax };
  const ranges = remoteCIDRs.map((range) => ({ ...rule, etherType: `IPv${familyOf(range)}`, remoteIPPrefix: range }));
  const groups = { ...rule, remoteManagedGroups: remoteRoles.map((role) => MANAGED_GROUPS[role]) };
  return ranges.length > 0 && remoteRoles.length === 0 ? ranges : [...ranges, groups];
}
