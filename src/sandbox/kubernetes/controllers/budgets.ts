import { all, amend } from "../objects.ts";
import { selects } from "../selectors.ts";
import { type Budget, isReady, type Pod } from "../shapes.ts";
import type { Cluster } from "../world.ts";
import { ownerOf } from "./owners.ts";
import { workloadsOf } from "./workloads.ts";

export const BUDGETS = "poddisruptionbudgets.policy";

interface BudgetStatus {
  expectedPods: number;
  currentHealthy: number;
  desiredHealthy: number;
  disruptionsAllowed: number;
}

export function budgetStatus(cluster: Cluster, { metadata, spec = {} }: Budget): BudgetStatus {
  const { selector, minAvailable = 0, maxUnavailable } = spec;
  const pods = all<Pod>(cluster, "pods").filter(
    (pod) => pod.metadata.namespace === metadata.namespace && selector && selects(selector, pod.metadata.labels),
  );
  // A pod that was evicted and has no successor yet is still expected.
  const owners = workloadsOf(cluster).filter((workload) => pods.some((pod) => ownerOf(pod) === workload.metadata.uid));
  const expectedPods = owners.reduce((sum, owner) => sum + (owner.spec.replicas ?? 1), 0) || pods.length;
  const amount = (value: number | string): number =>
    typeof value === "number" ? value : Math.ceil((Number.parseInt(value, 10) * expectedPods) / 100);
  const desiredHealthy =
    maxUnavailable === undefined ? amount(minAvailable) : Math.max(0, expectedPods - amount(maxUnavailable));
  const currentHealthy = pods.filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp).length;
  return {
    expectedPods,
    currentHealthy,
    desiredHealthy,
    disruptionsAllowed: Math.max(0, currentHealthy - desiredHealthy),
  };
}

export function tendBudgets(cluster: Cluster): void {
  for (const budget of all<Budget>(cluster, BUDGETS)) amend(cluster, budget, { status: budgetStatus(cluster, budget) });
}
