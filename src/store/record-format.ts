// A record on disk. A change that older releases would misread needs a new VERSION, and a new fixture.

import { z } from "zod";
import { parseJSON } from "../base/data.ts";
import { type DavitError, failure } from "../base/problems.ts";
import { revealedJSON, Secret } from "../base/secret.ts";
import { sha256 } from "../base/sha256.ts";
import { clusterSchema } from "../spec/cluster.ts";
import { KEY_NAMES } from "../spec/key-names.ts";
import type { ClusterRecord } from "./record.ts";

const FORMAT = "davit-record";
/** Format 2 added only optional fields, so the one schema reads both. */
const VERSION = 2;

const secret = z.string().transform((value) => new Secret(value));
const credential = z.looseObject({
  id: z.string(),
  name: z.string(),
  secret,
  userID: z.string(),
  userName: z.string(),
});
const keyPair = z.strictObject({ public: z.string(), private: secret });

const historyEntry = z.looseObject({
  number: z.int(),
  at: z.string(),
  by: z.string(),
  command: z.string(),
  plan: z.string(),
});

const names = z.array(z.string());
const hashedValue = z.strictObject({ field: z.string(), hash: z.string(), value: secret.optional(), servers: names });
const cloudEntries = z.strictObject({
  securityGroups: z.record(z.string(), z.string()),
  allowedAddressPairs: names,
  metadata: names,
});

const machineKeys = z.strictObject({
  ca: keyPair,
  etcdCA: keyPair,
  frontProxyCA: keyPair,
  serviceAccount: keyPair,
  encryptionKey: secret,
  encryptionKeyName: z.string().optional(),
  ssh: keyPair,
});

const rotation = z.strictObject({
  names: z.array(z.enum(KEY_NAMES)),
  stage: z.enum(["trust", "sign", "serve", "drop"]),
  startedAt: z.string(),
  trustedAt: z.string().optional(),
  other: machineKeys.partial(),
  credentials: z.array(z.string()),
  generation: z.int().optional(),
});

const adoption = z.strictObject({
  namespace: z.string(),
  stage: z.enum(["undoing", "finishing"]).optional(),
  resources: z.array(
    z.strictObject({ kind: z.string(), id: z.string(), name: z.string(), fields: z.record(z.string(), z.unknown()) }),
  ),
  kubeadmConfig: secret.optional(),
});

// Strict, because a field that a later release added would be lost on the next write.
const recordSchema = z.strictObject({
  id: z.string(),
  name: z.string(),
  keys: machineKeys.extend({
    tokenSeed: secret,
    bastionHost: keyPair,
    backupIdentity: secret,
    foundingCA: z.string().optional(),
    epoch: z.int().optional(),
    rotation: rotation.optional(),
    rotatedAt: z.partialRecord(z.enum(KEY_NAMES), z.string()).optional(),
    restoredEncryptionKeys: z.array(z.strictObject({ name: z.string(), secret })).optional(),
  }),
  rotationGeneration: z.int().optional(),
  oldKeysRestoredAt: z.string().optional(),
  staleSnapshot: z.strictObject({ machine: z.string(), keys: z.array(z.enum(KEY_NAMES)) }).optional(),
  keysUnexposed: z.literal(true).optional(),
  deliveredTo: z.string().optional(),
  bastion: z.strictObject({ label: z.string(), hostKey: z.string() }).optional(),
  cluster: clusterSchema,
  directory: z.string().optional(),
  contents: z.record(z.string(), secret).optional(),
  hashKey: secret.optional(),
  hashed: z.array(hashedValue).optional(),
  literalTexts: names.optional(),
  added: z.record(z.string(), cloudEntries).optional(),
  generation: z.strictObject({ count: z.int(), stamp: z.string() }).optional(),
  history: z.array(historyEntry).optional(),
  adopted: z.record(z.string(), z.string()).optional(),
  adoption: adoption.optional(),
  pinned: z.looseObject({ authURL: z.string(), projectID: z.string(), region: z.string() }),
  retired: z.record(z.string(), z.number()),
  credentials: z.array(credential),
  autoscalerCredentials: z.array(credential).optional(),
  leftCredentials: z.array(credential).optional(),
}) satisfies z.ZodType<ClusterRecord>;

const envelope = z.object({
  format: z.literal(FORMAT),
  version: z.int().min(1),
  sha256: z.string(),
  record: z.looseObject({}),
});

export function encodeRecord(record: ClusterRecord): Uint8Array {
  // Passing it through the schema orders its keys, and keeps what cannot be read back from replacing what can.
  const plain = revealed(recordSchema.parse(revealed(record)));
  const file = { format: FORMAT, version: VERSION, name: record.name, sha256: checksum(plain), record: plain };
  return Buffer.from(`${JSON.stringify(file, null, 2)}\n`);
}

/** `what` names the record in messages. */
export function decodeRecord(data: Uint8Array, what: string): ClusterRecord {
  const file = envelope.safeParse(parseStored(data, FORMAT, VERSION, what)).data;
  if (!file || file.sha256 !== checksum(file.record)) throw damaged(what);
  // It is as it was written, so whatever is not understood comes from a later release.
  const record = recordSchema.safeParse(file.record).data;
  if (!record) throw tooNew(what);
  return record;
}

/** Whether the data mentions a cluster of this name where a record does, however broken the rest is. */
export function mayBeRecordOf(data: Uint8Array, name: string): boolean {
  return /"name":\s*"([^"]*)"/.exec(Buffer.from(data).toString())?.[1] === name;
}

export function damaged(what: string): DavitError {
  return failure("store-damaged", `${what} is damaged, and is left as it is.`, {
    hint: "Replace it with an intact copy, or extract record.json from a backup: `age -d -i KEY BACKUP | tar xz`.",
  });
}

export function tooNew(what: string): DavitError {
  return failure("store-too-new", `${what} was written by a newer release of Davit, and is left as it is.`, {
    hint: "Upgrade Davit.",
  });
}

/** The JSON of a stored file. One of this format that a later release wrote is refused. */
export function parseStored(data: Uint8Array | undefined, format: string, newest: number, what: string): unknown {
  const json = parseJSON<{ format?: unknown; version?: unknown }>(data);
  if (json?.format === format && Number.isInteger(json.version) && Number(json.version) > newest) throw tooNew(what);
  return json;
}

const checksum = (value: unknown): string => sha256(JSON.stringify(value));

const revealed = (record: ClusterRecord): unknown => JSON.parse(revealedJSON(record));
