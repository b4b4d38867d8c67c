// OVN checks members from one port on each of their subnets, which all balancers share.
import { byId, type Cloud, discard } from "../cloud.ts";
import { asAdmin } from "../neutron/kind.ts";
import { ports } from "../neutron/ports.ts";
import type { State } from "../state.ts";
import type { Member } from "./records.ts";

const nameOf = (subnetID: string): string => `ovn-lb-hm-${subnetID}`;

/** The subnet of a member that one of OVN's monitors checks. */
function checkedOn(state: State, { pool_id, subnet_id }: Member): string | undefined {
  const balancer = byId(state.loadBalancers, byId(state.pools, pool_id)?.loadbalancer_id);
  const isChecked = balancer?.provider === "ovn" && state.healthMonitors.some((each) => each.pool_id === pool_id);
  return isChecked ? (subnet_id ?? balancer.vip_subnet_id) : undefined;
}

function portOf(state: State, member: Member) {
  const subnet = checkedOn(state, member);
  return state.ports.find(({ fixed_ips }) =>
    fixed_ips.some(({ subnet_id, ip_address }) => subnet_id === subnet && ip_address === member.address),
  );
}

export function addMonitorPorts(cloud: Cloud, members: Member[]): void {
  for (const member of members) {
    const [subnet_id, port] = [checkedOn(cloud.state, member), portOf(cloud.state, member)];
    if (!subnet_id || !port || cloud.state.ports.some(({ name }) => name === nameOf(subnet_id))) continue;
    ports.create(asAdmin(cloud, port.project_id), {
      name: nameOf(subnet_id),
      network_id: port.network_id,
      fixed_ips: [{ subnet_id }],
      device_id: nameOf(subnet_id),
      device_owner: "ovn-lb-hm:distributed",
      port_security_enabled: false,
    });
  }
}

/** For members that are about to go. Unless its monitor goes too, one whose own port is gone frees nothing. */
export function freeMonitorPorts(state: State, leaving: Member[], withMonitor: boolean): void {
  const inUse = state.members.filter((each) => !leaving.includes(each)).map((each) => checkedOn(state, each));
  for (const member of leaving.filter((each) => withMonitor || portOf(state, each))) {
    const subnet = checkedOn(state, member);
    if (subnet && !inUse.includes(subnet)) discard(state.ports, ({ name }) => name === nameOf(subnet));
  }
}
