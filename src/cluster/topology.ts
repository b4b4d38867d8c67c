// The picture of a cluster that plan, apply and status print. Pure.
import { DAY } from "../base/clock.ts";
import { bastionName, prefixOf } from "../blueprint/names.ts";
import type { Resolved, ResolvedNetwork } from "../blueprint/resolved.ts";
import { groupUses } from "../blueprint/server-groups.ts";
import type { Observation } from "../lifecycle/observe/observe.ts";
import type { NewMachine } from "../rollout/fleet.ts";
import { poolsOf } from "../spec/pools.ts";
import type { ClusterRecord } from "../store/record.ts";
import type { CloudResources } from "./cloud-resources.ts";
import { bastionAddress, endpointOf } from "./connection.ts";
import type { ObservedMachine } from "./machines.ts";
import type { MachineStatus, Topology } from "./results.ts";

/** kubeadm's certificates last a year from a machine's boot. */
const CERTIFICATE_LIFE = 365 * DAY;

export function certificatesExpire({ machine, standing }: ObservedMachine): number | undefined {
  const created = machine.role === "controlPlane" && standing?.server.created;
  return created ? Date.parse(created) + CERTIFICATE_LIFE : undefined;
}

interface Subject {
  id: string;
  name: string;
  /** Not set when the store is lost. */
  record?: Pick<ClusterRecord, "cluster" | "pinned">;
  network: ResolvedNetwork;
  /** For a plan: what is yet to be made. */
  planned?: { resolved: Resolved; machines: NewMachine[] };
}

export function topologyOf(subject: Subject, { cloud, sightings, fleet }: Observation): Topology {
  const { name, record, network, planned } = subject;
  const serverGroups = groupsOf(subject, cloud, sightings);
  const groupOf = (pool: string): string | null => serverGroups.find(({ pools }) => pools.includes(pool))?.name ?? null;
  const machines = [...sightings.map((each) => machineStatus(each, fleet.online)), ...plannedMachines(subject)];
  const endpointPort = cloud.endpointPort ?? planned?.resolved.endpoint.existingPort;
  return {
    endpoint: endpointOf({ ...cloud, endpointPort }, record),
    machines: machines.map((each) => ({ ...each, serverGroup: groupOf(each.pool) })),
    network: networkStatus(cloud, network, prefixOf(name)),
    router: routerStatus(subject, cloud),
    externalNetwork: network.external ? { id: network.external.id, name: network.external.name } : null,
    loadBalancer: balancerStatus(subject, cloud),
    bastion: bastionStatus(subject, cloud),
    serverGroups,
  };
}

function routerStatus({ name, network, planned }: Subject, { router }: CloudResources): Topology["router"] {
  if (router) return { id: router.id, name: router.name };
  return planned && network.external && !network.existing ? { id: null, name: prefixOf(name) } : null;
}

function balancerStatus({ name, record }: Subject, { balancer }: CloudResources): Topology["loadBalancer"] {
  if (balancer)
    return { id: balancer.id, name: balancer.name, provider: balancer.provider, state: balancer.provisioning_status };
  if (record?.cluster.spec.endpoint.type !== "loadBalancer") return null;
  return { id: null, name: `${prefixOf(name)}-api`, provider: record.pinned.loadBalancerProvider ?? "", state: null };
}

function bastionStatus({ name, record }: Subject, cloud: CloudResources): Topology["bastion"] {
  const wanted = record?.cluster.spec.bastion;
  if (wanted?.host) return { id: null, name: wanted.host, address: wanted.host };
  const server = cloud.servers.find((each) => each.name === bastionName(name));
  if (!server && !wanted) return null;
  return { id: server?.id ?? null, name: bastionName(name), address: bastionAddress(cloud, name) ?? null };
}

function plannedMachines({ planned }: Subject): Omit<MachineStatus, "serverGroup">[] {
  return (planned?.machines ?? []).map(({ name, pool, zone = null }) => {
    const version = planned?.resolved.pools.find((each) => each.name === pool)?.version ?? null;
    return { name, pool, id: null, state: "PLANNED", zone, address: null, version, node: "Absent" };
  });
}

function networkStatus(
  cloud: CloudResources,
  { existing, cidrs }: ResolvedNetwork,
  prefix: string,
): Topology["network"] {
  const { network, subnets } = existing ?? cloud;
  if (!network && cidrs.length === 0) return null;
  return {
    id: network?.id ?? null,
    name: network?.name ?? prefix,
    subnets: cidrs.map((cidr) => ({ id: subnets.find((each) => each.cidr === cidr)?.id ?? null, cidr })),
  };
}

function groupsOf(
  subject: Subject,
  { groups }: CloudResources,
  sightings: ObservedMachine[],
): Topology["serverGroups"] {
  if (subject.record) {
    return groupUses(subject, poolsOf(subject.record.cluster.spec)).map(({ name, policy, pools }) => {
      const live = groups.find((each) => each.name === name || each.id === name);
      return { id: live?.id ?? null, name, policy: live?.policy ?? policy, pools: pools.map((pool) => pool.name) };
    });
  }
  return groups.flatMap(({ id, name, policy, members }) => {
    const pools = sightings
      .filter(({ standing }) => members.includes(standing?.server.id ?? ""))
      .map(({ machine }) => machine.pool);
    return pools.length > 0 ? [{ id, name, policy, pools: [...new Set(pools)] }] : [];
  });
}

function machineStatus(sighting: ObservedMachine, online: boolean): Omit<MachineStatus, "serverGroup"> {
  const { machine, standing, addresses, node } = sighting;
  const expires = certificatesExpire(sighting);
  return {
    name: machine.name,
    pool: machine.pool,
    id: standing?.server.id ?? null,
    state: standing?.server.status ?? "GONE",
    zone: machine.zone ?? null,
    address: addresses[0] ?? null,
    version: machine.version ?? node?.version ?? null,
    node: !online ? "Unknown" : !node ? "Absent" : node.ready ? "Ready" : "NotReady",
    ...(machine.role === "controlPlane" && { etcd: online ? etcdStatus(sighting) : "unknown" }),
    ...(expires && { certificatesExpire: new Date(expires).toISOString() }),
  };
}

function etcdStatus({ member }: ObservedMachine): MachineStatus["etcd"] {
  if (!member) return "absent";
  if (member.learner) return "learner";
  if (!member.healthy) return "unhealthy";
  return member.leader ? "leader" : "member";
}
