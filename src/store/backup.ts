import type { ChunkSource } from "../base/stream.ts";
import type { Store } from "./store.ts";
import { streamsOf } from "./streams.ts";

const ENTRY = /^backup-(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d\.\d{3})Z\.age$/;

/** Stores a sealed backup, then removes the oldest ones past `keep`. Returns its entry. */
export async function saveBackup(
  store: Store,
  id: string,
  sealed: ChunkSource,
  takenAt: number,
  keep: number,
): Promise<string> {
  const saved = `backup-${new Date(takenAt).toISOString().replace(/[-:]/g, "")}.age`;
  await streamsOf(store).write(id, saved, sealed);
  // The new one stays even if a wrong clock makes it look the oldest.
  const others = (await listBackups(store, id)).filter(({ entry }) => entry !== saved);
  for (const { entry } of others.slice(0, Math.max(0, others.length + 1 - keep))) await store.remove(id, entry);
  return saved;
}

/** Oldest first. */
export async function listBackups(store: Store, id: string): Promise<{ entry: string; takenAt: number }[]> {
  return (await store.entries(id))
    .filter((entry) => ENTRY.test(entry))
    .map((entry) => ({ entry, takenAt: Date.parse(entry.replace(ENTRY, "$1-$2-$3T$4:$5:$6Z")) }))
    .sort((a, b) => a.takenAt - b.takenAt);
}
