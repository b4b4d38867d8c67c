// A NoExecute taint would end a whole pool's pods at once, past their disruption budgets. So they are drained first.

import { type Desired, staying } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { MachineState } from "../cluster/machine-state.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Planner } from "../cluster/task.ts";
import { all } from "../engine/delete.ts";
import { inTurns } from "../engine/turns.ts";
import { evictingTaints, type NodeObject, type NodeTaint, nodePath, syncNode, toNode } from "../kubernetes/nodes.ts";
import { isEvictedBy } from "../kubernetes/pods.ts";
import { drainNode, planEvictions, readPodsOn } from "./drain.ts";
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
  const planned = new Set(changes.map(({ name }) => name));
  const hadJoined = new Set(observed.fleet.machines.flatMap(({ name, node }) => (node ? [name] : [])));
  const isApproved = ({ seen: { machine } }: Tainting): boolean =>
    planned.has(machine.name) || !hadJoined.has(machine.name);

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
  const { kubernetes, desired } = cluster;
  await inTurns(batch, async ({ seen: { machine } }) => {
    const cordoned = await kubernetes.get<NodeObject>(nodePath(machine.name));
    if (cordoned) await syncNode(kubernetes, toNode(cordoned), wantedNode(desired, machine));
  });
}
