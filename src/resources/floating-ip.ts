import { compare } from "../engine/kind.ts";
import { OpenStackError } from "../openstack/errors.ts";
import type { FloatingIP } from "../openstack/neutron.ts";
import type { Query } from "../openstack/service.ts";
import { inUseFirst, marker, roleOf } from "./marker.ts";
import { collectionOf } from "./project.ts";
import { checkForRouters } from "./router.ts";
import type { Scope } from "./scope.ts";
import { withTags } from "./tags.ts";

export type Address = FloatingIP & { name: string };

export function named(live: FloatingIP): Address {
  return { ...live, name: live.floating_ip_address };
}

/** A cloud without floating IPs has none of ours. */
export async function listFloatingIPs(scope: Pick<Scope, "os">, query: Query): Promise<Address[]> {
  if (!(await checkForRouters(scope))) return [];
  const found = await scope.os.neutron.floatingIPs.list(query).catch((thrown) => {
    if (thrown instanceof OpenStackError && (thrown.status === 403 || thrown.status === 404)) return [];
    throw thrown;
  });
  return found.map(named);
}

export const floatingIPs = collectionOf("floatingIPs", listFloatingIPs);

interface Spec {
  role: "endpoint" | "bastion";
  externalNetworkID: string;
  portID: string;
  /** The address that it had before someone deleted it. Few clouds let a project choose. */
  former?: string;
}

export const floatingIP = withTags<Spec, Address>("floatingIPs", {
  name: "floatingIP",
  holdsData: true,
  async list(cache, read) {
    return inUseFirst(await floatingIPs.listOwned(cache, read, ["endpoint", "bastion"]), (each) => each.port_id);
  },
  key: roleOf,
  diff: ({ portID }, live) => compare("port", live.port_id, portID),
  async create({ context: { os, id } }, { role, externalNetworkID, portID, former }) {
    const body = { floating_network_id: externalNetworkID, port_id: portID, description: marker(id, role) };
    const made = os.neutron.floatingIPs.create({ ...body, floating_ip_address: former }).catch((thrown) => {
      if (!former || !(thrown instanceof OpenStackError) || thrown.uncertain) throw thrown;
      return os.neutron.floatingIPs.create(body);
    });
    return named(await made);
  },
  update: async ({ context: { os } }, { portID }, live) =>
    named(await os.neutron.floatingIPs.update(live.id, { port_id: portID })),
  delete: ({ context: { os } }, live) => os.neutron.floatingIPs.delete(live.id),
});
