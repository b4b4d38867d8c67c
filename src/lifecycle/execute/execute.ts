// From a plan to an outcome: approval, the lease, and the plan once more if the cloud may have moved meanwhile.
import { isDeepStrictEqual } from "node:util";
import { DavitError, type Problem } from "../../base/problems.ts";
import { type Context, located } from "../../cluster/context.ts";
import { type Identity, identify, markerOf } from "../../cluster/identity.ts";
import { assertFree, isHeld, Lease } from "../../cluster/lease.ts";
import type { Outcome, Plan } from "../../cluster/results.ts";
import { topologyOf } from "../../cluster/topology.ts";
import type { ClusterSource } from "../../spec/source.ts";
import type { ClusterRecord } from "../../store/record.ts";
import { removeRecord, writeRecord } from "../../store/records.ts";
import { type Assessment, assess } from "../assess/assess.ts";
import type { Aim } from "../assess/decide.ts";
import { type Gate, situationOf } from "../observe/situation.ts";
import { askApproval, assertWithin, passed } from "./approval.ts";
import { lookPatiently } from "./drive.ts";
import { type Phases, withPhase } from "./outcome.ts";
import { perform } from "./perform.ts";
import { Run } from "./run.ts";
import { removeUnusedKeys } from "./unused-keys.ts";

/** One command's way through one or more plans, under one lease. */
export class Execution implements Gate {
  readonly #context: Context;
  readonly #source: ClusterSource;
  #identity: Identity;
  #lease: Lease | undefined;
  #phases: Phases | undefined;

  constructor(context: Context, source: ClusterSource, identity: Identity) {
    this.#context = context;
    this.#source = source;
    this.#identity = identity;
  }

  async pass(): Promise<void> {
    await this.#lease?.keep();
  }

  async assess(aim: Aim): Promise<Assessment> {
    if (this.#lease) {
      const { record, ...fresh } = await identify(this.#context);
      // A restore brings its own record to a store that has lost it.
      this.#identity = { ...fresh, record: record ?? this.#identity.record };
    }
    const askKubernetes = aim.until === "ready" && !aim.intents;
    const question = { source: this.#source, identity: this.#identity, askKubernetes, gate: this };
    return assess(this.#context, await situationOf(this.#context, question), aim);
  }

  /** Plans, asks, and performs. `approved` is for a later phase of something that was approved as a whole. */
  async carryOut(aim: Aim, { work = perform, approved = false } = {}): Promise<Outcome> {
    const proposed = passed(await this.assess(aim));
    const { plan, situation } = proposed;
    if (plan.changes.length === 0) return this.#idle(proposed);
    if (!this.#lease && situation.anchor) assertFree(this.#context, situation.anchor);

    const answer = approved ? "yes" : await askApproval(this.#context, plan);
    if (answer === "no") return this.#conclude(plan, false);
    const run = await this.#begin(proposed, answer === "slow");
    const { again, problems } = await work(run);
    const outcome = this.#conclude(await afterwards(run, problems), true);
    return again ? this.carryOut(aim) : outcome;
  }

  /** Takes the lease, and plans again under it if the cloud may have changed meanwhile. */
  async #begin(approved: Assessment, waited: boolean): Promise<Run> {
    const held = this.#lease;
    const lease = held ?? (await this.#takeLease(approved));
    const stale = waited || (!held && lease.contested);
    const assessment = stale ? passed(await this.assess(approved.aim)) : approved;
    assertWithin(assessment.plan, approved.plan);
    return new Run(this.#context, assessment, lease);
  }

  async #takeLease({ situation: { anchor }, record }: Assessment): Promise<Lease> {
    this.#lease = anchor ? await Lease.take(this.#context, anchor) : await this.#found(record);
    if (!anchor || anchor.lease) await removeUnusedKeys(this.#context, record.id);
    return this.#lease;
  }

  /** The keys are safe before the cloud knows of them. A creator that loses the race takes its new keys back. */
  async #found(record: ClusterRecord): Promise<Lease> {
    const { store } = this.#context;
    await writeRecord(store, record);
    try {
      return await Lease.found(this.#context, markerOf(record, "created"));
    } catch (thrown) {
      const lostRace = thrown instanceof DavitError && thrown.code === "cluster-locked";
      if (lostRace && record.id !== this.#identity.record?.id) await removeRecord(store, record.id);
      throw thrown;
    }
  }

  /** A field that changes nothing in the cloud, such as a timeout, still has to reach the store. */
  async #idle({ plan, record, situation }: Assessment): Promise<Outcome> {
    const { anchor } = situation;
    const free = this.#lease !== undefined || (anchor !== undefined && !isHeld(this.#context, anchor));
    if (free && !sameSpec(record, situation.record)) await writeRecord(this.#context.store, record);
    const sick = plan.problems.filter(({ code }) => code === "machine-unhealthy");
    if (sick.length > 0) throw new DavitError(sick.map((each) => ({ ...each, severity: "error" })));
    return this.#conclude(plan, false);
  }

  #conclude(plan: Plan, applied: boolean): Outcome {
    const phases = withPhase(this.#phases, plan, applied, this.#identity.record?.id ?? "");
    this.#phases = phases;
    return { ...phases, problems: located(phases.problems, this.#source), timeline: this.#context.timeline.spans };
  }
}

/** The plan with what the cluster is made of now, and without the complaints that the run has settled. */
async function afterwards(run: Run, problems: Problem[]): Promise<Plan> {
  const { aim, plan, record, resolved } = run.assessment;
  const topology = topologyOf({ ...record, record, network: resolved.network }, await lookPatiently(run, false));
  const settled = ["kubernetes-unreachable", "machine-unhealthy", "machines-postponed"];
  if (aim.until === "ready") settled.push("dns-assumed");
  const standing = plan.problems.filter(({ code }) => !settled.includes(code));
  return { ...plan, ...topology, problems: [...standing, ...problems] };
}

/** As the store would hold them, where a field that is undefined is absent. */
function sameSpec(...records: [ClusterRecord, ClusterRecord]): boolean {
  const [one, other] = records.map(({ cluster }): unknown => JSON.parse(JSON.stringify(cluster.spec)));
  return isDeepStrictEqual(one, other);
}
