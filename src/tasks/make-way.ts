// An add-on may need an earlier one's webhook, whose pod needs a machine, for which the provider needs the lease.

import { findStarvedPods, listUnscheduled } from "../addons/autoscaler/starved.ts";
import { checkInstalled, findUnhealthyAddons } from "../addons/install/diagnosis.ts";
import { SECOND } from "../base/clock.ts";
import { listed } from "../base/listed.ts";
import { poll } from "../base/poll.ts";
import { DavitError } from "../base/problems.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { TaskResult } from "../cluster/task.ts";
import { podName } from "../kubernetes/pods.ts";
import { hasAutoscaling } from "../spec/pools.ts";
import { milliseconds } from "../spec/units.ts";

class Starved extends Error {
  readonly pods: string[];

  constructor(pods: string[]) {
    super("An add-on needs a machine");
    this.pods = pods;
  }
}

/** `work` calls `onBlocked` while it waits for an add-on. If the provider gets a turn, the machines have changed after it. */
export async function makingWay(
  cluster: LockedCluster,
  work: (onBlocked: () => Promise<void>) => Promise<TaskResult>,
): Promise<TaskResult> {
  const { kubernetes, desired, lease } = cluster;
  async function onBlocked(): Promise<void> {
    if (!hasAutoscaling(desired.resolved.spec)) return;
    const pods = await findStarvedPods(kubernetes, await checkInstalled(kubernetes));
    if (pods.length > 0) throw new Starved(pods);
  }
  try {
    return await work(onBlocked);
  } catch (thrown) {
    if (!(thrown instanceof Starved)) throw thrown;
    const hasNode = await lease.lend(() => awaitNode(cluster, thrown.pods));
    const problems = hasNode ? [] : await findUnhealthyAddons(kubernetes);
    if (problems.length > 0) throw new DavitError(problems);
    return "plan-again";
  }
}

/** Until one of the pods has a node. Another may need what the rest of the run brings. */
function awaitNode({ context, kubernetes, desired }: LockedCluster, pods: string[]): Promise<true | undefined> {
  const timeout = milliseconds(desired.resolved.spec.health.joinTimeout);
  return context.timeline.span({ title: "await the autoscaler" }, (onWait) =>
    poll(context, { every: 3 * SECOND, timeout }, async () => {
      const unscheduled = new Set((await listUnscheduled(kubernetes)).map(podName));
      onWait(`a machine for ${listed(pods, 3)}`);
      return pods.some((name) => !unscheduled.has(name));
    }),
  );
}
