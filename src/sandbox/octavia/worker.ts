// What Octavia's worker does after the API has accepted a request.
import { byId, type Cloud, discard, plainTime } from "../cloud.ts";
import { Refusal } from "../http/api.ts";
import { OPERATOR } from "../ids.ts";
import { asAdmin, revise } from "../neutron/kind.ts";
import { ports } from "../neutron/ports.ts";
import type { SecurityGroup } from "../neutron/records.ts";
import { securityGroups } from "../neutron/security-groups.ts";
import type { Job, State } from "../state.ts";
import { ALL_KINDS, membersOf, partsOf, poolsOf, tableOf } from "./family.ts";
import { addMonitorPorts, freeMonitorPorts } from "./monitor-ports.ts";
import type { LoadBalancer, OctaviaRecord } from "./records.ts";

export function finishBalancerJob(cloud: Cloud, { action, id }: Job): void {
  const { state } = cloud;
  if (action === "member.delete")
    forget(
      state,
      state.members.filter((member) => member.id === id && isDeleting(member)),
    );
  const balancer = byId(state.loadBalancers, id);
  if (!balancer) return;
  const family = [balancer, ...partsOf(state, balancer)];
  if (action === "balancer.delete") {
    unplug(cloud, balancer);
    forget(state, family);
    return;
  }
  const hasOwnJob = (part: OctaviaRecord): boolean =>
    state.pending.some((job) => job.action === "member.delete" && job.id === part.id);
  forget(
    state,
    family.filter((part) => isDeleting(part) && !hasOwnJob(part)),
  );
  const provisioning_status = action === "balancer.activate" && plug(cloud, balancer) ? "ACTIVE" : "ERROR";
  for (const part of family.filter((each) => each.provisioning_status.startsWith("PENDING") && !isDeleting(each))) {
    Object.assign(part, { provisioning_status, updated_at: plainTime(cloud.now()) });
  }
}

const isDeleting = (record: OctaviaRecord): boolean => record.provisioning_status === "PENDING_DELETE";

function forget(state: State, records: OctaviaRecord[]): void {
  const goes = (record: OctaviaRecord): boolean => records.includes(record);
  const unmonitored = state.healthMonitors.filter(goes).map(({ pool_id }) => pool_id);
  const unchecked = state.members.filter((each) => goes(each) || unmonitored.includes(each.pool_id));
  freeMonitorPorts(state, unchecked, unmonitored.length > 0);
  for (const kind of ALL_KINDS) discard(tableOf(state, kind), goes);
  for (const listener of state.listeners)
    if (!byId(state.pools, listener.default_pool_id)) listener.default_pool_id = null;
}

const groupOf = (state: State, { id }: LoadBalancer): SecurityGroup | undefined =>
  state.securityGroups.find(({ name, project_id }) => name === `lb-${id}` && project_id === OPERATOR);

/**
 * An amphora puts its own security group on the VIP port in place of all others, and takes a port of its own on the
 * VIP's network and on every other one that has members. False if that fails, as when a subnet is full.
 */
function plug(cloud: Cloud, balancer: LoadBalancer): boolean {
  const { state } = cloud;
  const { id, vip_address, vip_subnet_id } = balancer;
  const vipPort = byId(state.ports, balancer.vip_port_id);
  if (!vipPort) return false;
  const operator = asAdmin(cloud, OPERATOR);
  const members = poolsOf(state, balancer).flatMap((pool) => membersOf(state, pool));
  const device_id = `amphora-${id}`;
  try {
    if (balancer.provider === "ovn") {
      addMonitorPorts(cloud, members);
      return true;
    }
    const group = groupOf(state, balancer) ?? securityGroups.create(operator, { name: `lb-${id}` });
    if (vipPort.security_groups.join() !== group.id) ports.update?.(operator, vipPort, { security_groups: [group.id] });
    for (const subnet_id of new Set([vip_subnet_id, ...members.map((member) => member.subnet_id)])) {
      const network_id = byId(state.subnets, subnet_id)?.network_id;
      if (!network_id || state.ports.some((port) => port.device_id === device_id && port.network_id === network_id))
        continue;
      const vrrp = {
        name: `octavia-lb-vrrp-${id}`,
        allowed_address_pairs: [{ ip_address: vip_address }],
        security_groups: [group.id],
      };
      const fields = { network_id, fixed_ips: [{ subnet_id }], device_id, device_owner: "compute:nova" };
      const port = ports.create(operator, { ...fields, ...(subnet_id === vip_subnet_id && vrrp) });
      port.status = "ACTIVE";
      balancer.hidden.source_address ??= port.fixed_ips[0]?.ip_address ?? null;
    }
    return true;
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

/** A VIP port that the user supplied stays, but does not get its former security groups back. */
function unplug(cloud: Cloud, balancer: LoadBalancer): void {
  const { state } = cloud;
  const operator = asAdmin(cloud, OPERATOR);
  const group = groupOf(state, balancer);
  const vipPort = byId(state.ports, balancer.vip_port_id);
  discard(state.ports, (port) => port.device_id === `amphora-${balancer.id}`);
  // An amphora's driver goes by the port's owner alone.
  if (vipPort && (balancer.provider === "ovn" || vipPort.device_owner === "Octavia")) ports.remove(operator, vipPort);
  if (!group) return;
  for (const port of state.ports.filter((each) => each.security_groups.includes(group.id))) {
    revise(cloud, port, { security_groups: port.security_groups.filter((id) => id !== group.id) });
  }
  securityGroups.remove(operator, group);
}
