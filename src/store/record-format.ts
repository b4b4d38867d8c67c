// A record on disk. A change that older releases would misread needs a new VERSION, and a new fixture.

import { z } from "zod";
import { parseJSON } from "../base/data.ts";
import { type DavitError, failure } from "../base/problems.ts";
import { revealedJSON } from "../base/secret.ts";
import { sha256 } from "../base/sha256.ts";
import { type ClusterRecord, recordSchema } from "./record-schema.ts";

const FORMAT = "davit-record";
/** Format 2 added only optional fields, so the one schema reads both. */
const VERSION = 2;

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
