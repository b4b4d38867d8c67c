// Joins what the cloud, Kubernetes and etcd each say into one picture of the machines. Pure.

import { groupBy } from "../base/node20.ts";
import type { Standing } from "../blueprint/machines.ts";
import { splitName, stemOf } from "../blueprint/names.ts";
import type { ShapedPool } from "../blueprint/resolved.ts";
import type { EtcdMember } from "../kubernetes/etcd.ts";
import type { Node } from "../kubernetes/nodes.ts";
import type { Port } from "../openstack/neutron.ts";
import { isAdopted, META, machineOf, roleOf } from "../resources/marker.ts";
import { addressesOf } from "../resources/port.ts";
import type { Instance } from "../resources/server.ts";
import type { Machine, ServerState } from "../rollout/fleet.ts";
import type { Spec } from "../spec/cluster.ts";
import { CONTROL_PLANE } from "../spec/pools.ts";
import type { CloudResources } from "./cloud-resources.ts";
import type { ServerDrift, Setting } from "./drift.ts";
import { RELEASED } from "./sizes.ts";

export interface ObservedMachine {
  machine: Machine;
  /** Not set when the server is gone. */
  standing?: Standing;
  /** Of its first port, IPv4 first. */
  addresses: string[];
  node?: Node;
  member?: EtcdMember;
  /** The fields whose hashes on its server are not those that a new one would get. */
  settings: Setting[];
}

/** What a running cluster says of itself. */
export interface ClusterReport {
  nodes: Node[];
  members: EtcdMember[];
  readyControlPlanes: Set<string>;
}

/** What the file expects of the machines. Without the store, only the name is known. */
export interface Expected {
  name: string;
  spec?: Spec;
  pools: Pick<ShapedPool, "name" | "zones">[];
  /** The pools of the machines that came from Cluster API, whose names do not tell. */
  adopted?: Record<string, string>;
  /** Only for a plan. */
  driftOf?(server: Instance): ServerDrift;
}

/** The control plane first, and each pool in the order in which its machines were made. */
export function joinMachines(
  cloud: CloudResources,
  report: ClusterReport | undefined,
  expected: Expected,
): ObservedMachine[] {
  const poolNames = [CONTROL_PLANE, ...expected.pools.map(({ name }) => name)];
  const stems = new Map(poolNames.map((pool) => [stemOf(expected.name, pool), pool]));
  const adopted = new Map(Object.entries(expected.adopted ?? {}));
  const servers = new Map(cloud.servers.toReversed().map((each) => [each.name, each]));
  const nodes = new Map(report?.nodes.map((each) => [each.name, each]));
  const names = new Set([...servers.keys(), ...nodes.keys(), ...(report?.members.map(({ name }) => name) ?? [])]);
  const standingOf = partsByServer(cloud);

  const machines = [...names].flatMap((name): ObservedMachine[] => {
    const [server, node, { stem = "", number = 0 } = {}] = [servers.get(name), nodes.get(name), splitName(name)];
    // A Node that Davit neither made nor began to remove is someone else's.
    const pool =
      server?.metadata[META.pool] ?? adopted.get(name) ?? stems.get(stem) ?? (server || node?.leaving ? stem : "");
    if (!pool || !(stem || adopted.has(name) || isAdopted(server))) return [];
    const standing = server && standingOf(server);
    const addresses = standing ? firstAddresses(standing, cloud) : [];
    const member = report?.members.find((each) => each.name === name || (!each.name && listensOn(each, addresses)));
    const role = pool === CONTROL_PLANE ? "controlPlane" : "workers";
    const componentsReady = role === "workers" || report?.readyControlPlanes.has(name) === true;
    const wanted = expected.pools.find((each) => each.name === pool);
    const drift = server && expected.driftOf?.(server);
    const facts = {
      ...factsOf(server, wanted, drift),
      node: node && nodeFacts(node, server, componentsReady, expected),
      member: member && memberFacts(member, server),
    };
    return [
      {
        machine: { name, pool, role, number, ...facts },
        standing,
        addresses,
        node,
        member,
        settings: drift?.settings ?? [],
      },
    ];
  });
  const rank = ({ machine: { role, name } }: ObservedMachine): string => `${role} ${adopted.has(name) ? 0 : 1} ${name}`;
  return machines.sort((a, b) => collator.compare(rank(a), rank(b)));
}

const collator = new Intl.Collator("en", { numeric: true });

/** With endpoint type node, a machine's first port is the endpoint's. */
export function firstAddresses(
  { server, ports }: Pick<Standing, "server" | "ports">,
  { endpointPort }: CloudResources,
): string[] {
  const first =
    ports.find((each) => roleOf(each) === "machine") ?? (endpointPort?.device_id === server.id && endpointPort);
  return first ? addressesOf(first) : [];
}

/** Its peers take some seconds to notice that a server has stopped. */
function memberFacts(member: EtcdMember, server: Instance | undefined): Machine["member"] {
  const mayRun = server !== undefined && !server.deleting && !["SHUTOFF", "ERROR"].includes(server.status);
  return { ...member, connected: member.connected && mayRun };
}

function nodeFacts(
  node: Node,
  server: Instance | undefined,
  componentsReady: boolean,
  expected: Expected,
): Machine["node"] {
  const ready = node.ready || !hasPodNetwork(expected);
  // A server that has just been started gets its full time. So does a pod of the control plane that restarts.
  const since = ready ? Infinity : Math.max(node.since, Date.parse(server?.updated ?? "") || 0);
  return { ready: ready && componentsReady, since, leaving: node.leaving, released: RELEASED in node.annotations };
}

/** Where nothing gives the pods a network, no node can be Ready. */
function hasPodNetwork({ spec, adopted }: Expected): boolean {
  return spec?.addons.cni !== "none" || spec.addons.manifests.length > 0 || adopted !== undefined;
}

function partsByServer({ ports, volumes, trunks }: CloudResources): (server: Instance) => Standing {
  const [byName, byDevice] = [
    groupBy(ports, (each) => machineOf(each.name)),
    groupBy(ports, (each) => each.device_id || each.id),
  ];
  const volumesOf = groupBy(volumes, (each) => machineOf(each.metadata[META.name] ?? each.name));
  const trunksOf = groupBy(trunks, (each) => machineOf(each.name));
  return (server) => ({
    server,
    // By device too, for a port that someone has renamed.
    ports: [...new Set<Port>([...(byDevice.get(server.id) ?? []), ...(byName.get(server.name) ?? [])])],
    volumes: volumesOf.get(server.name) ?? [],
    trunks: trunksOf.get(server.name) ?? [],
  });
}

/** A member that was added and has not started has no name yet. */
function listensOn({ peerURLs }: EtcdMember, [address]: string[]): boolean {
  return peerURLs.some((url) => url.includes(`//${address}:`));
}

const STATES: Record<string, ServerState> = {
  ACTIVE: "running",
  BUILD: "building",
  SHUTOFF: "stopped",
  ERROR: "error",
};

type Facts = Pick<Machine, "server" | "booted" | "init" | "outdated" | "inPlace" | "zone" | "version">;

function factsOf(
  server: Instance | undefined,
  pool: Expected["pools"][number] | undefined,
  drift?: ServerDrift,
): Facts {
  if (!server) return { server: "gone", booted: true, init: false, outdated: [] };
  const { metadata, zone } = server;
  // By the zone that it was made in, since the cloud moving a server is no change to the file.
  const home = metadata[META.zone] ?? zone;
  const misplaced = home && pool?.zones?.length && !pool.zones.includes(home);
  const inPlace = drift?.inPlace === true && !misplaced;
  const changed = (drift?.settings ?? [])
    .filter(({ changed, method }) => changed && !(inPlace && method === "cloud"))
    .map(({ field }) => field);
  return {
    server: server.deleting ? "deleting" : (STATES[server.status] ?? "busy"),
    booted: server.booted,
    init: metadata[META.task] === "init",
    outdated: misplaced ? [...changed, "zones"] : changed,
    inPlace,
    zone,
    version: metadata[META.version],
  };
}
