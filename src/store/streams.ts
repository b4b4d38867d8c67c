import { failure } from "../base/problems.ts";
import { type Chunks, chunksOf, readAll } from "../base/stream.ts";
import type { Store, StoreStreams } from "./store.ts";

/** A spread does not copy them, so nothing goes round the `write` of `{ ...store, write }`. */
export function withStreams(store: Store, streams: StoreStreams): Store {
  return Object.defineProperty(store, "streams", { value: streams });
}

export function streamsOf(store: Store): StoreStreams {
  return (
    store.streams ?? {
      read: (clusterID, entry) => store.read(clusterID, entry).then((data) => data && chunksOf(data)),
      write: async (clusterID, entry, source) => store.write(clusterID, entry, await readAll(source())),
    }
  );
}

/** Of an entry that was seen to be there. */
export async function* readChunks(store: Store, clusterID: string, entry: string): Chunks {
  const chunks = await streamsOf(store).read(clusterID, entry);
  if (chunks) return yield* chunks;
  const hint = "Find out what else writes to the store, and try again.";
  throw failure("store-unreadable", `${clusterID}/${entry} was just deleted from ${store.location}.`, { hint });
}
