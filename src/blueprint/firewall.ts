// Who may reach what. Everything else is closed.

import { cniRules } from "../addons/catalog/firewall.ts";
import { type Family, familyOf } from "../base/addresses.ts";
import { isOVN } from "../resources/listener.ts";
import type { GroupRole } from "../resources/security-group.ts";
import type { FirewallRule } from "../resources/security-rules.ts";
import type { Spec } from "../spec/cluster.ts";
import type { Rule } from "../spec/network.ts";
import { hasWorkers } from "../spec/pools.ts";
import type { Resolved } from "./resolved.ts";

export type Opening = Omit<FirewallRule, "remoteGroup"> & { remoteRole?: GroupRole };
type Traffic = Pick<Opening, "description" | "protocol" | "ports"> & Partial<Pick<Opening, "direction">>;

const NODES: GroupRole[] = ["controlPlane", "workers"];
const ANYWHERE = ["0.0.0.0/0", "::/0"];

const tcp = (description: string, first: number, last = first): Traffic => ({
  description,
  protocol: "tcp",
  ports: [first, last],
});

export function rolesOf({ spec }: Resolved): GroupRole[] {
  return spec.bastion && !spec.bastion.host ? [...NODES, "bastion"] : NODES;
}

export function openingsFor(role: GroupRole, resolved: Resolved): Opening[] {
  const { spec, network } = resolved;
  const families = [...new Set(network.cidrs.map(familyOf))];
  const allow = (traffic: Traffic, roles: GroupRole[], cidrs: string[] = []): Opening[] =>
    families.flatMap((family) => openings(traffic, family, roles, cidrs));
  // Both families, as in the rules that Neutron gives a new group.
  const egress = ([4, 6] as const).map((family): Opening => ({ description: "Egress", direction: "egress", family }));
  if (role === "bastion") return [...egress, ...allow(tcp("SSH", 22), [], bastionCallers(spec) ?? ANYWHERE)];

  const bastion = rolesOf(resolved).filter((each) => each === "bastion");
  const keepalived = spec.endpoint.type === "vip" && spec.endpoint.vip.holder === "keepalived";
  const controlPlane = [
    ...allow(tcp("Kubernetes API", spec.endpoint.port), [...NODES, ...bastion], apiCallers(resolved)),
    ...allow(tcp("etcd", 2379, 2380), ["controlPlane"]),
    ...(keepalived ? openings({ description: "VRRP", protocol: "112" }, 4, ["controlPlane"], []) : []),
  ];
  // The balancers of Services call from addresses of their own on the nodes' subnets. Where other projects have
  // addresses there too, the cloud controller opens each such Service's port instead.
  const hasController = spec.addons.cloudController !== "none";
  const balancers = hasController && !network.shared ? network.cidrs : [];
  const peers = hasController && network.shared ? NODES : [];
  const nodePortCallers = [...balancers, ...spec.network.nodePortAllowedCIDRs];
  const workloads = [
    ...allow(tcp("NodePorts", 30000, 32767), peers, nodePortCallers),
    ...allow({ ...tcp("NodePorts", 30000, 32767), protocol: "udp" }, peers, nodePortCallers),
    ...allow(tcp("Health of kube-proxy", 10256), [], balancers),
  ];
  return [
    ...egress,
    ...(role === "controlPlane" ? controlPlane : []),
    ...(role === "workers" || !hasWorkers(spec) || resolved.keepNodePorts ? workloads : []),
    ...allow(tcp("Kubelet", 10250), NODES),
    ...cniRules(spec).flatMap((traffic) => allow(traffic, NODES)),
    ...allow(tcp("SSH", 22), bastion, spec.network.sshAllowedCIDRs),
    ...spec.network.rules
      .filter((rule) => rule.roles.includes(role))
      .flatMap((rule) => {
        const open = rule.remoteRoles.length + rule.remoteCIDRs.length === 0;
        return allow(trafficOf(rule), rule.remoteRoles, open ? ANYWHERE : rule.remoteCIDRs);
      }),
  ];
}

/** Undefined for anyone. The bastion leads to the API, so by default it admits the same callers. */
export function bastionCallers({ bastion, endpoint }: Spec): string[] | undefined {
  return bastion?.allowedCIDRs ?? endpoint.allowedCIDRs;
}

/** An amphora is a proxy, and filters callers itself. In every other case the machines see the caller's address. */
function apiCallers({ spec, network, endpoint }: Resolved): string[] {
  const users = spec.endpoint.allowedCIDRs ?? ANYWHERE;
  if (spec.endpoint.type !== "loadBalancer") return users;
  return isOVN(endpoint.provider) ? [...network.cidrs, ...users] : network.cidrs;
}

function openings(traffic: Traffic, family: Family, roles: GroupRole[], cidrs: string[]): Opening[] {
  const common = { direction: "ingress" as const, ...traffic, family };
  return [
    ...roles.map((remoteRole) => ({ ...common, remoteRole })),
    ...cidrs.filter((cidr) => familyOf(cidr) === family).map((remoteCIDR) => ({ ...common, remoteCIDR })),
  ];
}

function trafficOf({ description = "From the cluster file", direction, protocol, ports }: Rule): Traffic {
  const [first, last = first] = ports?.split("-").map(Number) ?? [];
  return { description, direction, protocol, ports: first && last ? [first, last] : undefined };
}
