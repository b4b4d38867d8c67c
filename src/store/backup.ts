// A backup is a tar archive in gzip in age, so that `age -d -i KEY BACKUP | tar xz` opens it without Davit.
import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { z } from "zod";
import { type DavitError, failure } from "../base/problems.ts";
import { type AgeIdentity, decrypt, encrypt } from "./age.ts";
import type { ClusterRecord } from "./record.ts";
import { decodeRecord, encodeRecord, parseJSON, tooNew } from "./record-format.ts";
import type { Store } from "./store.ts";
import { pack, unpack } from "./tar.ts";

export { recipientOf } from "./age.ts";

const FORMAT = "davit-backup";
const VERSION = 1;
const MAX_BYTES = 2 ** 32 - 1;
const ENTRY = /^backup-(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d\.\d{3})Z\.age$/;

const header = z.object({ format: z.literal(FORMAT), version: z.int().min(1) });
const manifestSchema = header.extend({
  takenAt: z.iso.datetime(),
  kubernetesVersion: z.string(),
  snapshotSHA256: z.string(),
});

export interface Backup {
  record: ClusterRecord;
  /** Of etcd. */
  snapshot: Uint8Array;
  /** In milliseconds. */
  takenAt: number;
  kubernetesVersion: string;
}

export async function sealBackup(backup: Backup, recipients: readonly string[]): Promise<Uint8Array> {
  const { record, snapshot, takenAt, kubernetesVersion } = backup;
  const manifest: z.input<typeof manifestSchema> = {
    format: FORMAT,
    version: VERSION,
    takenAt: new Date(takenAt).toISOString(),
    kubernetesVersion,
    snapshotSHA256: sha256(snapshot),
  };
  const files = {
    "manifest.json": Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`),
    "record.json": encodeRecord(record),
    "snapshot.db": snapshot,
  };
  return encrypt(await promisify(gzip)(pack(files, takenAt)), recipients);
}

/** An identity is an age private key, or the text of a file of them. */
export async function openBackup(data: Uint8Array, identities: readonly AgeIdentity[]): Promise<Backup> {
  const compressed = await decrypt(data, identities);
  if (compressed === "damaged") throw damaged();
  if (compressed === "wrong-key") {
    const hint = "Give the private key of one of spec.backup.recipients, or the backup key that the store held.";
    throw failure("backup-key-mismatch", "The backup is encrypted to a key that was not given.", { hint });
  }
  const archive = await promisify(gunzip)(compressed, { maxOutputLength: MAX_BYTES }).catch(() => Buffer.alloc(0));
  const files = unpack(archive);
  const json = parseJSON(files.get("manifest.json") ?? Buffer.alloc(0));
  if ((header.safeParse(json).data?.version ?? 0) > VERSION) throw tooNew("The backup");

  const manifest = manifestSchema.safeParse(json).data;
  const record = files.get("record.json");
  const snapshot = files.get("snapshot.db");
  if (!manifest || !record || !snapshot || sha256(snapshot) !== manifest.snapshotSHA256) throw damaged();
  return {
    record: decodeRecord(record, "The record in the backup"),
    snapshot,
    takenAt: Date.parse(manifest.takenAt),
    kubernetesVersion: manifest.kubernetesVersion,
  };
}

/** Stores a sealed backup, then removes the oldest ones past `keep`. Returns its entry. */
export async function saveBackup(
  store: Store,
  id: string,
  data: Uint8Array,
  takenAt: number,
  keep: number,
): Promise<string> {
  const saved = `backup-${new Date(takenAt).toISOString().replace(/[-:]/g, "")}.age`;
  await store.write(id, saved, data);
  // The new one stays even if a wrong clock makes it look the oldest.
  const others = (await listBackups(store, id)).filter(({ entry }) => entry !== saved);
  for (const { entry } of others.slice(0, Math.max(0, others.length + 1 - keep))) await store.remove(id, entry);
  return saved;
}

/** Oldest first. */
export async function listBackups(store: Store, id: string): Promise<{ entry: string; takenAt: number }[]> {
  return (await store.entries(id))
    .filter((entry) => ENTRY.test(entry))
    .map((entry) => ({ entry, takenAt: Date.parse(entry.replace(ENTRY, "$1-$2-$3T$4:$5:$6Z")) }))
    .sort((a, b) => a.takenAt - b.takenAt);
}

function sha256(data: Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

function damaged(): DavitError {
  return failure("backup-damaged", "The file is not a backup of Davit's, or is damaged.", {
    hint: "Check that it was copied whole and as binary data, or use an earlier backup.",
  });
}
