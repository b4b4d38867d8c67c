import { Readable } from "node:stream";
import { MINUTE } from "../base/clock.ts";
import { DavitError, failure } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { type ChunkSource, type Chunks, readAtMost } from "../base/stream.ts";
import { type Access, Transport } from "./transport.ts";

interface Delivery extends Pick<Access, "server" | "route" | "allowHost"> {
  etcdCA: string;
  /** A client certificate from etcd's authority. */
  certificate: string;
  key: Secret;
  snapshot: { size: number; sha256: string; read: ChunkSource };
  signal?: AbortSignal;
  beforeWrite?: () => Promise<void>;
}

const MAX_BYTES = 2 ** 20;

/**
 * Hands a snapshot to the machine that waits for one at the cluster's endpoint. Nothing is sent to a server that
 * etcd's authority has not named `davit-restore`. False means that no such server took it: try again later.
 */
export async function sendSnapshot(delivery: Delivery): Promise<boolean> {
  const { etcdCA: ca, snapshot, signal = new AbortController().signal } = delivery;
  await delivery.beforeWrite?.();
  const transport = new Transport({ ...delivery, ca, serverName: "davit-restore" }, signal);
  try {
    const { statusCode, body } = await transport.send({
      method: "PUT",
      path: "/snapshot",
      headers: { "x-sha256": snapshot.sha256, "content-length": String(snapshot.size) },
      body: Readable.from(whenAsked(snapshot.read), { objectMode: false }),
      headersTimeout: 5 * MINUTE,
      signal,
    });
    const words = await readAtMost(body, MAX_BYTES, () => new Error("too long to quote")).catch(() => "");
    const said = String(words).trim().slice(0, 300);
    if (statusCode < 300) return true;
    throw failure(
      "snapshot-refused",
      `The new machine refused the snapshot with ${statusCode}${said && `: ${said}`}.`,
      {
        hint: "Read its console with `davit logs`, and run the restore again.",
      },
    );
  } catch (thrown) {
    signal.throwIfAborted();
    if (thrown instanceof DavitError && thrown.code !== "kubernetes-certificate-untrusted") throw thrown;
    return false;
  } finally {
    await transport.close();
  }
}

/** Most tries find nobody there, and must not read the store. */
async function* whenAsked(read: ChunkSource): Chunks {
  yield* read();
}
