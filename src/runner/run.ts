// The one way from a plan to an outcome: approve, take the lease, plan again if the cloud may have moved, and run.

import { isDeepStrictEqual } from "node:util";
import { DavitError, hasErrors, type Problem } from "../base/problems.ts";
import { type Context, located } from "../cluster/context.ts";
import { type Identity, identify, type Leniency, markerOf } from "../cluster/identity.ts";
import { assertFree, isHeld, Lease } from "../cluster/lease.ts";
import type { Outcome, Plan } from "../cluster/results.ts";
import type { Task } from "../cluster/task.ts";
import { removeUnusedKeys } from "../cluster/unused-keys.ts";
import type { Anchor, Marker } from "../resources/anchor.ts";
import type { ClusterRecord } from "../store/record.ts";
import { removeRecord, writeRecord } from "../store/records.ts";
import { askApproval, assertNothingNew, assertWithin, findNewLoss } from "./approval.ts";
import { type Phases, withPhase } from "./outcome.ts";

/** A plan, with what it takes to carry it out. */
export interface Proposal<Cluster> {
  plan: Plan;
  tasks: Task<Cluster>[];
  clusterID: string;
  /** The anchor whose lease is to be taken. Without one, an anchor is made for `record`. */
  anchor?: Anchor;
  record?: ClusterRecord;
  /** What that anchor says. Needed for work on what is left of a cluster that has no record either. */
  marker?: Marker;
  open(lease: Lease): Cluster;
  /** The plan as it stands once the tasks have run. */
  conclude?(cluster: Cluster): Promise<Plan>;
  /** Runs after the tasks, unless they have asked for another plan. */
  finish?(): Promise<void>;
  /** Runs instead of the tasks when the plan has no changes. `free` says that no other run holds the lease. */
  idle?(free: boolean): Promise<void>;
}

/** Makes a plan from what there is now. It is called again under the lease if the cloud may have changed. */
export type Propose<Cluster> = (identity: Identity) => Promise<Proposal<Cluster>>;

/** One command's way through one or more plans, under one lease. */
export class Runner {
  readonly #context: Context;
  readonly #leniency: Leniency;
  #identity: Identity;
  #lease: Lease | undefined;
  #phases: Phases | undefined;

  constructor(context: Context, identity: Identity, leniency: Leniency = {}) {
    this.#context = context;
    this.#identity = identity;
    this.#leniency = leniency;
  }

  /** `approved` is an earlier plan that stands for this one too, unless this one would destroy more than it listed. */
  async run<Cluster>(propose: Propose<Cluster>, { approved }: { approved?: Plan } = {}): Promise<Outcome> {
    const context = this.#context;
    const shown = await this.#propose(propose);
    const { plan, anchor } = shown;
    if (plan.changes.length === 0) {
      await shown.idle?.(this.#lease !== undefined || (anchor !== undefined && !isHeld(context, anchor)));
      return this.#outcome(plan, false);
    }
    if (!this.#lease && anchor) assertFree(context, anchor);
    const answer = approved && !findNewLoss(shown.tasks, approved) ? "yes" : await askApproval(context, plan);
    if (answer === "no") return this.#outcome(plan, false);

    const held = this.#lease;
    const lease = held ?? (await this.#takeLease(shown));
    const proposal = answer === "slow" || (!held && lease.contested) ? await this.#propose(propose) : shown;
    assertWithin(proposal.tasks, plan);
    if (anchor && !isDeepStrictEqual(proposal.anchor?.generation, anchor.generation))
      assertNothingNew(proposal.plan, plan);

    const cluster = proposal.open(lease);
    const { problems, again } = await runTasks(proposal.tasks, cluster);
    const done = (await proposal.conclude?.(cluster)) ?? proposal.plan;
    const previews = new Set(proposal.tasks.flatMap((task) => task.previews ?? []));
    const changes = done.changes.filter((change) => !previews.has(change));
    const outcome = this.#outcome({ ...done, changes, problems: [...done.problems, ...problems] }, true);
    if (again) return this.run(propose);
    await proposal.finish?.();
    return outcome;
  }

  /** Throws preflight's errors, if there are any. */
  async #propose<Cluster>(propose: Propose<Cluster>): Promise<Proposal<Cluster>> {
    if (this.#lease) {
      const { record, ...fresh } = await identify(this.#context, this.#leniency);
      // A restore brings its own record to a store that has lost it.
      this.#identity = { ...fresh, record: record ?? this.#identity.record };
    }
    const proposal = await propose(this.#identity);
    if (hasErrors(proposal.plan.problems)) throw new DavitError(proposal.plan.problems);
    return proposal;
  }

  async #takeLease({ anchor, record, marker, clusterID }: Proposal<unknown>): Promise<Lease> {
    if (anchor) this.#lease = await Lease.take(this.#context, anchor);
    else if (record) this.#lease = await this.#found(record, marker);
    else if (marker) this.#lease = await Lease.found(this.#context, marker);
    else throw new Error("A plan has changes for no cluster");
    if (!anchor || anchor.lease) await removeUnusedKeys(this.#context, clusterID);
    return this.#lease;
  }

  /** The keys are safe before the cloud knows of them. A creator that loses the race takes its new keys back. */
  async #found(record: ClusterRecord, marker = markerOf(record, "created")): Promise<Lease> {
    const { store } = this.#context;
    await writeRecord(store, record);
    try {
      return await Lease.found(this.#context, marker);
    } catch (thrown) {
      const lostRace = thrown instanceof DavitError && thrown.code === "cluster-locked";
      if (lostRace && record.id !== this.#identity.record?.id) await removeRecord(store, record.id);
      throw thrown;
    }
  }

  #outcome(plan: Plan, applied: boolean): Outcome {
    const { source, timeline } = this.#context;
    this.#phases = withPhase(this.#phases, plan, applied);
    return { ...this.#phases, problems: located(this.#phases.problems, source), timeline: timeline.spans };
  }
}

async function runTasks<Cluster>(
  tasks: Task<Cluster>[],
  cluster: Cluster,
): Promise<{ problems: Problem[]; again: boolean }> {
  const problems: Problem[] = [];
  for (const task of tasks) {
    const result = await task.run(cluster);
    if (result === "plan-again") return { problems, again: true };
    problems.push(...(result ?? []));
  }
  return { problems, again: false };
}
