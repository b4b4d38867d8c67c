import type { Secret } from "../base/secret.ts";
import type { ClusterKeys, ClusterRecord } from "./record-schema.ts";

export type * from "./record-schema.ts";

/** With the id, this is who the cluster is, however often its keys change. */
export function foundingCAOf({ foundingCA, ca }: ClusterKeys): string {
  return foundingCA ?? ca.public;
}

/** Keys the hashes of secrets that others can read. It is the same in every record and backup of a cluster. */
export function hashKeyOf({ hashKey, keys }: Pick<ClusterRecord, "hashKey" | "keys">): Secret {
  return hashKey ?? keys.tokenSeed;
}
