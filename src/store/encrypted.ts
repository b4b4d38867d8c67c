import { failure } from "../base/problems.ts";
import { type AgeIdentity, decrypt, encrypt, recipientOf } from "./age.ts";
import type { Store } from "./store.ts";

/** A store whose entries are encrypted before they leave the process. The first key of `identity` encrypts. */
export async function encrypted(store: Store, identity: AgeIdentity): Promise<Store> {
  const recipient = await recipientOf(identity);
  return {
    ...store,
    write: async (clusterID, entry, data) => store.write(clusterID, entry, await encrypt(data, [recipient])),
    async read(clusterID, entry) {
      const sealed = await store.read(clusterID, entry);
      const data = sealed && (await decrypt(sealed, [identity]));
      if (typeof data !== "string") return data;
      const what = `${clusterID}/${entry} in ${store.location}`;
      if (data === "wrong-key") {
        const hint = "Set DAVIT_STATE_KEY or DAVIT_STATE_KEY_FILE to the key that it was written with.";
        throw failure("store-key-mismatch", `${what} is encrypted to another key.`, { hint });
      }
      const hint = "Put back a copy of it, or restore the cluster's keys from a backup.";
      throw failure("store-damaged", `${what} is damaged, and is left as it is.`, { hint });
    },
  };
}
