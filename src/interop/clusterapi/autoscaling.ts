// The annotations by which cluster-autoscaler finds a MachineDeployment and its bounds.
import type { Pool } from "../../spec/pools.ts";
import type { Mapping } from "../data.ts";

export const MIN_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
export const MAX_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";

/** `share` gives one zone's part of a count. */
export function boundAnnotations({ autoscaling }: Pool, share: (count: number) => number): Mapping {
  return autoscaling ? { [MIN_SIZE]: String(share(autoscaling.min)), [MAX_SIZE]: String(share(autoscaling.max)) } : {};
}

/** What Cluster API has no place for, for the way back. The pool's own flavor stays the first. */
export function autoscalingSettings({ autoscaling, flavor }: Pool): Mapping {
  const { flavors, capacity } = autoscaling ?? {};
  const all = flavors && [...new Set([...(typeof flavor === "string" ? [flavor] : []), ...flavors])];
  return all || capacity ? { autoscaling: { flavors: all, capacity } } : {};
}
