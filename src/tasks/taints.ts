// A NoExecute taint would end a whole pool's pods at once, past their disruption budgets. So they are drained first.

import { type Desired, staying } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { MachineState } from "../cluster/machine-state.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Planner } from "../cluster/task.ts";
import { all } from "../engine/delete.ts";
import { evictingTaints, type NodeTaint, syncNode } from "../kubernetes/nodes.ts";
import { isEvictedBy } from "../kubernetes/pods.ts";
import { drainNode, planEvictions, readPodsOn } from "./drain.ts";
import { approveAndRefresh } from "./kubelet-certificates.ts";
import { wantedNode } from "./sync-nodes.ts";

interface Tainting {
  seen: ObservedMachine;
  taints: NodeTaint[];
}

export const taintNodes: Planner = async (desired, observed, read) => {
  const evictions = await Promise.all(
    taintingsOf(desired, observed).map(async ({ seen, taints }) => ({
      seen,
      pods: (await readPodsOn(read, seen.machine.name)).filter((pod) => isEvictedBy(pod, taints)),
      why: `${taints.map(({ key }) => `${key}:NoExecute`).join(", ")} evicts`,
    })),
  );
  const { changes, problems } = planEvictions(read, evictions);
  // A node that has joined since, with the taints of an earlier file, held no pods when the plan was made.
  const isApproved = ({ seen: { machine } }: Tainting): boolean =>
    changes.some(({ name }) => name === machine.name) ||
    !observed.fleet.machines.some(({ name, node }) => name === machine.name && node);

  async function run(cluster: LockedCluster): Promise<void> {
    const due = taintingsOf(desired, cluster.state).filter(isApproved);
    for (const { name, maxUnavailable } of desired.targets) {
      const inPool = due.filter(({ seen }) => seen.machine.pool === name);
      while (inPool.length > 0) await taint(cluster, inPool.splice(0, Math.max(1, maxUnavailable)));
    }
  }
  return [{ changes, problems, run }];
};

function taintingsOf(desired: Desired, state: MachineState): Tainting[] {
  return staying(desired, state).flatMap((seen) => {
    const taints = seen.node ? evictingTaints(seen.node, wantedNode(desired, seen.machine).taints) : [];
    return taints.length > 0 ? [{ seen, taints }] : [];
  });
}

async function taint(cluster: LockedCluster, batch: Tainting[]): Promise<void> {
  await all(batch.map(({ seen, taints }) => drainNode(cluster, seen, (pod) => isEvictedBy(pod, taints))));
  const { machines } = await approveAndRefresh(cluster);
  const drained = machines.filter(({ machine }) => batch.some(({ seen }) => seen.machine.name === machine.name));
  for (const { machine, node } of drained)
    if (node) await syncNode(cluster.kubernetes, node, wantedNode(cluster.desired, machine));
}
