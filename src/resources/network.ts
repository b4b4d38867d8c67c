import { compare } from "../engine/kind.ts";
import type { Network } from "../openstack/neutron.ts";
import { inUseFirst, marker, owned, roleOf } from "./marker.ts";
import { port } from "./port.ts";
import { withTags } from "./tags.ts";

export const network = withTags<{ name: string; mtu?: number }, Network>("networks", {
  name: "network",
  holdsData: true,
  deleteAfter: ["subnet"],
  async list({ context }, read) {
    const found = await context.os.neutron.networks.list(owned(context, ["network"]));
    const ports = found.length > 1 ? await read(port) : [];
    const withSubnetsFirst = inUseFirst(found, (each) => each.subnets.length);
    return inUseFirst(withSubnetsFirst, ({ id }) => ports.some((each) => each.network_id === id));
  },
  key: roleOf,
  diff: ({ mtu }, live) => (mtu ? compare("mtu", live.mtu, mtu) : []),
  create: ({ context: { os, id } }, { name, mtu }) =>
    os.neutron.networks.create({ name, mtu, description: marker(id, "network") }),
  update: ({ context: { os } }, { mtu }, live) => os.neutron.networks.update(live.id, { mtu }),
  delete: ({ context: { os } }, live) => os.neutron.networks.delete(live.id),
});
