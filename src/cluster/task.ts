// The contract between the features in src/tasks and the runner.

import type { Problem } from "../base/problems.ts";
import type { Context } from "./context.ts";
import type { Desired } from "./desired.ts";
import type { Lease } from "./lease.ts";
import type { LockedCluster } from "./locked.ts";
import type { Observed } from "./observe.ts";
import type { Change } from "./results.ts";

/** What every task may count on while it runs. */
export interface Locked {
  context: Context;
  lease: Lease;
}

/** For a task that writes nothing that the lease guards. */
export type Unlocked = Pick<Locked, "context">;

/** `plan-again` ends this plan, because the rest can be planned only now. */
export type TaskResult = Problem[] | "plan-again";

/** A piece of a plan: the rows that it shows, and the code that does them. */
export interface Task<Cluster = LockedCluster> {
  /** A plan is these, joined. A task with none waits or tidies, and runs only if another task has some. */
  changes: Change[];
  /** Those of `changes` that need no new approval if they turn up only when the plan is made again. */
  implied?: Change[];
  /** Those of `changes` that only announce rows of a later plan, which take their place in the outcome. */
  previews?: Change[];
  /** What a person should know before approving. */
  problems?: Problem[];
  /** No other task runs in the same plan. */
  alone?: boolean;
  /** It may make nodes Ready, so one that has long been NotReady is still waited for. */
  mayHealNodes?: boolean;
  // biome-ignore lint/suspicious/noConfusingVoidType: most tasks have nothing to return.
  run(cluster: Cluster): Promise<TaskResult | void>;
}

/** Reads for planners. Several that pass the same function to `once` share its result. */
export interface ClusterReader {
  context: Context;
  observed: Observed;
  once<Value, Rest extends unknown[]>(
    read: (reader: ClusterReader, ...rest: Rest) => Promise<Value>,
    ...rest: Rest
  ): Promise<Value>;
}

/** Looks at a cluster and says what to do about one feature. It writes nothing. */
export type Planner = (desired: Desired, observed: Observed, read: ClusterReader) => Task[] | Promise<Task[]>;

/** A part of preflight. It runs even when a ref is unresolved, so that all problems are reported at once. */
export type Check = (observed: Observed, read: ClusterReader) => Problem[] | Promise<Problem[]>;
