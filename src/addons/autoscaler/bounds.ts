// The pools' bounds, in a ConfigMap that the provider reads at each look. In an upgrade its settings change only after the
// machines have. If that run fails, the provider must not create again what the run has deleted.

import type { KubeObject } from "../../kubernetes/api.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { ignoring } from "../../kubernetes/errors.ts";
import type { Spec } from "../../spec/cluster.ts";
import { poolsOf } from "../../spec/pools.ts";
import { BOUNDS } from "../catalog/autoscaler-rights.ts";
import { SYSTEM } from "../catalog/objects.ts";

const PATH = `/api/v1/namespaces/${SYSTEM}/configmaps/${BOUNDS}`;

export interface Bounds {
  min: number;
  max: number;
}

export function boundsObject(spec: Spec): KubeObject {
  const pools = poolsOf(spec)
    .filter(({ role }) => role === "workers")
    .map(({ name, replicas, autoscaling }) => [name, { min: replicas, max: autoscaling?.max ?? replicas }]);
  const data = { pools: JSON.stringify(Object.fromEntries(pools)) };
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name: BOUNDS, namespace: SYSTEM }, data };
}

/** Ahead of the rest of the add-on. To the old file this is drift, so applying that puts the old bounds back. */
export async function announceBounds(k: Kubernetes, spec: Spec): Promise<void> {
  await k.patch(PATH, { data: boundsObject(spec).data }).catch(ignoring(404));
}

/** By pool. Undefined if someone has deleted the ConfigMap. */
export async function readBounds(k: Kubernetes): Promise<Map<string, Bounds> | undefined> {
  const pools = (await k.get<{ data?: { pools?: string } }>(PATH))?.data?.pools;
  return pools ? new Map(Object.entries<Bounds>(JSON.parse(pools))) : undefined;
}
