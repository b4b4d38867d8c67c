// The provider needs the lease to create a machine. So a run that waited for a pod which needs one would wait in vain.

import { type Problem, warning } from "../../base/problems.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { hasEnded, type Pod, podName } from "../../kubernetes/pods.ts";
import type { HealthReport } from "../install/health.ts";

/**
 * The pods of these add-ons that have no node, if the autoscaler waits for a machine. It may have asked for that on
 * behalf of any pod: one that fits beside it gets no event of its own.
 */
export async function findStarvedPods(k: Kubernetes, unhealthy: readonly HealthReport[]): Promise<string[]> {
  const events = await k.list<{ involvedObject: { name: string; namespace?: string } }>("/api/v1/events", {
    fieldSelector: "reason=TriggeredScaleUp,involvedObject.kind=Pod",
  });
  const askers = new Set(events.map(({ involvedObject: { name, namespace = "default" } }) => `${namespace}/${name}`));
  const pods = askers.size > 0 ? await listUnscheduled(k) : [];
  if (!pods.some((pod) => askers.has(podName(pod)))) return [];
  const workloads = unhealthy.flatMap(({ faults }) => faults.flatMap(({ object }) => object?.metadata ?? []));
  const isTheirs = ({ metadata: { name, namespace } }: Pod): boolean =>
    workloads.some((each) => each.namespace === namespace && `${name}-`.startsWith(`${each.name}-`));
  return pods.filter(isTheirs).map(podName);
}

export async function listUnscheduled(k: Kubernetes): Promise<Pod[]> {
  return (await k.list<Pod>("/api/v1/pods", { fieldSelector: "spec.nodeName=" })).filter((pod) => !hasEnded(pod));
}

export function leftToAutoscaler({ name, faults }: HealthReport): Problem {
  return warning("addon-awaits-machines", `The add-on ${name} is not healthy yet: ${faults[0]?.text}.`, {
    hint: "The autoscaler adds machines as soon as this run finishes. The next apply checks the add-on again.",
  });
}
