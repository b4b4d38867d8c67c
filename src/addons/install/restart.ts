// Pods read their settings when they start, so putting a Secret or ConfigMap back is only half of the fix.
import type { Clock } from "../../base/clock.ts";
import { isMapping } from "../../base/data.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { ignoring } from "../../kubernetes/errors.ts";
import type { Reference } from "./inventory.ts";
import { findPath } from "./references.ts";

const WORKLOADS = ["Deployment", "DaemonSet", "StatefulSet"];

/** Whether it is a workload whose pods mount one of these objects, or take variables from it. */
export function readsAny(object: KubeObject, { namespace }: Reference, others: readonly Reference[]): boolean {
  if (others.length === 0 || object.apiVersion !== "apps/v1" || !WORKLOADS.includes(object.kind)) return false;
  const read = sourcesIn(object.spec);
  return others.some((each) => each.namespace === namespace && read.includes(`${each.kind}/${each.name}`));
}

function sourcesIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(sourcesIn);
  if (!isMapping(value)) return [];
  return Object.entries(value).flatMap(([field, inner]) => {
    const source = /^(secret|configMap)((Key)?Ref)?$/.exec(field)?.[1];
    if (!source || !isMapping(inner)) return sourcesIn(inner);
    return `${source === "secret" ? "Secret" : "ConfigMap"}/${inner.secretName ?? inner.name}`;
  });
}

/** As `kubectl rollout restart` does. */
export async function restartWorkload(kubernetes: Kubernetes, reference: Reference, clock: Clock): Promise<void> {
  const path = await findPath(kubernetes, reference);
  const annotations = { "kubectl.kubernetes.io/restartedAt": new Date(clock.now()).toISOString() };
  if (path) await kubernetes.patch(path, { spec: { template: { metadata: { annotations } } } }).catch(ignoring(404));
}
