import { z } from "zod";
import { versionOf, withPrefix } from "../addresses.ts";
import { byId, discard } from "../cloud.ts";
import { refuse } from "../http/api.ts";
import { add, addressOrCIDR, find, forbid, type Kind, newRecord, owns, parse, revise, text, uuid } from "./kind.ts";
import type { SecurityGroupRule } from "./records.ts";
import { derivedOfRule, securityGroups } from "./security-groups.ts";

const PROTOCOLS = new Map(
  Object.entries({
    icmp: 1,
    igmp: 2,
    ipip: 4,
    tcp: 6,
    udp: 17,
    dccp: 33,
    gre: 47,
    esp: 50,
    ah: 51,
    "ipv6-icmp": 58,
    icmpv6: 58,
    ospf: 89,
    vrrp: 112,
    sctp: 132,
    udplite: 136,
  }),
);
const WITH_PORTS = [6, 17, 33, 132, 136];
const ICMP = [1, 58];

const port = z.coerce.number().int().min(0).max(65_535, "is not a valid port").nullable().default(null);
export const newRule = z.strictObject({
  description: text.default(""),
  security_group_id: uuid,
  direction: z.enum(["ingress", "egress"], "is not in ['ingress', 'egress']"),
  ethertype: z.enum(["IPv4", "IPv6"], "is not in ['IPv4', 'IPv6']").default("IPv4"),
  protocol: z
    .union([z.string(), z.number()])
    .transform((value) => String(value).toLowerCase())
    .nullable()
    .default(null),
  port_range_min: port,
  port_range_max: port,
  remote_ip_prefix: addressOrCIDR.transform(withPrefix).nullable().default(null),
  remote_group_id: uuid.nullable().default(null),
});
type Fields = z.infer<typeof newRule>;

export const securityGroupRules: Kind<SecurityGroupRule> = {
  key: "security_group_rule",
  extension: "security-group",
  filters: [
    "security_group_id",
    "direction",
    "ethertype",
    "protocol",
    "port_range_min",
    "port_range_max",
    "remote_ip_prefix",
    "remote_group_id",
  ],
  records: (state) => state.securityGroupRules,
  notFound: (id) => refuse(404, `Security group rule ${id} does not exist`, "SecurityGroupRuleNotFound"),
  derived: (_, rule) => derivedOfRule(rule),

  checkBulk(bodies) {
    const rules = bodies.map(read);
    if (new Set(rules.map((rule) => rule.security_group_id)).size > 1) {
      refuse(
        400,
        "Only allowed to update rules for one security profile at a time",
        "SecurityGroupNotSingleGroupRules",
      );
    }
    if (new Set(rules.map(identity)).size < rules.length) {
      refuse(409, "Duplicate Security Group Rule in POST.", "DuplicateSecurityGroupRuleInPost");
    }
  },

  create(actor, body) {
    const fields = read(body);
    const group = find(actor, securityGroups, fields.security_group_id);
    if (!owns(actor, group)) forbid("rule:create_security_group_rule");
    if (fields.remote_group_id) find(actor, securityGroups, fields.remote_group_id);
    const rules = actor.state.securityGroupRules;
    const twin = rules.find((rule) => rule.security_group_id === group.id && identity(rule) === identity(fields));
    if (twin) refuse(409, `Security group rule already exists. Rule id is ${twin.id}.`, "SecurityGroupRuleExists");
    revise(actor.cloud, group);
    return add(rules, { ...newRecord(actor), ...fields, revision_number: 0 });
  },

  remove({ cloud, state }, rule) {
    discard(state.securityGroupRules, (other) => other === rule);
    const group = byId(state.securityGroups, rule.security_group_id);
    if (group) revise(cloud, group);
  },
};

const protocolNumber = (protocol: string | null): number | null =>
  protocol === null ? null : (PROTOCOLS.get(protocol) ?? (/^\d+$/.test(protocol) ? Number(protocol) : Number.NaN));

function identity(rule: Omit<Fields, "description">): string {
  const prefix = rule.remote_ip_prefix?.endsWith("/0") ? null : rule.remote_ip_prefix;
  const { direction, ethertype, protocol, port_range_min, port_range_max, remote_group_id } = rule;
  return [
    direction,
    ethertype,
    protocolNumber(protocol),
    port_range_min,
    port_range_max,
    prefix,
    remote_group_id,
  ].join();
}

/** Checks a rule, and gives it as Neutron would store it. */
function read(body: unknown): Fields {
  const rule = parse(newRule, body);
  const { ethertype, remote_ip_prefix: prefix } = rule;
  const number = protocolNumber(rule.protocol);
  if (number !== null && !(number <= 255)) {
    refuse(
      400,
      `Security group rule protocol ${rule.protocol} not supported. Only protocol names and integer representations [0 to 255] are supported.`,
      "SecurityGroupRuleInvalidProtocol",
    );
  }
  if (number === 58 && ethertype === "IPv4") {
    refuse(400, `Invalid ethertype IPv4 for protocol ${rule.protocol}.`, "SecurityGroupEthertypeConflictWithProtocol");
  }
  if (prefix && rule.remote_group_id) {
    refuse(
      400,
      "Only one of remote_ip_prefix or remote_group_id or remote_address_group_id may be provided.",
      "SecurityGroupMultipleRemoteEntites",
    );
  }
  if (prefix && `IPv${versionOf(prefix)}` !== ethertype) {
    refuse(400, `Conflicting value ethertype ${ethertype} for CIDR ${prefix}`, "SecurityGroupRuleParameterConflict");
  }
  checkPorts(rule, number);
  if (ethertype === "IPv6" && (rule.protocol === "icmp" || rule.protocol === "icmpv6")) rule.protocol = "ipv6-icmp";
  const everyPort = rule.port_range_min === 1 && rule.port_range_max === 65_535;
  return everyPort ? { ...rule, port_range_min: null, port_range_max: null } : rule;
}

function checkPorts({ port_range_min: min, port_range_max: max, protocol }: Fields, number: number | null): void {
  if (min === null && max === null) return;
  if (number === null)
    refuse(400, "Must also specify protocol if port range is given.", "SecurityGroupProtocolRequiredWithPorts");
  if (ICMP.includes(number)) {
    if (min === null || min > 255 || (max ?? 0) > 255) {
      refuse(400, "Invalid value for ICMP type or code. It must be 0 to 255.", "SecurityGroupInvalidIcmpValue");
    }
  } else if (!WITH_PORTS.includes(number)) {
    refuse(400, `Port range cannot be specified for protocol ${protocol}.`, "SecurityGroupInvalidProtocolForPort");
  } else if (min === 0 || max === 0) {
    refuse(400, "Invalid value for port 0", "SecurityGroupInvalidPortValue");
  } else if (min === null || max === null || min > max) {
    refuse(400, "For TCP/UDP protocols, port_range_min must be <= port_range_max", "SecurityGroupInvalidPortRange");
  }
}
