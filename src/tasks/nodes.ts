// Keeps each Node's labels and taints as its pool says.

import { labelsOf, taintsOf } from "../bootstrap/registration.ts";
import { plainChange } from "../cluster/changes.ts";
import { type Desired, staying } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Planner } from "../cluster/task.ts";
import { all } from "../engine/delete.ts";
import { nodeDrift, syncNode, type WantedNode } from "../kubernetes/nodes.ts";
import { conditionOf, faultOf, hasJoined, type Machine } from "../rollout/fleet.ts";
import { approveAndRefresh } from "./kubelet-certificates.ts";

export const labelNodes: Planner = (desired, observed) => {
  const changes = (observed.fleet.online ? staying(desired, observed) : []).flatMap(({ machine, node }) => {
    const fields = node ? nodeDrift(node, wantedNode(desired, machine)) : [];
    const coming = conditionOf(machine, observed.fleet) === "coming";
    const summary = coming ? `${faultOf(machine)}, and is waited for` : undefined;
    return coming || fields.length > 0
      ? [plainChange("update", "machine", machine.name, "machines", { summary, fields })]
      : [];
  });
  async function run(cluster: LockedCluster): Promise<void> {
    await approveAndRefresh(cluster);
    await syncNodes(cluster);
  }
  return [{ changes, run }];
};

export async function syncNodes({ kubernetes, desired, state }: LockedCluster): Promise<void> {
  const joined = staying(desired, state).filter(({ machine }) => hasJoined(machine));
  await all(joined.map(async ({ machine, node }) => node && syncNode(kubernetes, node, wantedNode(desired, machine))));
}

function wantedNode({ resolved: { spec, pools } }: Desired, machine: Machine): WantedNode {
  const pool = pools.find(({ name }) => name === machine.pool);
  return {
    labels: { ...(pool && labelsOf(spec, pool)), "davit.dev/pool": machine.pool.slice(0, 63).replace(/[.-]+$/, "") },
    taints: pool && taintsOf(spec, pool),
  };
}
