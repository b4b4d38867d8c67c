// The provider needs the lease to create a machine. So a run that waited for a pod which needs one would wait in vain.

import { type Problem, warning } from "../../base/problems.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import type { Pod } from "../../kubernetes/pods.ts";
import { path } from "../../openstack/service.ts";
import type { HealthReport } from "../install/health.ts";

/** Whether the autoscaler has asked for a machine for a pod of these add-ons, and that pod still has none. */
export async function needMachines(k: Kubernetes, unhealthy: readonly HealthReport[]): Promise<boolean> {
  const events = await k.list<{ involvedObject: { name: string; namespace?: string } }>("/api/v1/events", {
    fieldSelector: "reason=TriggeredScaleUp,involvedObject.kind=Pod",
  });
  const workloads = unhealthy.flatMap(({ faults }) => faults.flatMap(({ object }) => object?.metadata ?? []));
  for (const { involvedObject } of events) {
    const { name, namespace = "default" } = involvedObject;
    if (!workloads.some((each) => each.namespace === namespace && `${name}-`.startsWith(`${each.name}-`))) continue;
    const pod = await k.get<Pod>(path`/api/v1/namespaces/${namespace}/pods/${name}`);
    if (pod && !pod.spec.nodeName) return true;
  }
  return false;
}

export function leftToAutoscaler({ name, faults }: HealthReport): Problem {
  return warning("addon-awaits-machines", `The add-on ${name} is not healthy yet: ${faults[0]?.text}.`, {
    hint: "The autoscaler adds machines as soon as this run finishes. The next apply checks the add-on again.",
  });
}
