// The file that `etcdutl snapshot restore` takes: the database, and then its SHA-256.
import { createHash } from "node:crypto";
import { parseJSON } from "../base/data.ts";
import { type Chunks, lines } from "../base/stream.ts";

export interface Snapshot {
  size: number;
  chunks: Chunks;
}

interface Message {
  result?: { blob?: string; remaining_bytes?: string };
  error?: { message?: string };
}

const HASH_BYTES = 32;

/** Is shown a snapshot as it passes, and then says whether etcd would find it whole. */
export class SnapshotCheck {
  readonly #hash = createHash("sha256");
  #tail: Buffer = Buffer.alloc(0);
  #size = 0;

  update(chunk: Uint8Array): void {
    const bytes = Buffer.concat([this.#tail, chunk]);
    this.#hash.update(bytes.subarray(0, -HASH_BYTES));
    this.#tail = bytes.subarray(-HASH_BYTES);
    this.#size += chunk.length;
  }

  isWhole(size: number): boolean {
    return this.#size === size && size > HASH_BYTES && this.#hash.digest().equals(this.#tail);
  }
}

/** Reads the gateway's reply, whose first message tells the size. The chunks end in an error unless they are whole. */
export async function readSnapshot(reply: Chunks): Promise<Snapshot> {
  const messages = blobsOf(reply);
  const { blob, remaining } = (await messages.next()).value ?? { blob: Buffer.alloc(0), remaining: 0 };
  const size = blob.length + remaining + HASH_BYTES;
  async function* chunks(): Chunks {
    const check = new SnapshotCheck();
    check.update(blob);
    yield blob;
    for await (const next of messages) {
      check.update(next.blob);
      yield next.blob;
    }
    if (!check.isWhole(size)) throw new Error("it does not match its checksum");
  }
  return { size, chunks: chunks() };
}

async function* blobsOf(reply: Chunks): AsyncGenerator<{ blob: Buffer; remaining: number }, undefined> {
  for await (const line of lines(reply)) {
    const { result, error } = parseJSON<Message>(line) ?? {};
    if (!result) throw new Error(error?.message ?? "the stream was cut");
    yield { blob: Buffer.from(result.blob ?? "", "base64"), remaining: Number(result.remaining_bytes ?? 0) };
  }
}
