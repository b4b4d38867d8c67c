import { canonicalRange, type Family } from "../base/addresses.ts";
import type { SecurityGroup, SecurityGroupRule } from "../openstack/neutron.ts";
import { roleOf } from "./marker.ts";
import type { Cloud, CloudKind } from "./scope.ts";
import { securityGroup } from "./security-group.ts";

export interface FirewallRule {
  description: string;
  direction: "ingress" | "egress";
  family: Family;
  protocol?: string;
  ports?: readonly [number, number];
  remoteCIDR?: string;
  remoteGroup?: { id: string; name: string };
}

interface Spec {
  group: SecurityGroup;
  rules: FirewallRule[];
}

/** All rules of one group as one resource, since they are listed with it and made in one request. */
export const securityRules: CloudKind<Spec, SecurityGroup> = {
  name: "securityRules",
  list: (_cache, read) => read(securityGroup),
  key: roleOf,
  diff(spec, live) {
    const { missing, extra } = mismatch(spec.rules, live);
    const names = new Map(spec.rules.map(({ remoteGroup }) => [remoteGroup?.id, remoteGroup?.name]));
    return [
      ...missing.map((rule) => ({ field: "rule", to: describe(wire(rule), rule.remoteGroup?.name) })),
      ...extra.map((rule) => ({ field: "rule", from: describe(rule, names.get(rule.remote_group_id ?? undefined)) })),
    ];
  },
  // A new group already has the cloud's template rules.
  create: (cache, spec) => setRules(cache, spec.rules, spec.group),
  update: (cache, spec, live) => setRules(cache, spec.rules, live),
};

/** Adds before it removes, so that a narrowed rule never leaves a gap. */
async function setRules(
  { context: { os } }: Cloud,
  rules: FirewallRule[],
  group: SecurityGroup,
): Promise<SecurityGroup> {
  const { missing, extra } = mismatch(rules, group);
  const added = await os.neutron.securityGroupRules.createMany(
    missing.map((rule) => ({ ...wire(rule), security_group_id: group.id, description: rule.description })),
  );
  await Promise.all(extra.map((rule) => os.neutron.securityGroupRules.delete(rule.id)));
  const kept = group.security_group_rules.filter((rule) => !extra.includes(rule));
  return { ...group, security_group_rules: [...kept, ...added] };
}

/** The rules without those that Neutron would count as the same. */
export function distinctRules(rules: readonly FirewallRule[]): FirewallRule[] {
  return [...new Map(rules.toReversed().map((rule) => [identity(wire(rule)), rule])).values()].reverse();
}

function mismatch(
  rules: FirewallRule[],
  group: SecurityGroup,
): { missing: FirewallRule[]; extra: SecurityGroupRule[] } {
  const wanted = new Set(rules.map((rule) => identity(wire(rule))));
  const present = new Set(group.security_group_rules.map(identity));
  return {
    missing: distinctRules(rules).filter((rule) => !present.has(identity(wire(rule)))),
    extra: group.security_group_rules.filter((rule) => !wanted.has(identity(rule))),
  };
}

type Match = Pick<
  SecurityGroupRule,
  | "direction"
  | "ethertype"
  | "protocol"
  | "port_range_min"
  | "port_range_max"
  | "remote_ip_prefix"
  | "remote_group_id"
  | "remote_address_group_id"
>;

function wire(rule: FirewallRule): Match {
  return {
    direction: rule.direction,
    ethertype: `IPv${rule.family}`,
    protocol: rule.protocol ?? null,
    port_range_min: rule.ports?.[0] ?? null,
    port_range_max: rule.ports?.[1] ?? null,
    remote_ip_prefix: rule.remoteCIDR ?? null,
    remote_group_id: rule.remoteGroup?.id ?? null,
  };
}

const PROTOCOLS: Record<string, string> = {
  any: "",
  icmp: "1",
  igmp: "2",
  ipip: "4",
  tcp: "6",
  udp: "17",
  gre: "47",
  esp: "50",
  ah: "51",
  icmpv6: "58",
  "ipv6-icmp": "58",
  ospf: "89",
  vrrp: "112",
  sctp: "132",
};

/** The same for every spelling of one rule. */
function identity(rule: Match): string {
  const number = PROTOCOLS[rule.protocol ?? "any"] ?? rule.protocol;
  const protocol = number === "1" && rule.ethertype === "IPv6" ? "58" : number;
  const prefix = rule.remote_ip_prefix;
  const remote = prefix?.includes("/") ? (prefix.endsWith("/0") ? "" : canonicalRange(prefix)) : prefix;
  const group = rule.remote_group_id ?? rule.remote_address_group_id;
  return [rule.direction, rule.ethertype, protocol, portsOf(rule), remote, group].join(" ");
}

function portsOf({ port_range_min: min, port_range_max: max }: Match): string {
  if (min === null || (min === 1 && max === 65535)) return "";
  return min === max ? `${min}` : `${min}-${max}`;
}

function describe(rule: Match, groupName?: string): string {
  const remote = groupName ?? rule.remote_group_id ?? rule.remote_ip_prefix ?? "anywhere";
  const way = rule.direction === "ingress" ? "from" : "to";
  return [rule.ethertype, rule.protocol ?? "any", portsOf(rule), way, remote].filter(Boolean).join(" ");
}
