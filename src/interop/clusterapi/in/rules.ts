import { isDeepStrictEqual } from "node:util";
import { warning } from "../../../base/problems.ts";
import type { Role, Rule } from "../../../spec/network.ts";
import type { Mapping } from "../../data.ts";
import { MANAGED_GROUPS, RULE_NAMES } from "../names.ts";
import type { Field } from "./field.ts";

const ROLES: Role[] = ["controlPlane", "workers"];
const LISTS: [string, Role[]][] = [
  ["allNodesSecurityGroupRules", ROLES],
  ["clusterNodesSecurityGroupRules", ROLES],
  ["controlPlaneNodesSecurityGroupRules", ["controlPlane"]],
  ["workerNodesSecurityGroupRules", ["workers"]],
];
const WITHIN_CLUSTER = { description: "All traffic within the cluster", remoteRoles: ROLES };

interface Context {
  /** Whether the CNI was chosen in Davit, which then opens its ports. */
  ownCNI: boolean;
  /** Whether any machine names security groups. */
  ownGroups: boolean;
}

/** The rules of `managedSecurityGroups`, as fields of `network`. */
export function readRules(groups: Field, { ownCNI, ownGroups }: Context): Mapping {
  if (groups.value === undefined || groups.value === null) {
    const hint = ownGroups
      ? "Your security groups are kept too."
      : "Like Neutron's default group, they allow all traffic between nodes.";
    groups.note("security-groups-assumed", "Davit creates security groups, though the manifests ask for none.", hint);
    return { rules: ownGroups ? [] : [WITHIN_CLUSTER] };
  }

  const rules: [Field, Rule][] = [];
  const ranges = { ssh: new Set<string>(), nodePorts: new Set<string>() };
  for (const [key, roles] of LISTS) {
    for (const field of groups.at(key).items()) {
      const name = field.at("name").text();
      const rule = readRule(field, roles, name);
      const setting = (["ssh", "nodePorts"] as const).find((each) => name?.startsWith(RULE_NAMES[each]));
      if (!rule || name?.startsWith(RULE_NAMES.api) || (ownCNI && name?.startsWith(RULE_NAMES.cni))) continue;
      if (setting) for (const range of rule.remoteCIDRs) ranges[setting].add(range);
      else if (!absorb(rules.at(-1)?.[1], rule)) rules.push([field, rule]);
    }
  }
  const allowAll = groups.at("allowAllInClusterTraffic");
  return {
    rules: [
      allowAll.flag() ? allowAll.gives(WITHIN_CLUSTER) : undefined,
      ...rules.map(([field, rule]) => field.gives(rule)),
    ],
    sshAllowedCIDRs: [...ranges.ssh],
    nodePortAllowedCIDRs: [...ranges.nodePorts],
  };
}

function readRule(field: Field, roles: Role[], name: string | undefined): Rule | undefined {
  const groups = field.at("remoteManagedGroups").scalars();
  const remoteRoles = groups.flatMap((group) => {
    const role = ROLES.find((each) => MANAGED_GROUPS[each] === group.text());
    if (!role)
      group.ignore("Davit uses only controlplane and worker. A bastion can always reach SSH and the API.", warning);
    return role ?? [];
  });
  const ipv6 = field.at("etherType").text() === "IPv6";
  const prefix = field.at("remoteIPPrefix").text() ?? (ipv6 && groups.length === 0 ? "::/0" : undefined);
  const [first, last] = [field.at("portRangeMin").count(), field.at("portRangeMax").count()];
  const protocol = field.at("protocol").text()?.toLowerCase();
  const rule: Rule = {
    description: field.at("description").text() ?? (/^rule-\d+$/.test(name ?? "") ? undefined : name),
    roles,
    direction: (field.at("direction").text() ?? "ingress") as Rule["direction"],
    protocol: protocol === "any" ? undefined : protocol,
    ports: first || last ? [...new Set([first || last, last || first])].join("-") : undefined,
    remoteCIDRs: prefix ? [prefix.includes("/") ? prefix : `${prefix}/${prefix.includes(":") ? 128 : 32}`] : [],
    remoteRoles,
  };
  // With its only remote gone, the rule would admit everyone.
  return groups.length > 0 && !hasRemote(rule) ? undefined : rule;
}

const hasRemote = (rule: Rule): boolean => rule.remoteCIDRs.length + rule.remoteRoles.length > 0;

/** Joins a rule to the one before it, if they differ only in their other ends. */
function absorb(before: Rule | undefined, rule: Rule): boolean {
  const core = (each: Rule): Rule => ({ ...each, remoteCIDRs: [], remoteRoles: [] });
  if (!before || !hasRemote(before) || !hasRemote(rule) || !isDeepStrictEqual(core(before), core(rule))) return false;
  before.remoteCIDRs = [...new Set([...before.remoteCIDRs, ...rule.remoteCIDRs])];
  before.remoteRoles = [...new Set([...before.remoteRoles, ...rule.remoteRoles])];
  return true;
}
