// What a Cluster API cluster has in the cloud. The provider marks nothing as its own, so the ids come from the
// objects' status, and its names and descriptions tell what it made from what it was given.

import { groupBy } from "../base/node20.ts";
import { DavitError, error, type Problem } from "../base/problems.ts";
import { listAt, textAt, valueAt } from "../interop/data.ts";
import type { Volume } from "../openstack/cinder.ts";
import type { Readable } from "../openstack/collection.ts";
import type { OpenStack } from "../openstack/connect.ts";
import type { Network, Port, Router, SecurityGroup, Subnet, Trunk } from "../openstack/neutron.ts";
import type { Server } from "../openstack/nova.ts";
import type { Listener, LoadBalancer, Member } from "../openstack/octavia.ts";
import { type Address, listFloatingIPs } from "../resources/floating-ip.ts";
import { addressesOf } from "../resources/port.ts";
import type { Spec } from "../spec/cluster.ts";
import type { Role } from "../spec/network.ts";
import { CONTROL_PLANE } from "../spec/pools.ts";
import type { FormerResource } from "../store/record.ts";
import type { DeclaredMachine } from "./machines.ts";
import { type ClusterObjects, ofKind } from "./management.ts";

export interface FoundMachine extends DeclaredMachine {
  server: Server;
  /** The one on the cluster's network first. */
  ports: [Port, ...Port[]];
  trunks: Trunk[];
  volumes: Volume[];
}

export interface FoundEndpoint {
  type: Spec["endpoint"]["type"];
  /** What the nodes call. */
  host: string;
  /** The private one. An external endpoint has none, and a VIP may have no port. */
  address?: string;
  port?: Port;
  floatingIP?: Address;
  /** Cluster API would release it with the cluster. */
  ownsFloatingIP: boolean;
  balancer?: { live: LoadBalancer; listener: Listener; poolID: string; members: Member[] };
}

export interface AdoptionInventory {
  /** Cluster API made the network, its subnets and the router. */
  ownsNetwork: boolean;
  network: Network;
  subnets: Subnet[];
  router?: Router;
  externalNetworkID?: string;
  groups: Partial<Record<Role, SecurityGroup>>;
  endpoint: FoundEndpoint;
  machines: FoundMachine[];
}

interface Search {
  os: OpenStack;
  objects: ClusterObjects;
  spec: Spec;
  /** What an adoption that was cut off has changed. */
  former: readonly FormerResource[];
}

const GROUPS = { controlPlane: "controlPlaneSecurityGroup", workers: "workerSecurityGroup" };
/** Nova takes metadata in no other state. */
const EDITABLE = ["ACTIVE", "SHUTOFF", "PAUSED", "SUSPENDED"];

/** Each resource is as Cluster API left it. */
export async function takeInventory(search: Search, declared: DeclaredMachine[]): Promise<AdoptionInventory> {
  const { os, objects, spec } = search;
  const { networks, subnets: allSubnets, routers, securityGroups } = os.neutron;
  const status = valueAt(ofKind(objects, "OpenStackCluster")[0], "status");
  const idOf = (key: string): string | undefined => textAt(status, key, "id") || undefined;
  const [routerID, ownsNetwork] = [idOf("router"), !spec.network.existing];
  const network = await need(search, "network", networks, idOf("network") ?? "");
  const [subnets, router, groups, machines] = await Promise.all([
    Promise.all(
      listAt(status, "network", "subnets").map((each) => need(search, "subnet", allSubnets, textAt(each, "id"))),
    ),
    routerID && ownsNetwork ? need(search, "router", routers, routerID) : undefined,
    Promise.all(
      Object.entries(GROUPS).map(async ([role, key]) => {
        const id = idOf(key);
        return id ? [[role, await need(search, "security group", securityGroups, id)]] : [];
      }),
    ),
    findMachines(search, declared, network),
  ]);
  const balancerID = idOf("apiServerLoadBalancer") ?? idOf("apiServerManagedLoadBalancer");
  const endpoint = await findEndpoint(search, { network, machines, balancerID });
  const gateway = router?.external_gateway_info?.network_id;
  const externalNetworkID = ownsNetwork
    ? gateway
    : (endpoint.floatingIP?.floating_network_id ?? idOf("externalNetwork"));
  const byRole = Object.fromEntries(groups.flat());
  return { ownsNetwork, network, subnets, router, externalNetworkID, groups: byRole, endpoint, machines };
}

function asFound<Live extends { id: string }>({ former }: Search, live: Live): Live {
  return { ...live, ...former.find(({ id }) => id === live.id)?.fields };
}

async function need<Live extends { id: string }>(
  search: Search,
  noun: string,
  collection: Pick<Readable<Live>, "get">,
  id: string,
): Promise<Live> {
  const live = await collection.get(id);
  if (live) return asFound(search, live);
  const { project, region } = search.os;
  const message = `The cluster's ${noun} ${id} is not in the project ${project.name} in ${region || "its region"}.`;
  throw new DavitError([
    error("project-mismatch", message, { hint: "Use credentials for the cluster's own project." }),
  ]);
}

function descriptionOf({ cluster: { metadata } }: ClusterObjects): string {
  return `Created by cluster-api-provider-openstack cluster ${metadata.namespace}-${metadata.name}`;
}

const unsupported = (message: string, hint: string): Problem => error("adoption-unsupported", message, { hint });

async function findMachines(search: Search, declared: DeclaredMachine[], network: Network): Promise<FoundMachine[]> {
  const { os } = search;
  const servers = await Promise.all(declared.map(({ serverID }) => need(search, "server", os.nova.servers, serverID)));
  const [allPorts, allVolumes] = await Promise.all([
    os.neutron.ports.list({ device_id: servers.map(({ id }) => id) }),
    servers.some(({ volumes_attached }) => volumes_attached.length > 0) ? os.cinder.volumes.list() : [],
  ]);
  const portsOf = groupBy(
    allPorts.map((each) => asFound(search, each)),
    ({ device_id }) => device_id,
  );
  const further = [...portsOf.values()].filter((ports) => ports.length > 1).flat();
  const hasTrunks = further.length > 0 && (await os.neutron.extensions()).has("trunk");
  const allTrunks = hasTrunks ? await os.neutron.trunks.list({ port_id: further.map(({ id }) => id) }) : [];

  const problems = servers.flatMap(checkServer);
  const machines = declared.flatMap((machine, index): FoundMachine[] => {
    const server = servers[index] as Server;
    const own = machine.portIDs.flatMap((id) => portsOf.get(server.id)?.find((each) => each.id === id) ?? []);
    const first = own.find(({ network_id }) => network_id === network.id);
    const volumes = allVolumes.filter(
      ({ description, attachments }) =>
        ["Root volume", "Additional block device"].some((what) => description === `${what} for ${server.name}`) &&
        attachments.some(({ server_id }) => server_id === server.id),
    );
    const trunks = allTrunks.filter(({ port_id }) => own.some(({ id }) => id === port_id));
    const others = own.filter((each) => each !== first);
    if (first)
      return [
        { ...machine, server, volumes, ports: [first, ...others], trunks: trunks.map((each) => asFound(search, each)) },
      ];
    const message = `The server ${server.name} has no port of Cluster API's on the network ${network.name}.`;
    problems.push(unsupported(message, "Delete its Machine, so that Cluster API replaces it."));
    return [];
  });
  if (problems.length > 0) throw new DavitError(problems);
  return machines;
}

function checkServer({ name, status, locked }: Server): Problem[] {
  if (!locked && EDITABLE.includes(status)) return [];
  const message = `The server ${name} is ${locked ? "locked" : status}, so Davit cannot mark it.`;
  return [
    error("adoption-unsettled", message, {
      hint: "Unlock the server or wait until it is ACTIVE, and run the command again.",
    }),
  ];
}

interface Surroundings {
  network: Network;
  machines: FoundMachine[];
  balancerID?: string;
}

async function findEndpoint(search: Search, around: Surroundings): Promise<FoundEndpoint> {
  const { os, objects, spec } = search;
  const host = textAt(objects.cluster, "spec", "controlPlaneEndpoint", "host");
  const found = await findHolder(search, around, host);
  const [attached] = found.port ? await listFloatingIPs({ os }, { port_id: found.port.id }) : [];
  const floatingIP = attached && asFound(search, attached);
  const ownsFloatingIP =
    floatingIP?.description === descriptionOf(objects) && spec.endpoint.floatingIP !== floatingIP.name;
  const address = found.port ? addressesOf(found.port)[0] : found.type === "vip" ? spec.endpoint.fixedIP : undefined;
  return { ...found, host, address, floatingIP, ownsFloatingIP };
}

async function findHolder(
  search: Search,
  { network, machines, balancerID = "" }: Surroundings,
  host: string,
): Promise<Pick<FoundEndpoint, "type" | "port" | "balancer">> {
  const { os } = search;
  const { type, fixedIP } = search.spec.endpoint;
  if (type === "loadBalancer") {
    const balancer = await findBalancer(search, balancerID);
    return { type, balancer, port: await need(search, "port", os.neutron.ports, balancer.live.vip_port_id) };
  }
  if (type === "vip") {
    const ports = await os.neutron.ports.list({ network_id: network.id, fixed_ips: `ip_address=${fixedIP}` });
    const port = ports.find((each) => addressesOf(each).includes(fixedIP ?? ""));
    if (!port?.device_id) return { type, port: port && asFound(search, port) };
    const message = `The API's address ${fixedIP} is that of the port ${port.name || port.id}, which is in use by ${port.device_id}.`;
    throw new DavitError([unsupported(message, "Move that port to another address.")]);
  }
  // With no balancer, the provider puts the floating IP on a control-plane machine.
  const controlPlane = machines.filter(({ pool }) => pool === CONTROL_PLANE).map(({ ports }) => ports[0]);
  const floating = (await listFloatingIPs({ os }, { floating_ip_address: host })).find(({ name }) => name === host);
  const port = controlPlane.find(
    (each) => each.id === floating?.port_id || addressesOf(each).includes(fixedIP ?? host),
  );
  if (type === "external" && !port) return { type };
  if (port && controlPlane.length === 1) return { type: "node", port };
  const message = `The API's address ${host} is on no load balancer, and is not that of an only control-plane machine.`;
  throw new DavitError([unsupported(message, "Davit could not keep that address up while replacing a machine.")]);
}

async function findBalancer(search: Search, id: string): Promise<NonNullable<FoundEndpoint["balancer"]>> {
  const { octavia } = search.os;
  const live = await need(search, "load balancer", octavia.loadBalancers, id);
  const listeners = await octavia.listeners.list({ loadbalancer_id: id });
  const listener = listeners.find(({ name }) => name === `${live.name}-${search.spec.endpoint.port}`);
  const poolID = listener?.default_pool_id;
  if (listener && poolID && live.provisioning_status !== "ERROR")
    return { live, listener, poolID, members: await octavia.members(poolID).list() };
  const message = `The load balancer ${live.name} is in ERROR, or lacks its listener or pool.`;
  throw new DavitError([error("adoption-unsettled", message, { hint: "Fix it under Cluster API first." })]);
}
