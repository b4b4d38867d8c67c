// All that is here only for Node 20. Each part says what replaces it once `engines` in package.json asks for more.
// Raise `target` in scripts/build.mjs then too, and undici, commander, p-queue, vitest and knip, which are held back.
import { generateKeyPairSync } from "node:crypto";
import { setMaxListeners } from "node:events";

interface Link {
  signal: AbortSignal;
  abort(reason: unknown): void;
  release(): void;
}

/**
 * A signal that follows others until it is released.
 * Replace with `AbortSignal.any`, which on Node 20 leaks on a long-lived signal and can lose a timeout.
 */
export function link(signals: readonly (AbortSignal | undefined)[]): Link {
  const controller = new AbortController();
  // Every request and wait of a run may listen to it at once.
  setMaxListeners(0, controller.signal);
  const follow = (): void => {
    const first = signals.find((each) => each?.aborted);
    if (first) controller.abort(first.reason);
  };
  for (const each of signals) each?.addEventListener("abort", follow);
  follow();
  return {
    signal: controller.signal,
    abort: (reason) => controller.abort(reason),
    release() {
      for (const each of signals) each?.removeEventListener("abort", follow);
    },
  };
}

/**
 * The 32 bytes that end each key's DER.
 * Replace with `export({ format: "jwk" })`, in which Node 20 deadlocks if it collects garbage meanwhile.
 */
export function generateRawEd25519(): { point: Buffer; seed: Buffer } {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519", {
    publicKeyEncoding: { type: "spki", format: "der" },
    privateKeyEncoding: { type: "pkcs8", format: "der" },
  });
  return { point: publicKey.subarray(-32), seed: privateKey.subarray(-32) };
}

/** Replace with `Map.groupBy`, which came with Node 21. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
