import { type DavitError, failure } from "../base/problems.ts";
import { type Chunks, chunksOf, readAll } from "../base/stream.ts";
import { type AgeIdentity, recipientOf } from "./age.ts";
import { decryptChunks, encryptChunks, type Undecryptable } from "./age-stream.ts";
import type { Store } from "./store.ts";
import { streamsOf, withStreams } from "./streams.ts";

/** A store whose entries are encrypted before they leave the process. The first key of `identity` encrypts. */
export async function encrypted(store: Store, identity: AgeIdentity): Promise<Store> {
  const recipient = await recipientOf(identity);
  const streams = streamsOf(store);
  const seal = (chunks: Chunks): Chunks => encryptChunks(chunks, [recipient]);
  const open = (chunks: Chunks, clusterID: string, entry: string): Chunks =>
    decryptChunks(chunks, [identity], (why) => refusal(why, `${clusterID}/${entry} in ${store.location}`));
  const whole: Store = {
    ...store,
    write: async (clusterID, entry, data) => store.write(clusterID, entry, await readAll(seal(chunksOf(data)))),
    async read(clusterID, entry) {
      const sealed = await store.read(clusterID, entry);
      return sealed && readAll(open(chunksOf(sealed), clusterID, entry));
    },
  };
  return withStreams(whole, {
    write: (clusterID, entry, source) => streams.write(clusterID, entry, () => seal(source())),
    async read(clusterID, entry) {
      const sealed = await streams.read(clusterID, entry);
      return sealed && open(sealed, clusterID, entry);
    },
  });
}

function refusal(why: Undecryptable, what: string): DavitError {
  if (why === "wrong-key") {
    const hint = "Set DAVIT_STATE_KEY or DAVIT_STATE_KEY_FILE to the key that it was written with.";
    return failure("store-key-mismatch", `${what} is encrypted to another key.`, { hint });
  }
  const hint = "Replace it with an intact copy, or restore the cluster's keys from a backup.";
  return failure("store-damaged", `${what} is damaged, and is left as it is.`, { hint });
}
