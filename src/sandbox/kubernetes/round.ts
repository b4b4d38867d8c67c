import { DEFINITIONS, type Definition } from "./api/kinds.ts";
import { tendBudgets } from "./controllers/budgets.ts";
import { tendBalancers, tendClaims } from "./controllers/cloud.ts";
import { collectGarbage } from "./controllers/garbage.ts";
import { tendNodes } from "./controllers/nodes.ts";
import { tendPods } from "./controllers/pods.ts";
import { schedule } from "./controllers/scheduler.ts";
import { tendWorkloads } from "./controllers/workloads.ts";
import { hasQuorum } from "./etcd/members.ts";
import { watchKeys } from "./machines/keyring.ts";
import { expiryOf } from "./machines/tokens.ts";
import { all, amend, drop } from "./objects.ts";
import type { Data } from "./shapes.ts";
import { type Cluster, type Scene, stir, wakeAt } from "./world.ts";

/** Runs the controllers' next round. One that changed something is followed by another. */
export function runRound(scene: Scene, cluster: Cluster): void {
  const { world } = scene;
  cluster.time = Math.max(cluster.time, cluster.wake ?? 0);
  cluster.wake = null;
  if (!hasQuorum(world, cluster)) return;
  const { revision } = cluster;
  tendPods(world, cluster);
  tendNodes(scene, cluster);
  tendWorkloads(cluster);
  schedule(cluster);
  tendBudgets(cluster);
  tendBalancers(world, cluster);
  tendClaims(cluster);
  establishDefinitions(cluster);
  finishJobs(cluster);
  expireTokens(cluster);
  collectGarbage(cluster);
  watchKeys(world, cluster);
  if (cluster.revision !== revision) stir(world, cluster, cluster.time);
}

const holding = (...types: string[]): object[] => types.map((type) => ({ type, status: "True" }));

function establishDefinitions(cluster: Cluster): void {
  for (const definition of all<Definition>(cluster, DEFINITIONS)) {
    amend(cluster, definition, {
      status: { acceptedNames: definition.spec.names, conditions: holding("NamesAccepted", "Established") },
    });
  }
}

function finishJobs(cluster: Cluster): void {
  for (const job of all(cluster, "jobs.batch"))
    amend(cluster, job, { status: { succeeded: 1, conditions: holding("Complete") } });
}

function expireTokens(cluster: Cluster): void {
  for (const secret of all<Data>(cluster, "secrets")) {
    const expiry = expiryOf(secret);
    if (expiry <= cluster.time) drop(cluster, "secrets", secret.metadata);
    else if (Number.isFinite(expiry)) wakeAt(cluster, expiry);
  }
}
