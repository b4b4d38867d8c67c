// The labels and taints that each Node is to have, and writing them.

import { labelsOf, taintsOf } from "../bootstrap/registration.ts";
import { type Desired, staying } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import { controlPlaneServes } from "../cluster/traffic.ts";
import { inTurns } from "../engine/turns.ts";
import { syncNode, type WantedNode, withoutEvictions } from "../kubernetes/nodes.ts";
import { hasJoined, type Machine } from "../rollout/fleet.ts";
import { POOL_LABEL } from "../spec/pools.ts";

/** It evicts nothing. A control plane that runs the workloads goes on doing so until the rollout has ended. */
export async function syncNodes(cluster: LockedCluster, { rolledOut = false } = {}): Promise<void> {
  const { kubernetes, desired, observed, state } = cluster;
  const wantedOf = !rolledOut && controlPlaneServes(observed) ? wantedWithoutWorkers : wantedNode;
  const joined = staying(desired, state).filter(({ machine }) => hasJoined(machine));
  await inTurns(
    joined,
    async ({ machine, node }) => node && syncNode(kubernetes, node, withoutEvictions(node, wantedOf(desired, machine))),
  );
}

export function wantedNode(
  { resolved }: Pick<Desired, "resolved">,
  machine: Pick<Machine, "pool">,
  spec = resolved.spec,
): WantedNode {
  const pool = resolved.pools.find(({ name }) => name === machine.pool);
  return {
    labels: { ...(pool && labelsOf(spec, pool)), [POOL_LABEL]: machine.pool.slice(0, 63).replace(/[.-]+$/, "") },
    taints: pool && taintsOf(spec, pool),
  };
}

/** A new control-plane machine has registered with the taint that it is to have in the end. */
function wantedWithoutWorkers(desired: Desired, machine: Machine): WantedNode {
  const wanted = wantedNode(desired, machine, { ...desired.resolved.spec, workers: [] });
  return { ...wanted, withoutTaints: wantedNode(desired, machine).taints };
}
