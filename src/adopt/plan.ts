// The plan of a step that only hands a cluster over, and so resolves no ref and needs no answer from Kubernetes.

import { planHash } from "../cluster/changes.ts";
import { type Context, located } from "../cluster/context.ts";
import { cacheOf } from "../cluster/identity.ts";
import { observeMachines } from "../cluster/machine-state.ts";
import type { Plan } from "../cluster/results.ts";
import type { Task } from "../cluster/task.ts";
import { topologyOf } from "../cluster/topology.ts";
import type { ClusterRecord } from "../store/record.ts";

type Listed = Pick<Task, "changes" | "problems">;

export async function plainPlan(context: Context, record: ClusterRecord | undefined, tasks: Listed[]): Promise<Plan> {
  const { name } = context;
  const id = record?.id ?? "";
  const state = await observeMachines(cacheOf(context, id, record ? [record.cluster.spec] : []), { name, pools: [] });
  const network = { cidrs: state.cloud.subnets.map(({ cidr }) => cidr) };
  const changes = tasks.flatMap((task) => task.changes);
  const problems = located(
    tasks.flatMap((task) => task.problems ?? []),
    undefined,
  );
  return {
    name,
    changes,
    problems,
    quota: [],
    hash: planHash(id, changes),
    ...topologyOf({ id, name, record, network }, state),
  };
}

/** Problems with no row of their own. */
export function remarks(problems: Listed["problems"]): Task<unknown> {
  return { changes: [], problems, run: async () => {} };
}
