import { type DavitError, error, failure } from "../base/problems.ts";
import { compare, type State } from "../engine/kind.ts";
import type { Volume } from "../openstack/cinder.ts";
import { OpenStackError } from "../openstack/errors.ts";
import { inUseFirst, META } from "./marker.ts";
import type { Cloud, CloudKind } from "./scope.ts";
import { server } from "./server.ts";

export interface VolumeSpec {
  name: string;
  size: number;
  type?: string;
  zone?: string;
  imageID?: string;
}

/** A machine's own volumes. Davit makes them rather than Nova, so that they are marked from the start. */
export const volume: CloudKind<VolumeSpec, Volume> = {
  name: "volume",
  holdsData: true,
  deletesAsync: true,
  deleteAfter: ["server"],
  async list(cache) {
    const { os, id, uses } = cache.context;
    if (!os.has("block-storage")) return [];
    if (!uses.volumes && !(await cache.current(server)).some((each) => each.hasVolumes)) return [];
    uses.volumes = true;
    const found = await os.cinder.volumes.list({ metadata: { [META.cluster]: id } });
    return inUseFirst(found, (each) => each.attachments.length);
  },
  key: (live) => live.metadata[META.name] ?? live.name,
  state: volumeState,
  // Only for a volume that an interrupted run left without its server.
  diff: (spec, live) => [
    ...compare("size", live.size, spec.size, true),
    ...compare("image", live.metadata[META.image], spec.imageID, true),
    ...(spec.zone ? compare("zone", live.availability_zone, spec.zone, true) : []),
  ],
  create: ({ context: { os, id } }, { name, size, type, zone, imageID }) =>
    os.cinder.volumes.create({
      name,
      size,
      volume_type: type,
      availability_zone: zone,
      imageRef: imageID,
      metadata: { [META.cluster]: id, [META.name]: name, ...(imageID && { [META.image]: imageID }) },
    }),
  awaitDeletable: (cache, live) => awaitDetached(cache, volume, live),
  delete: deleteVolume,
};

export function volumeState(live: Volume): State {
  if (live.status.startsWith("error")) {
    return {
      failed: error("volume-failed", `The volume ${live.name} is in the state ${live.status}.`, {
        hint: "Check its type, zone and size, or ask the cloud's operator. The next apply recreates it.",
      }),
    };
  }
  return live.status === "available" || live.status === "in-use" ? "ready" : { waiting: live.status };
}

/** Nova may be detaching or deleting it at the same time, and Cinder answers 400 until that has ended. */
export async function awaitDetached(cache: Cloud, kind: CloudKind<unknown, Volume>, live: Volume): Promise<boolean> {
  const busy = (each: Volume): State => (each.status === "in-use" ? { waiting: "attached" } : volumeState(each));
  const listed = (await cache.poll(kind)).find((each) => each.id === live.id);
  if (listed) await assertNotLent(cache, listed);
  return listed !== undefined && (await cache.rested({ ...kind, state: busy }, listed)) !== undefined;
}

export async function deleteVolume(cache: Cloud, live: Volume): Promise<void> {
  await cache.context.os.cinder.volumes.delete(live.id).catch(async (thrown) => {
    const raced = thrown instanceof OpenStackError && thrown.status === 400;
    const now = raced ? await cache.context.os.cinder.volumes.get(live.id) : live;
    if (!now || now.status === "deleting") return;
    const snapshots = raced ? await cache.context.os.cinder.snapshots.list({ volume_id: live.id }) : [];
    if (snapshots.length === 0) throw thrown;
    const names = snapshots.map(({ name, id }) => (name ? `${name} (${id})` : id)).join(", ");
    throw blocked(
      live,
      `it has the snapshot${snapshots.length > 1 ? "s" : ""} ${names}`,
      "Delete what you no longer need",
    );
  });
}

/** Only a server of the cluster's own lets go of it by being deleted. */
async function assertNotLent({ context: { os, servers } }: Cloud, live: Volume): Promise<void> {
  for (const { server_id } of live.attachments.filter((each) => !servers.has(each.server_id))) {
    const holder = await os.nova.servers.get(server_id);
    if (holder) throw blocked(live, `it is attached to the server ${holder.name} (${holder.id})`, "Detach it");
  }
}

function blocked({ name, id }: Volume, why: string, remedy: string): DavitError {
  return failure("delete-blocked", `The volume ${name || id} was not deleted: ${why}.`, {
    hint: `${remedy}, and run the command again.`,
  });
}
