// What the store keeps of a cluster that is gone, for as long as backups or volumes of it are left.

import { z } from "zod";
import { Secret } from "../base/secret.ts";
import { sha256 } from "../base/sha256.ts";
import { type ClusterRecord, foundingCAOf } from "./record.ts";
import { damaged, parseStored } from "./record-format.ts";
import type { Store } from "./store.ts";

const TOMBSTONE = "tombstone.json";
const FORMAT = "davit-tombstone";
const VERSION = 1;

const schema = z.object({
  id: z.string(),
  name: z.string(),
  projectID: z.string(),
  region: z.string(),
  /** As its file named them. */
  login: z.object({ cloud: z.string().optional(), region: z.string().optional() }).optional(),
  /** A cluster that is restored elsewhere gets a new id, and keeps this. */
  lineage: z.string().optional(),
  /** The only key that outlives the record. */
  backupIdentity: z
    .string()
    .transform((value) => new Secret(value))
    .optional(),
  /** Tells a backup from before its keys were rotated. */
  epoch: z.int().optional(),
  keptVolumes: z.boolean().optional(),
});

export type Tombstone = z.output<typeof schema>;

export function tombstoneOf({
  id,
  name,
  keys,
  cluster: { spec },
  pinned: { projectID, region },
}: ClusterRecord): Tombstone {
  const lineage = sha256(foundingCAOf(keys)).slice(0, 16);
  const login = { cloud: spec.cloud, region: spec.region };
  return { id, name, projectID, region, login, lineage, epoch: keys.epoch, backupIdentity: keys.backupIdentity };
}

export async function readTombstone(store: Store, id: string): Promise<Tombstone | undefined> {
  const data = await store.read(id, TOMBSTONE);
  if (!data) return undefined;
  const what = `${id}/${TOMBSTONE} in ${store.location}`;
  const tombstone = schema.safeParse(parseStored(data, FORMAT, VERSION, what)).data;
  if (tombstone?.id !== id) throw damaged(what);
  return tombstone;
}

/** Keeps of it only what is still needed, which may be nothing. */
export async function settleTombstone(store: Store, tombstone: Tombstone): Promise<void> {
  const { id, keptVolumes } = tombstone;
  const entries = await store.entries(id);
  // Also a backup that someone has renamed.
  const hasBackups = entries.some((entry) => entry.endsWith(".age"));
  if (!hasBackups && !keptVolumes) return entries.includes(TOMBSTONE) ? removeTombstone(store, id) : undefined;
  const backupIdentity = hasBackups ? tombstone.backupIdentity?.reveal() : undefined;
  const file = { format: FORMAT, version: VERSION, ...tombstone, backupIdentity };
  await store.write(id, TOMBSTONE, Buffer.from(`${JSON.stringify(file, null, 2)}\n`));
}

export function removeTombstone(store: Store, id: string): Promise<void> {
  return store.remove(id, TOMBSTONE);
}
