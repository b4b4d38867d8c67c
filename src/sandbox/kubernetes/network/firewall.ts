import { overlap, versionOf } from "../../addresses.ts";
import type { Port, SecurityGroupRule } from "../../neutron/records.ts";
import type { Topology } from "./topology.ts";

/** One end of a connection. Without a port, it is outside the cloud or hidden behind NAT. */
export interface End {
  address: string;
  port?: Port;
}

export type Protocol = "tcp" | "udp";
const NUMBERS = { tcp: "6", udp: "17" };

/** Whether the port's security groups let a connection in from the other end, or out to it. */
export function admits(
  topology: Topology,
  port: Port,
  direction: "ingress" | "egress",
  other: End,
  number: number,
  protocol: Protocol = "tcp",
): boolean {
  if (!port.admin_state_up) return false;
  if (!port.port_security_enabled) return true;
  return topology.rulesOf(port).some((rule) => rule.direction === direction && covers(rule, other, number, protocol));
}

function covers(rule: SecurityGroupRule, other: End, number: number, protocol: Protocol): boolean {
  return (
    rule.ethertype === `IPv${versionOf(other.address)}` &&
    [null, protocol, NUMBERS[protocol]].includes(rule.protocol) &&
    (rule.port_range_min ?? 0) <= number &&
    number <= (rule.port_range_max ?? 65535) &&
    (!rule.remote_group_id || (other.port?.security_groups.includes(rule.remote_group_id) ?? false)) &&
    (!rule.remote_ip_prefix || overlap(rule.remote_ip_prefix, other.address))
  );
}
