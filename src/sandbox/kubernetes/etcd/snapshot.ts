// A snapshot has the outline of a real one: whole pages that begin like a bbolt file, and then their SHA-256.
import { createHash } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import type { Snapshot } from "../world.ts";

const PAGE = 4096;
const HASH = 32;
const BBOLT_MAGIC = 0xed0cdaed;
const LENGTH_AT = 32;

const hashOf = (bytes: Buffer): Buffer => createHash("sha256").update(bytes).digest();

export function packSnapshot({ objects, revision, encryptedWith }: Snapshot): { pages: Buffer; hash: Buffer } {
  const content = gzipSync(JSON.stringify({ objects, revision, encryptedWith }), { level: 1 });
  const pages = Buffer.alloc(PAGE + Math.ceil(content.length / PAGE) * PAGE);
  pages.writeUInt32LE(BBOLT_MAGIC, 16);
  pages.writeUInt32LE(content.length, LENGTH_AT);
  content.copy(pages, PAGE);
  return { pages, hash: hashOf(pages) };
}

/** Undefined if it is damaged, or was not taken in a sandbox. */
export function unpackSnapshot(bytes: Buffer): Snapshot | undefined {
  if (!hashOf(bytes.subarray(0, -HASH)).equals(bytes.subarray(-HASH))) return undefined;
  try {
    return JSON.parse(gunzipSync(bytes.subarray(PAGE, PAGE + bytes.readUInt32LE(LENGTH_AT))).toString());
  } catch {
    return undefined;
  }
}
