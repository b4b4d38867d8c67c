// Keeps each Node's labels and taints as its pool says.

import { plainChange } from "../cluster/changes.ts";
import { staying } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import { newcomersOf } from "../cluster/sizes.ts";
import type { Planner } from "../cluster/task.ts";
import { nodeDrift } from "../kubernetes/nodes.ts";
import { faultOf, healthOf } from "../rollout/fleet.ts";
import { approveAndRefresh } from "./kubelet-certificates.ts";
import { syncNodes, wantedNode } from "./sync-nodes.ts";

export const updateNodes: Planner = (desired, observed) => {
  const newcomers = newcomersOf(desired.resolved.spec, desired.intents, observed);
  const changes = (observed.fleet.online ? staying(desired, observed) : []).flatMap(({ machine, node }) => {
    if (newcomers.has(machine.name)) return [];
    const fields = node ? nodeDrift(node, wantedNode(desired, machine)) : [];
    const coming = healthOf(machine, observed.fleet) === "coming";
    const summary = coming ? `${faultOf(machine)}; Davit waits for it` : undefined;
    return coming || fields.length > 0
      ? [plainChange("update", "machine", machine.name, "machines", { summary, fields })]
      : [];
  });
  async function run(cluster: LockedCluster): Promise<void> {
    await approveAndRefresh(cluster);
    await syncNodes(cluster, { rolledOut: true });
  }
  return [{ changes, run }];
};
