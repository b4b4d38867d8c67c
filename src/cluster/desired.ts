// The second half of a plan: what the file wants, and whether the cloud can take it. Nothing here writes.

import { isDeepStrictEqual } from "node:util";
import { blueprint, type Machines } from "../blueprint/blueprint.ts";
import type { PlannedMachine } from "../blueprint/machines.ts";
import { bastionName } from "../blueprint/names.ts";
import type { Resolved } from "../blueprint/resolved.ts";
import { createLabel } from "../bootstrap/labels.ts";
import { diff, type Found, type ResourceStep, survey } from "../engine/diff.ts";
import { ignoring } from "../kubernetes/errors.ts";
import { highest, readRetired } from "../kubernetes/retired.ts";
import { readSizeNotes, type SizeNotes } from "../kubernetes/size-notes.ts";
import { checkRoomForMax } from "../preflight/autoscaling.ts";
import { checkCloudAddresses } from "../preflight/cloud-addresses.ts";
import type { QuotaUse } from "../preflight/quota.ts";
import { inquiry } from "../preflight/refs.ts";
import { avoidUnavailableZones } from "../preflight/zones.ts";
import { KINDS } from "../resources/kinds.ts";
import { machineOf } from "../resources/marker.ts";
import type { Cloud, Scope } from "../resources/scope.ts";
import { volume } from "../resources/volume.ts";
import type { PoolTarget } from "../rollout/fleet.ts";
import { runningVersions } from "../rollout/guards.ts";
import type { Intents } from "../rollout/intents.ts";
import type { Cluster } from "../spec/cluster.ts";
import { hasAutoscaling } from "../spec/pools.ts";
import type { ClusterRecord } from "../store/record.ts";
import { addedEntries } from "./added.ts";
import type { Context } from "./context.ts";
import type { Decide, Decision } from "./decide.ts";
import { hashedValues } from "./drift.ts";
import { literalTexts } from "./literal-texts.ts";
import type { MachineState } from "./machine-state.ts";
import type { ObservedMachine } from "./machines.ts";
import { isInitialised, type Observed } from "./observe.ts";
import { checkOutages } from "./outages.ts";
import { type ReadPools, targetsOf } from "./pools.ts";
import { checkCapacity, resolveCluster } from "./resolve.ts";
import { findHeirs, inheritPlaces, sizePools } from "./sizes.ts";
import { fitSurge } from "./surge.ts";

export interface Desired extends Decision {
  resolved: Resolved;
  /** The record as it is to be written. */
  record: ClusterRecord;
  targets: PoolTarget[];
  /** What the cloud would go through. */
  steps: ResourceStep<Scope>[];
  quota: QuotaUse[];
}

interface Aim {
  decide: Decide;
  /** Also look up refs that the changes do not need, for the news that they may hold. */
  thorough: boolean;
  sizes?: ReadonlyMap<string, number>;
}

export async function desire(
  { os, options, env }: Context,
  observed: Observed,
  { pools: asWritten, contents, decide, thorough, sizes }: ReadPools & Aim,
): Promise<Desired> {
  const { cache } = observed;
  const [record, notes] = await Promise.all([withProvidersNumbers(observed), readNotes(observed)]);
  const fromFile = targetsOf(record, asWritten, observed);
  const heirs = findHeirs(record, asWritten, fromFile, observed);
  const pools = sizePools(observed.source.cluster.spec, asWritten, fromFile, observed, { sizes, notes, heirs });
  const targets = targetsOf(record, pools, observed);
  const questions = inquiry(os);
  function decideFor(wanted: PoolTarget[]): Decision {
    const decision = decide(observed, wanted);
    return { ...decision, intents: inheritPlaces(decision.intents, pools, wanted, observed) };
  }
  const first = decideFor(targets);
  const elsewhere = await avoidUnavailableZones(questions, { pools, targets, adding: allIntents(first).adding });
  const decision = elsewhere ? decideFor(elsewhere) : first;
  const { intents, stages } = decision;
  const resolved = await resolveCluster(questions, observed, {
    pools,
    intents: allIntents(decision),
    thorough,
    stopsEarly: (options.until ?? "ready") !== "ready",
  });
  await listVolumesIfImplied(cache, resolved);
  if (observed.api.state === "absent") await checkCloudAddresses(questions, resolved.spec, env);

  const found = await survey(cache, KINDS, { details: true });
  const steps = stepsFor(resolved, observed, intents, found);
  const loads = stages?.map((each) => ({ ...each, steps: stepsFor(resolved, observed, each.intents, found) }));
  const { quota, resolved: surging } = await fitSurge(questions, resolved, intents, (asked, tried) =>
    checkCapacity(asked, observed, tried, loads ?? [{ intents, steps }]),
  );
  if (
    thorough ||
    !isDeepStrictEqual(boundsIn(observed.source.cluster), observed.anchor ? boundsIn(record.cluster) : [])
  )
    await checkRoomForMax(questions, resolved, quota);
  // Repairs work from the record, so its machines change only in a run that has checked them against the cluster.
  const unchecked = isInitialised(observed) && observed.api.state !== "up" && intents.adding.length === 0;
  const { cluster, directory } = observed.source;
  const file =
    unchecked && !options.catchUp ? { cluster: withMachinesOf(record.cluster, cluster) } : { cluster, contents };
  const onServers = {
    hashed: hashedValues(observed),
    literalTexts: literalTexts(observed),
    added: addedEntries(resolved, observed),
    heirs,
  };
  const written = { ...record, ...file, ...onServers, directory, pinned: pinsOf(observed, resolved) };
  const problems = [
    ...decision.problems,
    ...questions.problems,
    ...checkOutages(observed, allIntents(decision), steps),
  ];
  return {
    ...decision,
    problems,
    resolved: surging,
    record: written,
    targets: targetsOf(record, surging.pools, observed),
    steps,
    quota,
  };
}

/** The autoscaler's provider has no store, and notes in the cluster which machines it has removed. */
async function withProvidersNumbers({ record, api }: Observed): Promise<ClusterRecord> {
  if (api.state !== "up" || !hasAutoscaling(record.cluster.spec)) return record;
  const noted = await readRetired(api.connection.kubernetes).catch(ignoring(403));
  return { ...record, retired: highest(record.retired, noted ?? {}) };
}

async function readNotes({ source, api }: Observed): Promise<SizeNotes | undefined> {
  if (api.state !== "up" || !hasAutoscaling(source.cluster.spec)) return undefined;
  return readSizeNotes(api.connection.kubernetes).catch(ignoring(403));
}

function boundsIn({ spec }: Cluster): unknown[] {
  return spec.workers.flatMap(({ autoscaling }) => autoscaling?.max ?? []);
}

function allIntents({ intents, stages }: Decision): Intents {
  return stages?.at(-1)?.intents ?? intents;
}

function stepsFor(
  resolved: Resolved,
  state: MachineState,
  intents: Intents,
  found: Found<Scope>[],
): ResourceStep<Scope>[] {
  const without = new Set(intents.leaving.map(({ name }) => name));
  const planned = intents.adding.map((each) => ({ ...each, tokenLabel: createLabel(each.name) }));
  return diff(blueprint(resolved, machinesOf(state, resolved.name, { planned, without })), found);
}

/** The file need not mention volumes: a flavor with no disk boots from one. */
async function listVolumesIfImplied(cache: Cloud, { pools, bastion }: Resolved): Promise<void> {
  const { uses } = cache.context;
  if (uses.volumes || ![bastion, ...pools.map(({ launch }) => launch)].some((launch) => launch?.rootSize)) return;
  uses.volumes = true;
  await cache.poll(volume);
}

export interface Selection {
  planned?: PlannedMachine[];
  /** Machines to leave out, and so to delete. */
  without?: ReadonlySet<string>;
  /** Machines that the balancer is to spare. */
  resting?: ReadonlySet<string>;
}

export function machinesOf(
  { machines, cloud }: MachineState,
  clusterName: string,
  { planned = [], without, resting }: Selection,
): Machines {
  const standing = machines.flatMap(({ machine: { name, pool, role, outdated, inPlace }, standing: parts }) =>
    parts && !without?.has(name)
      ? [{ ...parts, pool, role, outdated: outdated.length > 0 && !inPlace, serving: !resting?.has(name) }]
      : [],
  );
  const bastionVolumes = cloud.volumes.filter(({ name }) => machineOf(name) === bastionName(clusterName));
  return { standing, planned, groups: cloud.groups, bastionVolumes };
}

/** The choices that stay are made with the first machine. */
function pinsOf({ record, api }: Observed, { network, endpoint }: Resolved): ClusterRecord["pinned"] {
  if (api.state !== "absent") return record.pinned;
  const { floating, provider } = endpoint;
  return {
    ...record.pinned,
    externalNetworkID: network.external?.id,
    loadBalancerProvider: provider,
    hasFloatingIP: floating.type !== "none",
    floatingIP:
      "address" in floating ? floating.address.name : floating.type === "own" ? record.pinned.floatingIP : undefined,
  };
}

function withMachinesOf(
  { spec: { kubernetes, machineDefaults, controlPlane, workers } }: Cluster,
  cluster: Cluster,
): Cluster {
  return { ...cluster, spec: { ...cluster.spec, kubernetes, machineDefaults, controlPlane, workers } };
}

/** The machines that have a server and are not to leave. */
export function staying({ intents }: Desired, { machines }: MachineState): ObservedMachine[] {
  const leaving = new Set(intents.leaving.map(({ name }) => name));
  return machines.filter(({ machine, standing }) => standing && !leaving.has(machine.name));
}

/** Whether a control-plane machine runs another version than the file's. */
export function isUpgrade({ record }: Desired, { fleet }: MachineState): boolean {
  return runningVersions(fleet).some((version) => version !== record.cluster.spec.kubernetes.version);
}
