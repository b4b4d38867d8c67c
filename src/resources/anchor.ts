// A cluster's first resource, deleted last: an empty security group whose description is a marker.

import { failure } from "../base/problems.ts";
import type { OpenStack } from "../openstack/connect.ts";
import { isRefusal } from "../openstack/errors.ts";
import type { SecurityGroup } from "../openstack/neutron.ts";
import type { Generation } from "../store/record.ts";

const PREFIX = "davit-anchor-";

export interface AnchorLease {
  /** Up to 100 characters, with no space. */
  holder: string;
  expires: number;
}

export interface Marker {
  id: string;
  /** The start of the hash of the cluster's CA. */
  ca: string;
  /**
   * `claimed` until its creator has seen that nobody raced it; `initialised` once kubeadm init has succeeded.
   * `adopting` while only some of a Cluster API cluster's resources are marked, on the way to Davit or back.
   */
  phase: "claimed" | "created" | "adopting" | "initialised";
  protect: boolean;
  /** Of the record that was last written. A marker of format 1 has none. */
  generation?: Generation;
  /** A destroy has begun to delete, and no apply has taken that back. */
  destroying?: boolean;
  lease?: AnchorLease;
}

export interface Anchor extends Marker {
  name: string;
  groupID: string;
  revision?: number;
}

/** The anchors of one name, or of the whole project. */
export async function listAnchors(os: OpenStack, name?: string): Promise<Anchor[]> {
  const groups = await os.neutron.securityGroups
    .list({ project_id: os.project.id, name: name && PREFIX + name })
    .catch(async (cause) => {
      if (!isRefusal(cause) || (await os.neutron.extensions()).has("security-group")) throw cause;
      const hint = "Davit keeps a cluster's identity and its firewall in security groups. Ask the cloud's operator.";
      throw failure("extension-missing", "Davit needs Neutron's extension security-group, which this cloud lacks.", {
        hint,
        cause,
      });
    });
  return groups.filter((group) => group.name.startsWith(PREFIX) && /^davit\/v\d+ /.test(group.description)).map(parse);
}

export async function readAnchor(os: OpenStack, { groupID }: Anchor): Promise<Anchor | undefined> {
  const group = await os.neutron.securityGroups.get(groupID);
  return group && parse(group);
}

export async function createAnchor(os: OpenStack, name: string, marker: Marker): Promise<Anchor> {
  return parse(await os.neutron.securityGroups.create({ name: PREFIX + name, description: format(marker) }));
}

/** Fails with 412 if the anchor has changed since it was read, where the cloud checks revisions. */
export async function writeAnchor(os: OpenStack, anchor: Anchor): Promise<Anchor> {
  const { groupID, revision } = anchor;
  return parse(await os.neutron.securityGroups.update(groupID, { description: format(anchor) }, { revision }));
}

export function deleteAnchor(os: OpenStack, { groupID }: Anchor): Promise<void> {
  return os.neutron.securityGroups.delete(groupID);
}

function format({ id, ca, phase, protect, generation, destroying, lease }: Marker): string {
  const held = lease ? ` holder=${lease.holder} until=${Math.ceil(lease.expires / 1000)}` : "";
  const counted = generation ? ` record=${generation.count}.${generation.stamp}` : "";
  const ending = destroying ? " destroying" : "";
  return `davit/v${generation || destroying ? 2 : 1} id=${id} ca=${ca} phase=${phase} protect=${protect}${counted}${ending}${held}`;
}

const MARKER =
  /^davit\/v[12] id=(\w+) ca=(\w+) phase=(claimed|created|adopting|initialised) protect=(true|false)(?: record=(\d+)\.(\w+))?( destroying)?(?: holder=(\S+) until=(\d+))?$/;

function parse(group: SecurityGroup): Anchor {
  const [, id, ca, phase, protect, count, stamp, destroying, holder, until] = MARKER.exec(group.description) ?? [];
  if (!id || !ca) {
    throw failure(
      "anchor-unreadable",
      `The security group ${group.name} holds a marker that this release cannot read.`,
      {
        hint: "If a newer release of Davit wrote the marker, upgrade. If someone edited the group's description, revert that edit.",
      },
    );
  }
  return {
    name: group.name.slice(PREFIX.length),
    groupID: group.id,
    revision: group.revision_number,
    id,
    ca,
    phase: phase as Marker["phase"],
    protect: protect === "true",
    generation: stamp ? { count: Number(count), stamp } : undefined,
    ...(destroying && { destroying: true }),
    lease: holder ? { holder, expires: Number(until) * 1000 } : undefined,
  };
}
