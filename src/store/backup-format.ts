// A backup is a tar archive in gzip in age, so that `age -d -i KEY BACKUP | tar xz` opens it without Davit. The
// snapshot only ever passes through: it is neither held in memory nor written to a disk.

import { createHash } from "node:crypto";
import { pipeline, Readable } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";
import { z } from "zod";
import { DavitError, failure } from "../base/problems.ts";
import { type ChunkSource, type Chunks, readAtMost, watched } from "../base/stream.ts";
import { type Snapshot, SnapshotCheck } from "../kubernetes/snapshot.ts";
import type { AgeIdentity } from "./age.ts";
import { decryptChunks, encryptChunks, type Undecryptable } from "./age-stream.ts";
import type { ClusterRecord } from "./record.ts";
import { decodeRecord, encodeRecord, parseStored } from "./record-format.ts";
import { pack, type TarFile, unpack } from "./tar.ts";

const FORMAT = "davit-backup";
const VERSION = 1;
const [RECORD, SNAPSHOT, MANIFEST] = ["record.json", "snapshot.db", "manifest.json"];
const MAX_JSON_BYTES = 2 ** 26;

const manifestSchema = z.object({
  format: z.literal(FORMAT),
  version: z.int().min(1),
  takenAt: z.iso.datetime(),
  kubernetesVersion: z.string(),
  snapshotSHA256: z.string(),
});

interface Contents {
  record: ClusterRecord;
  /** In milliseconds. */
  takenAt: number;
  kubernetesVersion: string;
}

/** One that has been read to its end, and is as it was written. */
export interface Backup extends Contents {
  snapshot: {
    size: number;
    sha256: string;
    /** It ends in its own checksum, without which etcd refuses it. */
    isWhole: boolean;
    read: ChunkSource;
  };
}

export function sealBackup(backup: Contents & { snapshot: Snapshot }, recipients: readonly string[]): Chunks {
  const { record, snapshot, takenAt, kubernetesVersion } = backup;
  function* files(): Generator<TarFile> {
    const hash = createHash("sha256");
    yield small(RECORD, encodeRecord(record));
    yield { name: SNAPSHOT, size: snapshot.size, chunks: watched(snapshot.chunks, (chunk) => hash.update(chunk)) };
    const manifest: z.input<typeof manifestSchema> = {
      format: FORMAT,
      version: VERSION,
      takenAt: new Date(takenAt).toISOString(),
      kubernetesVersion,
      snapshotSHA256: hash.digest("hex"),
    };
    yield small(MANIFEST, Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`));
  }
  async function* compressed(): Chunks {
    yield* through(pack(files(), takenAt), createGzip({ chunkSize: 2 ** 16 }));
  }
  return encryptChunks(compressed(), recipients);
}

/** Reads it once to check it, and again whenever the snapshot is read. */
export async function openBackup(sealed: ChunkSource, identities: readonly AgeIdentity[]): Promise<Backup> {
  const texts = new Map<string, Buffer>();
  let snapshot: Omit<Backup["snapshot"], "read"> | undefined;
  await orDamaged(async () => {
    for await (const file of filesOf(sealed, identities)) {
      if (file.name === SNAPSHOT) snapshot = await measure(file);
      if ([RECORD, MANIFEST].includes(file.name))
        texts.set(file.name, await readAtMost(file.chunks, MAX_JSON_BYTES, damaged));
    }
  });
  const manifest = manifestSchema.safeParse(parseStored(texts.get(MANIFEST), FORMAT, VERSION, "The backup")).data;
  const record = texts.get(RECORD);
  if (!manifest || !record || snapshot?.sha256 !== manifest.snapshotSHA256) throw damaged();
  async function* read(): Chunks {
    for await (const { name, chunks } of filesOf(sealed, identities)) if (name === SNAPSHOT) yield* chunks;
  }
  return {
    record: decodeRecord(record, "The record in the backup"),
    snapshot: { ...snapshot, read },
    takenAt: Date.parse(manifest.takenAt),
    kubernetesVersion: manifest.kubernetesVersion,
  };
}

function filesOf(sealed: ChunkSource, identities: readonly AgeIdentity[]): AsyncIterable<TarFile> {
  return unpack(through(decryptChunks(sealed(), identities, refusal), createGunzip({ chunkSize: 2 ** 16 })));
}

async function measure({ size, chunks }: TarFile): Promise<Omit<Backup["snapshot"], "read">> {
  const [hash, check] = [createHash("sha256"), new SnapshotCheck()];
  for await (const chunk of chunks) {
    hash.update(chunk);
    check.update(chunk);
  }
  return { size, sha256: hash.digest("hex"), isWhole: check.isWhole(size) };
}

/** A failure at either end reaches whoever reads the result. */
function through(chunks: Chunks, zlib: NodeJS.ReadWriteStream & Chunks): Chunks {
  return pipeline(Readable.from(chunks, { objectMode: false }), zlib, () => {});
}

function small(name: string, data: Uint8Array): TarFile {
  return { name, size: data.length, chunks: Readable.from([data]) };
}

/** Whatever gzip and tar complain of is damage. */
async function orDamaged(read: () => Promise<void>): Promise<void> {
  await read().catch((thrown) => {
    throw thrown instanceof DavitError ? thrown : damaged(thrown);
  });
}

function refusal(why: Undecryptable): DavitError {
  if (why === "damaged") return damaged();
  const hint = "Give the private key of one of spec.backup.recipients, or the backup key that the store held.";
  return failure("backup-key-mismatch", "The backup is encrypted to a key that was not given.", { hint });
}

function damaged(cause?: unknown): DavitError {
  return failure("backup-damaged", "The file is not a backup of Davit's, or is damaged.", {
    hint: "Check that it was copied whole and as binary data, or use an earlier backup.",
    cause,
  });
}
