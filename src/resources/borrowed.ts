// What the user brought. Davit tags it before it changes anything, and "deleting" it puts it back as it was.
// The tags are on the resource itself, so this works with the store lost, and other clusters see that it is taken.

import { compare } from "../engine/kind.ts";
import type { Port } from "../openstack/neutron.ts";
import { type Address, floatingIPs, listFloatingIPs, named } from "./floating-ip.ts";
import { clusterTag } from "./marker.ts";
import { compareGroups, mergeGroups, type PortGroups, port } from "./port.ts";
import type { CloudKind } from "./scope.ts";

/** Followed by the id of a security group that the port had. Octavia replaces the groups of a balancer's port. */
const FORMER_GROUP = "davit:v1:group:";

export const borrowedPort: CloudKind<PortGroups & { port: Port }, Port> = {
  name: "borrowedPort",
  deleteAfter: ["server", "loadBalancer", "floatingIP", "borrowedFloatingIP"],
  async list({ context: { os, id, uses } }) {
    const found = uses.borrowed ? await os.neutron.ports.list({ tags: clusterTag(id) }) : [];
    return found
      .filter((each) => each.tags.includes(clusterTag(id)))
      .map((each) => ({ ...each, name: each.name || each.id }));
  },
  key: (live) => live.id,
  diff: (spec, live) => compareGroups(sparingOwners(spec, live), live),
  standIn: (spec) => spec.port,
  async create({ context: { os, id } }, { port: lent }) {
    const tags = tagsWhenLent(id, lent);
    await os.neutron.setTags("ports", lent.id, tags);
    return { ...lent, tags };
  },
  update: ({ context: { os } }, spec, live) =>
    os.neutron.ports.update(live.id, { security_groups: mergeGroups(sparingOwners(spec, live), live) }),
  async delete({ context: { os, id } }, { id: portID }) {
    const live = await os.neutron.ports.get(portID);
    if (!live?.tags.includes(clusterTag(id))) return;
    const notes = live.tags.filter((tag) => tag.startsWith(FORMER_GROUP));
    const groups = await os.neutron.securityGroups.list({ id: notes.map((tag) => tag.slice(FORMER_GROUP.length)) });
    const security_groups = groups.map((group) => group.id).sort();
    if (live.security_groups.toSorted().join() !== security_groups.join()) {
      await os.neutron.ports.update(portID, { security_groups });
    }
    await os.neutron.setTags("ports", portID, without(live.tags, [clusterTag(id), ...notes]));
  },
};

export const borrowedFloatingIP: CloudKind<{ address: Address; portID: string }, Address> = {
  name: "borrowedFloatingIP",
  async list({ context }, read) {
    if (!context.uses.borrowed) return [];
    const tag = clusterTag(context.id);
    const found = await (context.uses.anything ? read(floatingIPs.whole) : listFloatingIPs(context, { tags: tag }));
    return found.filter((each) => each.tags.includes(tag));
  },
  key: (live) => live.name,
  diff: ({ portID }, live) => compare("port", live.port_id, portID),
  async create({ context: { os, id } }, { address }) {
    const tags = [...address.tags, clusterTag(id)];
    await os.neutron.setTags("floatingIPs", address.id, tags);
    return { ...address, tags };
  },
  update: async ({ context: { os } }, { portID }, live) =>
    named(await os.neutron.floatingIPs.update(live.id, { port_id: portID })),
  async delete(cache, live) {
    const { os, id } = cache.context;
    // Its owner may have moved it on to a successor.
    const ours = [...(await cache.current(port)), ...(await cache.current(borrowedPort))];
    if (ours.some((each) => each.id === live.port_id)) await os.neutron.floatingIPs.update(live.id, { port_id: null });
    await os.neutron.setTags("floatingIPs", live.id, without(live.tags, [clusterTag(id)]));
  },
};

export function tagsWhenLent(clusterID: string, { tags, security_groups }: Port): string[] {
  return [...tags, clusterTag(clusterID), ...security_groups.map((group) => FORMER_GROUP + group)];
}

/** The id of the cluster that has borrowed it, if any has. */
export function borrowerOf({ tags }: { tags: string[] }): string | undefined {
  const prefix = clusterTag("");
  return tags.find((tag) => tag.startsWith(prefix) && !tag.startsWith(FORMER_GROUP))?.slice(prefix.length);
}

/** A group that the port came with is its owner's, even if the file has named it too. */
function sparingOwners(spec: PortGroups, { tags }: Port): PortGroups {
  return { ...spec, formerGroups: spec.formerGroups?.filter((id) => !tags.includes(FORMER_GROUP + id)) };
}

const without = (all: string[], unwanted: string[]): string[] => all.filter((each) => !unwanted.includes(each));
