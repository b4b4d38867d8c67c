import type { SecurityGroup } from "../openstack/neutron.ts";
import { inUseFirst, marker, roleOf } from "./marker.ts";
import { collectionOf } from "./project.ts";
import { withTags } from "./tags.ts";

export type GroupRole = "controlPlane" | "workers" | "bastion";

export const securityGroups = collectionOf("securityGroups", ({ os }, query) => os.neutron.securityGroups.list(query));

export const securityGroup = withTags<{ name: string; role: GroupRole }, SecurityGroup>("securityGroups", {
  name: "securityGroup",
  deleteAfter: ["port", "borrowedPort"],
  async list(cache, read) {
    const found = await securityGroups.listOwned(cache, read, ["controlPlane", "workers", "bastion"]);
    return inUseFirst(found, (each) => each.security_group_rules.some((rule) => rule.direction === "ingress"));
  },
  key: roleOf,
  async createMany({ context: { os, id } }, specs) {
    // No rule admits replies, and from 2026.2 a cloud may make groups stateless by default.
    const stateful = (await os.neutron.extensions()).has("stateful-security-group") || undefined;
    const bodies = specs.map(({ name, role }) => ({ name, description: marker(id, role), stateful }));
    return os.neutron.securityGroups.createMany(bodies);
  },
  delete: ({ context: { os } }, live) => os.neutron.securityGroups.delete(live.id),
});
