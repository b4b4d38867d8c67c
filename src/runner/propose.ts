// Makes the plan of a command that brings a cluster in line with a file.

import { isDeepStrictEqual } from "node:util";
import type { Code } from "../base/codes/table.ts";
import { DavitError, hasErrors, type Problem } from "../base/problems.ts";
import { unreachable } from "../cluster/api-state.ts";
import { planHash } from "../cluster/changes.ts";
import { type Context, located } from "../cluster/context.ts";
import type { Decide } from "../cluster/decide.ts";
import { type Desired, desire } from "../cluster/desired.ts";
import { hasherOf, readDrift } from "../cluster/drift.ts";
import { isStale, staleStore, touchRecord } from "../cluster/generation.ts";
import { actorOf, markFinished, withEntry } from "../cluster/history.ts";
import type { Identity } from "../cluster/identity.ts";
import { digestInputs, fileInputs, type InputDigests, type Inputs } from "../cluster/input-digest.ts";
import { LockedCluster } from "../cluster/locked.ts";
import { type Asking, isInitialised, locate, type Observed, observe } from "../cluster/observe.ts";
import { reportOutages, surveyDespiteOutages } from "../cluster/outages.ts";
import { type ReadPools, readPools } from "../cluster/pools.ts";
import type { Change, Plan } from "../cluster/results.ts";
import type { Check, ClusterReader, Planner, Task } from "../cluster/task.ts";
import { topologyOf } from "../cluster/topology.ts";
import { survey } from "../engine/diff.ts";
import { KINDS } from "../resources/kinds.ts";
import type { ClusterSource } from "../spec/source.ts";
import type { ClusterRecord } from "../store/record.ts";
import type { Proposal } from "./run.ts";

/** A command is its planners, in the order in which their tasks run. */
export interface Command {
  /** For the history. */
  name: string;
  planners: Planner[];
  decide: Decide;
  checks?: Check[];
  /** What the plan reads beside the file, for its hash. */
  inputs?(read: ClusterReader): Promise<Inputs>;
  /** The hash of the saved plan that the command carries out. */
  savedPlan?: string;
  /** It goes on from the plan before it, and shares that one's entry in the history. */
  resumes?: boolean;
  /** For a plan that is made, or was first made, without the cluster's keys. */
  withoutClusterKey?: boolean;
  /** For autoscaled pools, by name: the sizes that a person has asked for. */
  sizes?: ReadonlyMap<string, number>;
  /** It makes and shapes no machine. So it needs none of their files, and leaves what the record says of them. */
  leavesMachines?: boolean;
  /** Whether the plan needs Kubernetes' own word. */
  askKubernetes: boolean;
  /** Also look up refs that the changes do not need, for the news that they may hold. */
  thorough?: boolean;
}

/** A plan, with what it was made from. */
export interface Draft {
  plan: Plan;
  tasks: Task[];
  desired: Desired;
  /** Of the file and of all that it reads. */
  inputs: InputDigests;
}

export function proposer(
  context: Context,
  source: ClusterSource,
  command: Command,
): (identity: Identity) => Promise<Proposal<LockedCluster> & Pick<Draft, "inputs">> {
  let firstHash = command.savedPlan;
  return async (identity) => {
    const known = await locate(context, source, identity);
    const { observed, file } = await observeThrough(context, known, command.askKubernetes ? "patiently" : "no");
    const { plan, tasks, desired, inputs } = await draftPlan(context, observed, file, command);
    const { history } = observed.record;
    const isIdle = plan.changes.length === 0;
    if (command.resumes) firstHash ??= history?.at(-1)?.plan;
    if (!isIdle) firstHash ??= plan.hash;
    // An edit with no effect today is someone's too.
    if (!isIdle || (history && !sameSpec(desired.record, observed.record))) {
      const [at, by] = [new Date(context.clock.now()).toISOString(), actorOf(context)];
      const run = { at, by, command: command.name, plan: firstHash ?? plan.hash, file: source.locate([]).file };
      desired.record.history = withEntry(desired.record, { ...run, ...(isIdle && { finished: true }) });
    }
    return {
      plan,
      tasks,
      inputs,
      clusterID: desired.record.id,
      anchor: observed.anchor,
      record: desired.record,
      open(lease) {
        const cluster = new LockedCluster(context, lease, desired, observed);
        if (tasks.some(({ mayHealNodes }) => mayHealNodes)) cluster.notReadyCutoff = -Infinity;
        return cluster;
      },
      conclude: (cluster) => conclude(plan, cluster),
      finish: () => markFinished(context, desired.record.id, firstHash),
      async idle(free) {
        if (free) await touchRecord(context, observed.record, desired.record);
        if (free && firstHash) await markFinished(context, desired.record.id, firstHash);
        const sick = plan.problems.filter(({ code }) => code === "machine-unhealthy");
        if (sick.length > 0) throw new DavitError(sick.map((each) => ({ ...each, severity: "error" })));
      },
    };
  };
}

/** Observes a cluster as a file would have it. */
export async function observeThrough(
  context: Context,
  known: Pick<Observed, "source" | "anchor" | "record" | "cache" | "keyless">,
  asking: Asking,
): Promise<{ observed: Observed; file: ReadPools }> {
  const { source, cache } = known;
  const [file] = await Promise.all([
    readPools(context, source, hasherOf(known)),
    (known.anchor?.phase === "initialised" ? surveyDespiteOutages : survey)(cache, KINDS, { details: true }),
  ]);
  const driftOf = await readDrift(context, known, file);
  const { adopted } = known.record;
  const expected = { name: context.name, spec: source.cluster.spec, pools: file.pools, adopted, driftOf };
  return { file, observed: await observe(context, { ...known, expected }, asking) };
}

export async function draftPlan(
  context: Context,
  observed: Observed,
  file: ReadPools,
  command: Command,
): Promise<Draft> {
  const { planners, decide, checks = [], thorough = false } = command;
  const { source, record, anchor } = observed;
  const problems = [...source.problems, ...(command.leavesMachines ? [] : file.problems)];
  if (isStale(record, anchor) && !context.options.catchUp) problems.push(staleStore(context));
  const read = readerOf(context, observed);
  const [desired, found] = await Promise.all([
    desire(context, observed, { ...file, decide, thorough, sizes: command.sizes }),
    Promise.all(checks.map((check) => check(observed, read))),
  ]);
  if (command.leavesMachines) desired.record = { ...record };
  problems.push(...desired.problems, ...found.flat());
  // With a ref unresolved, the changes would be guesses.
  const all = hasErrors(problems)
    ? []
    : (await Promise.all(planners.map((each) => each(desired, observed, read)))).flat();
  const only = all.find(({ alone }) => alone);
  const tasks = only ? [only] : all;
  const given = { ...fileInputs(source.cluster, file.contents, desired), ...(await command.inputs?.(read)) };
  // Until there is an anchor, each plan draws new keys.
  const key = anchor && !command.withoutClusterKey ? record.keys.tokenSeed : undefined;
  const inputs = await digestInputs(given, context.os, key);
  return { plan: planOf(desired, observed, { tasks, inputs }, problems), tasks, desired, inputs };
}

function readerOf(context: Context, observed: Observed): ClusterReader {
  const results = new Map<unknown, unknown>();
  const reader: ClusterReader = {
    context,
    observed,
    once(read, ...rest) {
      if (!results.has(read)) results.set(read, read(reader, ...rest));
      return results.get(read) as ReturnType<typeof read>;
    },
  };
  return reader;
}

function planOf(
  { record, resolved, intents, quota }: Desired,
  observed: Observed,
  { tasks, inputs }: Pick<Draft, "tasks" | "inputs">,
  found: Problem[],
): Plan {
  // Rows stand in the order in which people look for them, which is not that of the tasks.
  const place = ({ purpose, kind, action }: Change): number =>
    purpose === "addons" ? 2 : Number(kind === "machine" && action === "update");
  const changes = tasks.flatMap((task) => task.changes).sort((a, b) => place(a) - place(b));
  const problems = [...found, ...tasks.flatMap((task) => task.problems ?? [])];
  if (!hasErrors(problems))
    problems.push(...silence(observed, changes.length > 0), ...reportOutages(observed, changes.length > 0));
  const planned = { resolved, machines: intents.adding };
  return {
    name: record.name,
    problems: located(problems, observed.source),
    changes,
    quota,
    // A new cluster's id is drawn anew for each plan.
    hash: planHash(observed.anchor?.id ?? "", changes, JSON.stringify(inputs)),
    ...topologyOf({ ...record, record, network: resolved.network, planned }, observed),
  };
}

/** A cluster that should answer and does not is an error, unless the plan may be the cure. */
function silence(observed: Observed, hasChanges: boolean): Problem[] {
  if (!isInitialised(observed) || !("reason" in observed.api)) return [];
  const problem = unreachable(observed.record.name, observed.api.reason);
  const hint = "These changes may fix that. After making them, apply plans the machines and add-ons.";
  return [hasChanges ? { ...problem, severity: "warning", hint } : problem];
}

/** The plan with what the cluster is made of now, and without the complaints that the run has settled. */
async function conclude(plan: Plan, cluster: LockedCluster): Promise<Plan> {
  const { record, resolved } = cluster.desired;
  const topology = topologyOf({ ...record, record, network: resolved.network }, await cluster.refreshPatiently());
  const settled: Code[] = ["kubernetes-unreachable", "machine-unhealthy", "machines-postponed"];
  if (cluster.connection) settled.push("dns-assumed");
  return { ...plan, ...topology, problems: plan.problems.filter(({ code }) => !settled.includes(code)) };
}

/** As the store would hold them, where a field that is undefined is absent. */
function sameSpec(...records: [ClusterRecord, ClusterRecord]): boolean {
  const [one, other] = records.map(({ cluster }): unknown => JSON.parse(JSON.stringify(cluster.spec)));
  return isDeepStrictEqual(one, other);
}
