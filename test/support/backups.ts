import { createHash } from "node:crypto";
import { chunksOf, readAll } from "../../src/base/stream.ts";
import { openBackup, sealBackup } from "../../src/store/backup-format.ts";

/** A backup whose snapshot is a Buffer, sealed. */
export function sealWhole({ snapshot, ...rest }, recipients) {
  return readAll(sealBackup({ ...rest, snapshot: { size: snapshot.length, chunks: chunksOf(snapshot) } }, recipients));
}

export async function openWhole(data, identities) {
  const backup = await openBackup(() => chunksOf(data), identities);
  return { ...backup, snapshot: await readAll(backup.snapshot.read()) };
}

/** A snapshot as `sendSnapshot` takes it. */
export function deliverable(data) {
  return { size: data.length, sha256: createHash("sha256").update(data).digest("hex"), read: () => chunksOf(data) };
}

/** It passes its checksum, and etcd cannot open it. */
export function junkSnapshot() {
  const junk = Buffer.alloc(8192, 7);
  return Buffer.concat([junk, createHash("sha256").update(junk).digest()]);
}
