// Whether a security group is what stands between nodes.
import type { SecurityGroupRule } from "../openstack/neutron.ts";
import type { Trial } from "./trial.ts";

export interface Traffic {
  protocol: string;
  ports?: readonly [number, number];
}

export function describeTraffic(traffic: readonly Traffic[]): string {
  const spelt = ({ protocol, ports }: Traffic): string =>
    ports ? `${protocol.toUpperCase()} ${ports[0]}` : `protocol ${protocol}`;
  return traffic.map(spelt).join(", ");
}

/** The cause, if one of the nodes' groups has no rule for some of this traffic. */
export function blameSecurityGroup({ securityGroups }: Trial, traffic: readonly Traffic[]): string | undefined {
  const gaps = securityGroups.flatMap(({ name, security_group_rules: rules }) => {
    const closed = traffic.filter((each) => !rules.some((rule) => admits(rule, each)));
    return closed.length > 0 ? [`${name} does not admit ${describeTraffic(closed)}`] : [];
  });
  return gaps.length > 0 ? `A security group: ${gaps.join(", and ")}. \`davit apply\` restores its rules.` : undefined;
}

function admits(rule: SecurityGroupRule, { protocol, ports: [port] = [0, 0] }: Traffic): boolean {
  const inRange = !port || ((rule.port_range_min ?? 0) <= port && port <= (rule.port_range_max ?? 65535));
  return rule.direction === "ingress" && [null, protocol].includes(rule.protocol) && inRange;
}
