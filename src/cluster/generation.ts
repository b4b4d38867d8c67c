// The anchor counts the record's generations, so that an older copy of the store cannot undo later changes.

import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { SECOND } from "../base/clock.ts";
import { error, type Problem } from "../base/problems.ts";
import type { Marker } from "../resources/anchor.ts";
import type { ClusterRecord, Generation } from "../store/record.ts";
import { encodeRecord } from "../store/record-format.ts";
import { readRecord, writeRecord } from "../store/records.ts";
import type { Context } from "./context.ts";
import type { Lease } from "./lease.ts";

export function nextGeneration(last?: Pick<Generation, "count">): Generation {
  return { count: (last?.count ?? 0) + 1, stamp: randomBytes(3).toString("hex") };
}

/** For a cluster that comes back from a backup: past the count of any copy of the store, however old the backup is. */
export function generationAfterRevival(last: Generation | undefined, now: number): Generation {
  return nextGeneration({ count: Math.max(last?.count ?? 0, Math.floor(now / SECOND)) });
}

/** A record is written before the anchor counts it, so one that is a step ahead is that of a run that died in between. */
export function isStale({ generation, cluster }: ClusterRecord, anchor: Marker | undefined): boolean {
  if (!anchor) return false;
  // Before the first count, the anchor's `protect` is all that can tell.
  if (!generation && !anchor.generation) return anchor.protect && !cluster.spec.protect;
  const isAhead = (generation?.count ?? 0) > (anchor.generation?.count ?? 0);
  return !isAhead && !isDeepStrictEqual(generation, anchor.generation);
}

export function staleStore({ name, store }: Pick<Context, "name" | "store">): Problem {
  const message = `The store ${store.location} is out of date: the cluster ${name} has been changed through another copy of the store.`;
  return error("store-stale", message, {
    hint: "Update this copy, or point --state at the current store. If the current store is lost, run `davit apply FILE --catch-up` with the cluster's current file; `restore` takes --catch-up too.",
  });
}

/** Writes the record as a new generation if it has changed, and has the anchor count it. */
export async function saveRecord({ store }: Context, lease: Lease, record: ClusterRecord): Promise<void> {
  await lease.keep();
  const stored = await readRecord(store, record.id);
  record.generation = stored?.generation;
  if (!stored?.generation || isStale(stored, lease.marker) || !isSameRecord(stored, record)) {
    record.generation = nextGeneration(lease.marker?.generation);
    await writeRecord(store, record);
  }
  const { generation } = record;
  if (!isDeepStrictEqual(generation, lease.marker?.generation)) await lease.mark({ generation });
}

/**
 * For a run with nothing to do, and so with no lease: keeps what has no effect today, such as the image of an empty
 * pool. It gives way to any run that has written since `seen` was read.
 */
export async function touchRecord({ store }: Context, seen: ClusterRecord, record: ClusterRecord): Promise<void> {
  const { directory, hashed, literalTexts, heirs } = record;
  // What the last run has made needless is dropped with the next write.
  if (isSameRecord({ ...seen, directory, hashed, literalTexts, heirs }, record)) return;
  const stored = await readRecord(store, record.id);
  if (stored && isDeepStrictEqual(stored.generation, seen.generation)) await writeRecord(store, record);
}

function isSameRecord(one: ClusterRecord, other: ClusterRecord): boolean {
  return Buffer.compare(encodeRecord(one), encodeRecord(other)) === 0;
}
