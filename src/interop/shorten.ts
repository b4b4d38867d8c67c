import { isDeepStrictEqual } from "node:util";
import { type Cluster, clusterSchema } from "../spec/cluster.ts";
import { isPlainMapping, type Mapping } from "./data.ts";

/** A cluster without whatever the schema would fill in again. The schema itself is asked, so no default is repeated here. */
export function shorten(cluster: Cluster): Mapping {
  const { spec, ...head } = JSON.parse(JSON.stringify(cluster)) as { spec: Mapping };
  const plain = (value: unknown): unknown => JSON.parse(JSON.stringify(value ?? null));
  const short: Mapping = {};

  for (const [key, value] of Object.entries(spec)) {
    const schema = clusterSchema.shape.spec.shape[key as keyof Cluster["spec"]];
    // Each item of a list is tried by itself, so that many pools do not cost their square.
    const parts = Array.isArray(value) ? value.map((item) => [item]) : [value];
    for (const part of parts) {
      const whole = plain(part);
      prune(part, () => isDeepStrictEqual(plain(schema.safeParse(part).data), whole));
    }
    if (!isDeepStrictEqual(plain(schema.safeParse(undefined).data), plain(schema.safeParse(value).data))) {
      short[key] = value;
    }
  }
  return { ...head, spec: short };
}

/** Deletes every key without which `isSame` still holds. */
function prune(value: unknown, isSame: () => boolean): void {
  if (Array.isArray(value)) for (const item of value) prune(item, isSame);
  if (!isPlainMapping(value)) return;
  for (const [key, item] of Object.entries(value)) {
    value[key] = undefined;
    if (isSame()) {
      delete value[key];
      continue;
    }
    value[key] = item;
    prune(item, isSame);
  }
}
