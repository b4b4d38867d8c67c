// What people and controllers put on a cluster's resources, and what then stands in the way of deleting those.

import { listed } from "../base/listed.ts";
import { failure } from "../base/problems.ts";
import type { Found } from "../engine/diff.ts";
import type { Volume } from "../openstack/cinder.ts";
import type { Port, Router, Subnet, Trunk } from "../openstack/neutron.ts";
import type { ServerGroup } from "../openstack/nova.ts";
import type { LoadBalancer } from "../openstack/octavia.ts";
import type { Address } from "./floating-ip.ts";
import { machineOf, marker } from "./marker.ts";
import { addressesOf } from "./port.ts";
import { INTERFACE_OWNERS } from "./router.ts";
import type { Scope } from "./scope.ts";

type Attachment = { routerID: string; subnetID: string };

/** Neutron's own, which go with the subnet. */
const SERVICE_OWNERS = ["network:dhcp", "network:distributed"];
/** The port from which OVN checks a subnet's members. It stays for good if a member's port went before the member. */
const OVN_MONITOR = "ovn-lb-hm:distributed";

/** Whether a resource that stays needs the other one. */
export function needs({ kind, key, live }: Found<Scope>, other: Found<Scope>): boolean {
  if (kind.name !== "server") return idsUsedBy(kind.name, live).includes(other.live.id);
  const { device_id, attachments = [], members = [] } = other.live as Partial<Port & Volume & ServerGroup>;
  const users = [device_id, ...attachments.map(({ server_id }) => server_id), ...members];
  return users.includes(live.id) || (other.kind.name === "trunk" && machineOf(other.key) === key);
}

function idsUsedBy(kind: string, live: object): (string | undefined)[] {
  const { network_id, fixed_ips = [], security_groups = [] } = live as Partial<Port>;
  const { vip_port_id, vip_subnet_id, routerID, subnetID } = live as Partial<LoadBalancer & Attachment>;
  const subnets = [vip_subnet_id, subnetID, ...fixed_ips.map(({ subnet_id }) => subnet_id)];
  const parent = kind === "trunk" ? (live as Trunk).port_id : undefined;
  return [network_id, vip_port_id, routerID, parent, ...subnets, ...security_groups];
}

/** Neutron lets a router leave a subnet on which servers still run. With OVN, even a refused delete takes its gateway. */
export async function assertUnused(scope: Scope, { kind, live }: Found<Scope>): Promise<void> {
  if (kind.name === "routerInterface") await assertNoServers(scope, (live as typeof live & Attachment).subnetID);
  if (kind.name !== "router") return;
  for (const { subnet_id } of (await listInterfaces(scope, live.id)).flatMap(({ fixed_ips }) => fixed_ips))
    await assertNoServers(scope, subnet_id);
}

async function listInterfaces({ os }: Scope, routerID: string): Promise<Port[]> {
  return (await os.neutron.ports.list({ device_id: routerID })).filter(isInterface);
}

async function assertNoServers(scope: Scope, subnetID: string): Promise<void> {
  const users = (await listForeignPorts(scope, subnetID)).filter(isServers);
  if (users.length === 0) return;
  const message = `The router was not detached from the subnet ${subnetID}: it is in use by ${listed(users.map(describe))}.`;
  throw failure("delete-blocked", message, {
    hint: "Delete that or move it elsewhere, and run `davit destroy` again.",
  });
}

/** An amphora is no server of anyone's: it goes with its balancer. */
const isServers = ({ device_owner, name }: Port): boolean =>
  /^(compute|baremetal):/.test(device_owner) && !name.startsWith("octavia-lb-");

/** Takes off a resource what has no use without it. It is called only once the cloud has refused the deletion. */
export async function clearWay(scope: Scope, { kind, live }: Found<Scope>): Promise<void> {
  const { routers, trunks } = scope.os.neutron;
  if (kind.name === "port") {
    for (const { id } of await trunks.list({ port_id: live.id })) await trunks.delete(id);
  } else if (kind.name === "router") {
    await clearRoutes(scope, live.id);
    for (const { id } of await listInterfaces(scope, live.id)) await routers.removeInterface(live.id, { port_id: id });
  } else if (kind.name === "routerInterface") {
    const { routerID, subnetID } = live as typeof live & Attachment;
    await clearRoutes(scope, routerID);
    await clearSubnet(scope, subnetID, routerID);
  } else if (kind.name === "subnet") {
    await clearSubnet(scope, live.id);
  }
}

async function clearRoutes({ os }: Scope, id: Router["id"]): Promise<void> {
  if ((await os.neutron.routers.get(id))?.routes.length) await os.neutron.routers.update(id, { routes: [] });
}

/** While someone's server or balancer is on the subnet, the spare ports and the routers there may be serving it. */
async function clearSubnet(scope: Scope, subnetID: string, ownRouter?: string): Promise<void> {
  const { ports, routers } = scope.os.neutron;
  const foreign = await listForeignPorts(scope, subnetID, ownRouter);
  if (!foreign.every((each) => isInterface(each) || isSpare(each))) return;
  for (const each of foreign) if (await checkForBalancer(scope, each)) return;
  for (const { id } of foreign.filter(isSpare)) await ports.delete(id);
  for (const { id, device_id } of foreign.filter(isInterface))
    await routers.removeInterface(device_id, { port_id: id });
}

const isInterface = ({ device_owner }: Port): boolean => INTERFACE_OWNERS.includes(device_owner);

/** One that another cluster has made may hold its endpoint's address. */
const isSpare = (port: Port): boolean =>
  port.device_owner === OVN_MONITOR ||
  (!port.device_id && !port.device_owner && !port.description.startsWith("davit/"));

/** Only its name shows that a port is an OVN balancer's, and one that Octavia refused to make leaves such a port too. */
async function checkForBalancer({ os }: Scope, { name }: Port): Promise<boolean> {
  const id = /^ovn-lb-vip-(?:additional-\d+-)?(.+)$/.exec(name)?.[1];
  const balancer = id && os.has("load-balancer") ? await os.octavia.loadBalancers.get(id) : undefined;
  return balancer !== undefined && balancer.provisioning_status !== "DELETED";
}

async function listForeignPorts(scope: Scope, subnetID: string, ownRouter?: string): Promise<Port[]> {
  const all = await scope.os.neutron.ports.list({ fixed_ips: `subnet_id=${subnetID}` });
  return all.filter(
    (each) =>
      each.fixed_ips.some(({ subnet_id }) => subnet_id === subnetID) &&
      !SERVICE_OWNERS.includes(each.device_owner) &&
      each.device_id !== ownRouter &&
      !isOurs(scope, each),
  );
}

const isOurs = ({ id }: Scope, { description }: Port): boolean => description.startsWith(marker(id, ""));

/** Who still uses a subnet or a security group, which Neutron's refusal does not say. */
export async function findUsers(scope: Scope, kind: string, live: Pick<Subnet, "id">): Promise<string | undefined> {
  const { os } = scope;
  const ports =
    kind === "subnet"
      ? await listForeignPorts(scope, live.id)
      : /securityGroup$/i.test(kind)
        ? (await os.neutron.ports.list({ project_id: os.project.id })).filter((each) =>
            each.security_groups.includes(live.id),
          )
        : [];
  return listed(ports.map(describe)) || undefined;
}

function describe(port: Port): string {
  const { name, id, device_id, device_owner } = port;
  const device = device_owner.startsWith("compute:") ? "the server" : device_owner || "the device";
  const about = [addressesOf(port)[0], device_id && `of ${device} ${device_id}`].filter(Boolean).join(", ");
  return `the port ${name || id} (${about})`;
}

/** An address that the project may not give back still leads nowhere. */
export async function detach({ os }: Scope, { id, port_id }: Address): Promise<void> {
  if (port_id) await os.neutron.floatingIPs.update(id, { port_id: null });
}
