import type { Pod } from "../shapes.ts";

const OWNER_KINDS = ["ReplicaSet", "StatefulSet", "DaemonSet"];

/** The uid of the workload that made the pod. */
export const ownerOf = (pod: Pod): string | undefined =>
  pod.metadata.ownerReferences?.find(({ kind }) => OWNER_KINDS.includes(kind))?.uid;
