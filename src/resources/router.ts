import { compare } from "../engine/kind.ts";
import type { Port, Router } from "../openstack/neutron.ts";
import { inUseFirst, marker, owned, roleOf } from "./marker.ts";
import type { CloudKind, Scope } from "./scope.ts";
import { subnet } from "./subnet.ts";
import { withTags } from "./tags.ts";

export async function checkForRouters({ os }: Pick<Scope, "os">): Promise<boolean> {
  return (await os.neutron.extensions()).has("router");
}

export const router = withTags<{ name: string; externalNetworkID: string }, Router>("routers", {
  name: "router",
  deleteAfter: ["routerInterface"],
  async list({ context }) {
    const found = (await checkForRouters(context))
      ? await context.os.neutron.routers.list(owned(context, ["router"]))
      : [];
    const ports = found.length > 1 ? await listInterfaces(context, found) : [];
    return inUseFirst(found, ({ id }) => ports.some((port) => port.device_id === id));
  },
  key: roleOf,
  diff: ({ externalNetworkID }, live) => compare("gateway", live.external_gateway_info?.network_id, externalNetworkID),
  create: ({ context: { os, id } }, { name, externalNetworkID }) =>
    os.neutron.routers.create({
      name,
      description: marker(id, "router"),
      external_gateway_info: { network_id: externalNetworkID },
    }),
  update: ({ context: { os } }, { externalNetworkID }, live) =>
    os.neutron.routers.update(live.id, { external_gateway_info: { network_id: externalNetworkID } }),
  delete: ({ context: { os } }, live) => os.neutron.routers.delete(live.id),
});

/** The owners of a router's ports on its subnets, whether it is plain, distributed or highly available. */
export const INTERFACE_OWNERS = [
  "network:router_interface",
  "network:router_interface_distributed",
  "network:ha_router_replicated_interface",
];

async function listInterfaces({ os }: Scope, routers: Router[]): Promise<Port[]> {
  const ports = await os.neutron.ports.list({ device_id: routers.map(({ id }) => id) });
  return ports.filter((port) => INTERFACE_OWNERS.includes(port.device_owner));
}

interface Attachment {
  id: string;
  name: string;
  /** The role of the subnet. */
  role: string;
  routerID: string;
  subnetID: string;
}

export const routerInterface: CloudKind<Omit<Attachment, "id">, Attachment> = {
  name: "routerInterface",
  deleteAfter: ["floatingIP", "borrowedFloatingIP", "serviceFloatingIP", "loadBalancer", "serviceLoadBalancer"],
  async list({ context }, read) {
    const [routers, subnets] = await Promise.all([read(router), read(subnet)]);
    return (await listInterfaces(context, routers)).flatMap((port) =>
      subnets
        .filter(({ id }) => port.fixed_ips.some((ip) => ip.subnet_id === id))
        .map((on) => attachment({ name: on.name, role: roleOf(on), routerID: port.device_id, subnetID: on.id })),
    );
  },
  key: (live) => live.role,
  async create({ context: { os } }, spec) {
    await os.neutron.routers.addInterface(spec.routerID, { subnet_id: spec.subnetID });
    return attachment(spec);
  },
  delete: ({ context: { os } }, live) =>
    os.neutron.routers.removeInterface(live.routerID, { subnet_id: live.subnetID }),
};

function attachment(fields: Omit<Attachment, "id">): Attachment {
  return { id: `${fields.routerID}/${fields.subnetID}`, ...fields };
}
