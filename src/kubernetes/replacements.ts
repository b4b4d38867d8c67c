import { SECOND } from "../base/clock.ts";
import { listed } from "../base/listed.ts";
import { poll } from "../base/poll.ts";
import { conditionOf } from "./api.ts";
import type { Kubernetes } from "./connect.ts";
import { controllerOf, isReady, listPods, type Pod, podName } from "./pods.ts";

/**
 * Gives the successors of evicted pods time to become Ready, so that the next drain does not add to the gap.
 * It only sets the pace: a pod with nowhere to go is not waited for, and at the timeout the rollout goes on.
 */
export async function awaitReplacements(
  k: Kubernetes,
  evicted: readonly Pod[],
  { timeout, onWait }: { timeout: number; onWait: (reason: string) => void },
): Promise<void> {
  const controllers = new Set(evicted.filter(isReady).flatMap((pod) => controllerOf(pod) ?? []));
  if (controllers.size === 0) return;
  const namespaces = [...new Set(evicted.flatMap(({ metadata }) => metadata.namespace ?? []))];
  await poll(k, { every: 2 * SECOND, timeout }, async () => {
    const pods = await Promise.all(
      namespaces.map((namespace) => k.shared.read(`starting in ${namespace}`, () => listStarting(k, namespace))),
    );
    const starting = pods.flat().filter((pod) => controllers.has(controllerOf(pod) ?? ""));
    if (starting.length > 0) onWait(`waiting for ${listed(starting.map(podName), 3)} to start`);
    return starting.length === 0;
  });
}

async function listStarting(k: Kubernetes, namespace: string): Promise<Pod[]> {
  return (await listPods(k, { namespace })).filter(isStarting);
}

function isStarting(pod: Pod): boolean {
  return !isReady(pod) && !pod.metadata.deletionTimestamp && conditionOf(pod, "PodScheduled")?.status !== "False";
}
