// Writes to a standing server's metadata. A field's hash is written only once the machine has the change.

import { META } from "../resources/marker.ts";
import { type Instance, server } from "../resources/server.ts";
import type { LockedCluster } from "./locked.ts";
import type { MachineUpdate } from "./updates.ts";

/** Before a machine is touched. From then on the fields count as changed, even if the file is put back. */
export function markUpdating(cluster: LockedCluster, { seen, fields }: MachineUpdate): Promise<void> {
  return writeMetadata(cluster, seen.standing.server, { [META.changing]: fields.join(",") });
}

/** The machine is known to be as it was when the plan was made. */
export function markUndone(cluster: LockedCluster, { seen }: MachineUpdate): Promise<void> {
  const { server: planned } = seen.standing;
  return writeMetadata(cluster, planned, { [META.changing]: planned.metadata[META.changing] });
}

/** After the machine's health check. */
export function markUpdated(
  cluster: LockedCluster,
  { seen, fields, pool }: MachineUpdate,
  more: Record<string, string> = {},
): Promise<void> {
  const hashes = Object.fromEntries(fields.map((field) => [META.shape + field, pool.shape[META.shape + field]]));
  return writeMetadata(cluster, seen.standing.server, {
    ...hashes,
    ...more,
    [META.version]: pool.version,
    [META.changing]: undefined,
  });
}

/** Sets the keys that have a value, all in one call, and then removes the others in their order. */
export async function writeMetadata(
  { context: { os }, lease, observed: { cache } }: LockedCluster,
  planned: Instance,
  wanted: Record<string, string | undefined>,
): Promise<void> {
  const live = (await cache.find(server, planned.id)) ?? planned;
  const differing = Object.entries(wanted).filter(([key, value]) => live.metadata[key] !== value);
  if (differing.length === 0) return;
  const set = Object.fromEntries(differing.flatMap(([key, value]) => (value === undefined ? [] : [[key, value]])));
  const metadata = { ...live.metadata, ...set };
  await lease.keep();
  if (Object.keys(set).length > 0) await os.nova.servers.setMetadata(live.id, set);
  for (const [key] of differing.filter(([, value]) => value === undefined)) {
    await os.nova.servers.deleteMetadata(live.id, key);
    delete metadata[key];
  }
  cache.wrote(server, { ...live, metadata } as Instance);
}
