import { type DavitError, failure, isFailure, tolerating } from "../base/problems.ts";
import { type ClusterKeys, type ClusterRecord, foundingCAOf } from "./record.ts";
import { damaged, decodeRecord, encodeRecord, mayBeRecordOf } from "./record-format.ts";
import type { Store } from "./store.ts";
import { readTombstone, settleTombstone, tombstoneOf } from "./tombstone.ts";

export const RECORD = "record.json";

/** Undefined if there is none. One that is damaged, or from a newer release, throws. */
export async function readRecord(store: Store, id: string): Promise<ClusterRecord | undefined> {
  const data = await store.read(id, RECORD);
  return data && decode(store, id, data);
}

/** Never replaces a record that it cannot read, or one with other keys: they may be a live cluster's only copy. */
export async function writeRecord(store: Store, record: ClusterRecord): Promise<void> {
  const existing = await readRecord(store, record.id);
  if (existing && !followsFrom(record.keys, existing.keys)) {
    throw failure("store-conflict", `${store.location} already holds other keys for cluster ${record.name}.`, {
      hint: `Find out which keys the cluster runs on. If those in the store are wrong, move ${record.id}/${RECORD} away.`,
    });
  }
  const data = encodeRecord(record);
  if (!existing || Buffer.compare(encodeRecord(existing), data) !== 0) await store.write(record.id, RECORD, data);
}

/** They are the same keys, or a rotation has taken them further. */
function followsFrom(keys: ClusterKeys, earlier: ClusterKeys): boolean {
  const steps = (keys.epoch ?? 0) - (earlier.epoch ?? 0);
  if (steps === 0) return keys.ca.private.reveal() === earlier.ca.private.reveal();
  return steps > 0 && foundingCAOf(keys) === foundingCAOf(earlier);
}

/** Every record that can be read. */
export async function listRecords(store: Store): Promise<ClusterRecord[]> {
  const records: (ClusterRecord | undefined)[] = [];
  for (const id of await store.clusterIDs()) records.push(await readRecord(store, id).catch(tolerating()));
  return records.filter((record) => record !== undefined);
}

/** The records of clusters with this name, of any project. What is wrong with another cluster's does not matter. */
export async function findRecords(store: Store, name: string): Promise<ClusterRecord[]> {
  const found: ClusterRecord[] = [];
  let opened = false;
  let locked: DavitError | undefined;
  for (const id of await store.clusterIDs()) {
    const data = await store.read(id, RECORD).catch((thrown) => {
      if (!isFailure(thrown, "store-damaged", "store-unreadable", "store-key-mismatch")) throw thrown;
      if (thrown.code === "store-key-mismatch") locked = thrown;
    });
    opened ||= data !== undefined;
    if (data && mayBeRecordOf(data, name)) found.push(decode(store, id, data));
  }
  // A key that opens nothing is the wrong key, and the store must not pass for empty.
  if (locked && !opened) throw locked;
  return found.filter((record) => record.name === name);
}

/** The cluster's backups stay, and so does their key. */
export async function removeRecord(store: Store, id: string): Promise<void> {
  const hasMore = (await store.entries(id)).some((entry) => entry !== RECORD);
  const record = hasMore ? await readRecord(store, id) : undefined;
  if (record) await settleTombstone(store, { ...(await readTombstone(store, id)), ...tombstoneOf(record) });
  await store.remove(id, RECORD);
}

function decode(store: Store, id: string, data: Uint8Array): ClusterRecord {
  const what = `${id}/${RECORD} in ${store.location}`;
  const record = decodeRecord(data, what);
  if (record.id !== id) throw damaged(what);
  return record;
}
