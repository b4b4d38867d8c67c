// The marks that make a Cluster API cluster's resources Davit's. Once they are on, it is a cluster like any other. Pure.

import { error, type Problem } from "../base/problems.ts";
import type { ShapedPool } from "../blueprint/resolved.ts";
import { type Hasher, shapeOf } from "../blueprint/shape.ts";
import type { Purpose } from "../cluster/results.ts";
import type { Resource } from "../engine/kind.ts";
import type { Server } from "../openstack/nova.ts";
import { borrowedFloatingIP, borrowedPort, borrowerOf, tagsWhenLent } from "../resources/borrowed.ts";
import { floatingIP } from "../resources/floating-ip.ts";
import { isOVN } from "../resources/listener.ts";
import { loadBalancer } from "../resources/load-balancer.ts";
import { ADOPTED, clusterTag, META, marker } from "../resources/marker.ts";
import { network } from "../resources/network.ts";
import { port } from "../resources/port.ts";
import { router } from "../resources/router.ts";
import type { Cloud, CloudKind } from "../resources/scope.ts";
import { securityGroup } from "../resources/security-group.ts";
import { instanceOf, server } from "../resources/server.ts";
import { subnet } from "../resources/subnet.ts";
import { trunk } from "../resources/trunk.ts";
import { volume } from "../resources/volume.ts";
import type { FormerResource } from "../store/record.ts";
import type { AdoptionInventory, FoundMachine } from "./inventory.ts";

export type ResourceFields = Record<string, unknown>;

export interface Holding {
  kind: CloudKind;
  live: Resource;
  purpose: Purpose;
  /** The fields that it gets. */
  marks: ResourceFields;
  /** The machine that it is a part of. */
  machine?: string;
}

/** Besides its marks, what an apply may change on a resource of each kind. */
const CHANGEABLE: Record<string, string[]> = {
  network: ["tags", "mtu"],
  subnet: ["tags", "dns_nameservers"],
  router: ["tags"],
  securityGroup: ["tags", "security_group_rules"],
  port: ["tags", "security_groups"],
  floatingIP: ["tags"],
};

/** `pools` are as Cluster API's templates have them, and give the machines their hashes. */
export function holdingsOf(found: AdoptionInventory, hasher: Hasher, pools: readonly ShapedPool[]): Holding[] {
  const as = (role: string): ResourceFields => ({ description: marker(hasher.clusterID, role) });
  const ofNetwork = [
    { kind: network, live: found.network, marks: as("network") },
    ...found.subnets.map((live) => ({ kind: subnet, live, marks: as(`ipv${live.ip_version}`) })),
    ...(found.router ? [{ kind: router, live: found.router, marks: as("router") }] : []),
  ];
  return [
    ...(found.ownsNetwork ? ofNetwork.map((each): Holding => ({ ...each, purpose: "network" })) : []),
    ...Object.entries(found.groups).map(
      ([role, live]): Holding => ({ kind: securityGroup, live, purpose: "security", marks: as(role) }),
    ),
    ...ofEndpoint(found, hasher.clusterID).map((each): Holding => ({ ...each, purpose: "endpoint" })),
    ...found.machines.flatMap((machine) =>
      ofMachine(machine, hasher, pools)
        .filter(({ live }) => live.id !== found.endpoint.port?.id)
        .map((each): Holding => ({ ...each, purpose: "machines", machine: machine.name })),
    ),
  ];
}

type Marked = Omit<Holding, "purpose">;

/** A VIP's port on a network that goes with the cluster can only go too. */
export function borrowsPort({ endpoint, ownsNetwork }: AdoptionInventory): boolean {
  return endpoint.type === "vip" && endpoint.port !== undefined && !ownsNetwork;
}

function ofEndpoint(found: AdoptionInventory, id: string): Marked[] {
  const { port: live, floatingIP: address, ownsFloatingIP, balancer } = found.endpoint;
  if (!live) return [];
  if (borrowsPort(found)) return [{ kind: borrowedPort, live, marks: { tags: tagsWhenLent(id, live) } }];
  const description = marker(id, "endpoint");
  // Octavia deletes a balancer's port only if it is the owner. Without one, the address outlives the balancer.
  const marks = balancer ? { description, device_owner: "", device_id: "" } : { description };
  return [
    ...(isOVN(balancer?.live.provider) ? [] : [{ kind: port, live, marks }]),
    ...(balancer ? [{ kind: loadBalancer, live: balancer.live, marks: { description } }] : []),
    ...(address && ownsFloatingIP ? [{ kind: floatingIP, live: address, marks: { description } }] : []),
    ...(address && !ownsFloatingIP
      ? [{ kind: borrowedFloatingIP, live: address, marks: { tags: [...address.tags, clusterTag(id)] } }]
      : []),
  ];
}

/** Its parts get the names that tell whose they are. */
function ofMachine(machine: FoundMachine, hasher: Hasher, pools: readonly ShapedPool[]): Marked[] {
  const { name, pool, version, zone, current, ports, trunks, volumes, server: live } = machine;
  const id = hasher.clusterID;
  const portName = (index: number): string => (index > 0 ? `${name}.port-${index}` : name);
  const roleOf = (portID: string): string => (trunks.some(({ port_id }) => port_id === portID) ? "trunk" : "extra");
  const own = (part: string): ResourceFields => ({ [META.cluster]: id, [META.name]: part });
  const root = volumes.find(({ description }) => description.startsWith("Root"));
  const settings = pools.find((each) => each.name === pool)?.settings;
  const metadata = {
    // With no hashes, a machine that Cluster API had yet to roll shows as outdated.
    ...(current && shapeOf(hasher, { ...settings, version })),
    ...own(name),
    ...(zone && { [META.zone]: zone }),
    [META.pool]: pool,
    [META.task]: ADOPTED,
    [META.version]: version,
    [META.image]: live.image?.id ?? root?.volume_image_metadata.image_id ?? "",
  };
  return [
    ...ports.map((each, index) => ({
      kind: port,
      live: each,
      marks: { name: portName(index), description: marker(id, index > 0 ? roleOf(each.id) : "machine") },
    })),
    ...trunks.map((each) => ({
      kind: trunk,
      live: each,
      marks: { name: portName(ports.findIndex(({ id }) => id === each.port_id)), description: marker(id, "trunk") },
    })),
    ...volumes.map((each) => {
      const part = each === root ? "root" : `volume-${each.name.slice(live.name.length + 1)}`;
      return { kind: volume, live: each, marks: { metadata: own(`${name}.${part}`) } };
    }),
    { kind: server, live, marks: { metadata, tags: [...new Set([...live.tags, clusterTag(id)])] } },
  ];
}

/** Servers and volumes need no note: all that Davit puts on them has its name in it. */
export function formerResources(holdings: readonly Holding[], { endpoint }: AdoptionInventory): FormerResource[] {
  const pick = (live: object, keys: string[]): ResourceFields =>
    Object.fromEntries(Object.entries(live).filter(([key]) => keys.includes(key)));
  const held = holdings.map(({ kind, live, marks }) => ({
    kind: kind.name,
    id: live.id,
    name: live.name,
    fields: "metadata" in marks ? {} : pick(live, [...Object.keys(marks), ...(CHANGEABLE[kind.name] ?? [])]),
  }));
  if (!endpoint.balancer) return held;
  const { listener, poolID, members } = endpoint.balancer;
  const settings = ["allowed_cidrs", "timeout_client_data", "timeout_member_data", "timeout_member_connect"];
  const bodies = members.map((each) => pick(each, ["name", "address", "protocol_port", "subnet_id", "tags"]));
  return [
    { kind: "listener", id: listener.id, name: listener.name, fields: pick(listener, settings) },
    { kind: "pool", id: poolID, name: listener.name, fields: { members: bodies } },
    ...held,
  ];
}

/** Has the listings show the resources as they will be, so that a plan can be made before any is marked. */
export function assumeMarked(cache: Cloud, holdings: readonly Holding[]): void {
  for (const { kind, live, marks } of holdings) {
    const metadata = marks.metadata ? { metadata: { ...Object(live).metadata, ...marks.metadata } } : {};
    const marked = { ...live, ...marks, ...metadata };
    cache.wrote(kind, kind === server ? instanceOf(marked as Server) : marked);
  }
}

export function checkUnclaimed(holdings: readonly Holding[], clusterID: string): Problem[] {
  return holdings.flatMap(({ kind, live }) => {
    const { description = "", tags = [], metadata = {} } = live as Partial<Server>;
    const owner = /^davit\/v\d+ cluster=(\w+)/.exec(description)?.[1] ?? metadata[META.cluster] ?? borrowerOf({ tags });
    if (!owner || owner === clusterID) return [];
    const message = `The ${kind.name} ${live.name} (${live.id}) belongs to Davit's cluster ${owner}.`;
    return [error("adoption-conflict", message, { hint: "`davit list` shows the project's clusters." })];
  });
}
