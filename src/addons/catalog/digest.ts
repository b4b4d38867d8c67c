import { createHmac } from "node:crypto";
import { isMapping } from "../../base/data.ts";
import type { Secret } from "../../base/secret.ts";

/**
 * Tells whether data has changed. A digest of a password would let its readers guess at it, so whatever may hold one
 * is digested under a key.
 */
export function digest(data: unknown, key?: Secret): string {
  const hash = createHmac("sha256", `davit add-ons ${key?.reveal() ?? ""}`);
  return hash.update(JSON.stringify(data, withSortedKeys)).digest("hex").slice(0, 32);
}

function withSortedKeys(_: string, value: unknown): unknown {
  if (!isMapping(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
