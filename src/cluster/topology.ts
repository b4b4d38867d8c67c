// The picture of a cluster that plan, apply and status print. Pure.

import { bastionName, prefixOf } from "../blueprint/names.ts";
import type { Resolved, ResolvedNetwork } from "../blueprint/resolved.ts";
import { groupUses } from "../blueprint/server-groups.ts";
import type { NewMachine } from "../rollout/fleet.ts";
import { isAlive } from "../rollout/fleet.ts";
import { poolsOf } from "../spec/pools.ts";
import type { ClusterRecord } from "../store/record.ts";
import { certificatesExpire } from "./certificates.ts";
import type { CloudResources } from "./cloud-resources.ts";
import { bastionAddress, endpointOf } from "./connection.ts";
import type { MachineState } from "./machine-state.ts";
import type { ObservedMachine } from "./machines.ts";
import type { MachineStatus, Topology } from "./results.ts";

interface TopologyInput {
  id: string;
  name: string;
  /** Not set when the store is lost. */
  record?: Pick<ClusterRecord, "cluster" | "pinned">;
  network: ResolvedNetwork;
  /** For a plan: what is yet to be made. */
  planned?: { resolved: Resolved; machines: NewMachine[] };
}

export function topologyOf(input: TopologyInput, { cloud, machines: observed, fleet }: MachineState): Topology {
  const { name, record, network, planned } = input;
  const serverGroups = groupsOf(input, cloud, observed);
  const groupOf = (pool: string): string | null => serverGroups.find(({ pools }) => pools.includes(pool))?.name ?? null;
  const machines = [...observed.map((each) => machineStatus(each, fleet.online)), ...plannedMachines(input)];
  const endpointPort = cloud.endpointPort ?? planned?.resolved.endpoint.existingPort;
  return {
    endpoint: endpointOf({ ...cloud, endpointPort }, record),
    machines: machines.map((each) => ({ ...each, serverGroup: groupOf(each.pool) })),
    network: networkStatus(cloud, network, prefixOf(name)),
    router: routerStatus(input, cloud),
    externalNetwork: network.external ? { id: network.external.id, name: network.external.name } : null,
    loadBalancer: balancerStatus(input, cloud),
    bastion: bastionStatus(input, cloud),
    serverGroups,
  };
}

function routerStatus({ name, network, planned }: TopologyInput, { router }: CloudResources): Topology["router"] {
  if (router) return { id: router.id, name: router.name };
  return planned && network.external && !network.existing ? { id: null, name: prefixOf(name) } : null;
}

function balancerStatus({ name, record }: TopologyInput, { balancer }: CloudResources): Topology["loadBalancer"] {
  if (balancer)
    return { id: balancer.id, name: balancer.name, provider: balancer.provider, state: balancer.provisioning_status };
  if (record?.cluster.spec.endpoint.type !== "loadBalancer") return null;
  return { id: null, name: `${prefixOf(name)}-api`, provider: record.pinned.loadBalancerProvider ?? "", state: null };
}

function bastionStatus({ name, record }: TopologyInput, cloud: CloudResources): Topology["bastion"] {
  const wanted = record?.cluster.spec.bastion;
  if (wanted?.host) return { id: null, name: wanted.host, address: wanted.host };
  const server = cloud.servers.find((each) => each.name === bastionName(name));
  if (!server && !wanted) return null;
  return { id: server?.id ?? null, name: bastionName(name), address: bastionAddress(cloud, name) ?? null };
}

function plannedMachines({ planned }: TopologyInput): Omit<MachineStatus, "serverGroup">[] {
  return (planned?.machines ?? []).map(({ name, pool, zone = null }) => {
    const version = planned?.resolved.pools.find((each) => each.name === pool)?.version ?? null;
    return { name, pool, id: null, state: "PLANNED", zone, address: null, version, node: "Absent" };
  });
}

function networkStatus(
  cloud: CloudResources,
  { existing, cidrs, shared }: ResolvedNetwork,
  prefix: string,
): Topology["network"] {
  const { network, subnets } = existing ?? cloud;
  if (!network && cidrs.length === 0) return null;
  return {
    id: network?.id ?? null,
    name: network?.name ?? prefix,
    ...(shared && { shared }),
    subnets: cidrs.map((cidr) => ({ id: subnets.find((each) => each.cidr === cidr)?.id ?? null, cidr })),
  };
}

function groupsOf(
  input: TopologyInput,
  { groups }: CloudResources,
  machines: ObservedMachine[],
): Topology["serverGroups"] {
  if (input.record) {
    return groupUses(input, poolsOf(input.record.cluster.spec)).map(({ name, policy, pools }) => {
      const live = groups.find((each) => each.name === name || each.id === name);
      return { id: live?.id ?? null, name, policy: live?.policy ?? policy, pools: pools.map((pool) => pool.name) };
    });
  }
  return groups.flatMap(({ id, name, policy, members }) => {
    const pools = machines
      .filter(({ standing }) => members.includes(standing?.server.id ?? ""))
      .map(({ machine }) => machine.pool);
    return pools.length > 0 ? [{ id, name, policy, pools: [...new Set(pools)] }] : [];
  });
}

function machineStatus(seen: ObservedMachine, online: boolean): Omit<MachineStatus, "serverGroup"> {
  const { machine, standing, addresses, node } = seen;
  const expires = certificatesExpire(seen);
  return {
    name: machine.name,
    pool: machine.pool,
    id: standing?.server.id ?? null,
    state: standing?.server.status ?? "GONE",
    zone: machine.zone ?? null,
    address: addresses[0] ?? null,
    version: machine.version ?? node?.version ?? null,
    node: !online ? "Unknown" : !node ? "Absent" : node.ready ? "Ready" : "NotReady",
    ...(machine.role === "controlPlane" && { etcd: online ? etcdStatus(seen) : "unknown" }),
    ...(expires && { certificatesExpire: new Date(expires).toISOString() }),
  };
}

function etcdStatus({ member, machine }: ObservedMachine): MachineStatus["etcd"] {
  if (!member) return "absent";
  if (member.learner) return "learner";
  if (!isAlive(machine.member)) return "unhealthy";
  return member.leader ? "leader" : "member";
}
