import { createHash } from "node:crypto";
import { failure } from "../base/problems.ts";
import { type ClusterRecord, foundingCAOf } from "./record.ts";
import { RECORD, readRecord, writeRecord } from "./records.ts";
import type { Store } from "./store.ts";
import { readChunks, streamsOf } from "./streams.ts";

const PROBE = "move-probe";

/**
 * Moves a cluster's record and backups, and returns their names. Nothing is removed until all of it has been
 * read back from the new store, and a move that was cut off can be run again.
 */
export async function moveCluster(from: Store, to: Store, id: string): Promise<string[]> {
  const record = await readRecord(from, id);
  const others = (await from.entries(id)).filter((entry) => entry !== RECORD && entry !== PROBE);
  if (!record && others.length === 0) {
    const hint = "Check --state. If the cluster was moved already, there is nothing to do.";
    throw failure("keys-missing", `${from.location} has no entries for cluster ${id}.`, { hint });
  }
  await refuseSameStore(from, to, id);

  const isNewest = record && !isSuperseded(record, await readRecord(to, id), to);
  if (isNewest) await writeRecord(to, record);
  const entries = record ? [...others, RECORD] : others;
  for (const entry of isNewest ? entries : others) await copy(from, to, id, entry);
  for (const entry of entries) await from.remove(id, entry);
  return entries;
}

/** Whether the new store has a later generation of the record, which may be the only current copy. */
function isSuperseded({ id, keys, generation }: ClusterRecord, there: ClusterRecord | undefined, to: Store): boolean {
  if (!there?.generation || foundingCAOf(there.keys) !== foundingCAOf(keys)) return false;
  const { count, stamp } = there.generation;
  if (count !== generation?.count) return count > (generation?.count ?? 0);
  if (stamp === generation.stamp) return false;
  const hint = "`davit status` with each store shows which is stale. Remove that record, and move again.";
  throw failure("store-conflict", `${to.location} already holds a different ${id}/${RECORD}.`, { hint });
}

async function copy(from: Store, to: Store, id: string, entry: string): Promise<void> {
  const checksum = await readChecksum(from, id, entry);
  if (!checksum) return;
  const existing = await readChecksum(to, id, entry);
  if (existing === checksum) return;
  // `writeRecord` has vouched for the record, whose bytes differ if an older release wrote them.
  if (existing && entry !== RECORD) {
    const hint = "Remove the one that you do not need, and move again.";
    throw failure("store-conflict", `${to.location} already holds a different ${id}/${entry}.`, { hint });
  }
  await streamsOf(to).write(id, entry, () => readChunks(from, id, entry));
  if ((await readChecksum(to, id, entry)) === checksum) return;
  const hint = `Nothing was removed from ${from.location}. Try again.`;
  throw failure("store-unwritable", `${to.location} did not return ${id}/${entry} as it was written.`, { hint });
}

/** Two names may lead to one place, as through a link, where a move would delete the only copy. */
async function refuseSameStore(from: Store, to: Store, id: string): Promise<void> {
  await from.remove(id, PROBE);
  await to.write(id, PROBE, Buffer.from(PROBE));
  const seen = await from.read(id, PROBE).finally(() => to.remove(id, PROBE));
  if (!seen) return;
  throw failure("store-same", `${from.location} and ${to.location} are the same store.`, { hint: "Name another." });
}

async function readChecksum(store: Store, id: string, entry: string): Promise<string | undefined> {
  const chunks = await streamsOf(store).read(id, entry);
  const hash = createHash("sha256");
  for await (const chunk of chunks ?? []) hash.update(chunk);
  return chunks && hash.digest("hex");
}
