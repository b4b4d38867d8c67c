// The second half of a plan: what would change, and whether it can.

import { planAddons } from "../../addons/plan.ts";
import { type PreparedAddons, prepareAddons } from "../../addons/prepare.ts";
import { hasErrors, type Problem, warning } from "../../base/problems.ts";
import { blueprint, type Machines } from "../../blueprint/blueprint.ts";
import type { PlannedMachine } from "../../blueprint/machines.ts";
import { bastionName } from "../../blueprint/names.ts";
import type { Resolved } from "../../blueprint/resolved.ts";
import { changeOf, hashOf, machineChanges, plainChange } from "../../cluster/changes.ts";
import { type Context, located } from "../../cluster/context.ts";
import type { Change, Plan } from "../../cluster/results.ts";
import { topologyOf } from "../../cluster/topology.ts";
import { diff, type Step, survey } from "../../engine/diff.ts";
import { addressOf } from "../../engine/graph.ts";
import { inquiry } from "../../preflight/refs.ts";
import { KINDS } from "../../resources/kinds.ts";
import { machineOf } from "../../resources/marker.ts";
import type { Cloud, Scope } from "../../resources/scope.ts";
import { volume } from "../../resources/volume.ts";
import type { Machine, PoolTarget } from "../../rollout/fleet.ts";
import type { Intents } from "../../rollout/intents.ts";
import type { Cluster } from "../../spec/cluster.ts";
import { poolsOf } from "../../spec/pools.ts";
import type { ClusterRecord } from "../../store/record.ts";
import { planCertificates } from "../execute/kubelet-certificates.ts";
import { FIRST_BOOT, Upkeep } from "../execute/upkeep.ts";
import type { Observation } from "../observe/observe.ts";
import { type Situation, unreachable } from "../observe/situation.ts";
import { addonContext } from "../observe/view.ts";
import { type Aim, decide } from "./decide.ts";
import { outdatedFields } from "./outdated.ts";
import { targetsOf } from "./pools.ts";
import { checkCapacity, resolveCluster } from "./resolve.ts";

export interface Assessment {
  plan: Plan;
  aim: Aim;
  situation: Situation;
  /** The record as it is to be written. */
  record: ClusterRecord;
  resolved: Resolved;
  targets: PoolTarget[];
  intents: Intents;
  start: Machine[];
  deferred?: boolean;
  addons?: PreparedAddons;
  /** The addresses of what may be deleted. */
  doomed: Set<string>;
}

export async function assess(context: Context, situation: Situation, aim: Aim): Promise<Assessment> {
  const { source, observation, cache } = situation;
  const { os, env, options, clock } = context;
  const targets = targetsOf(situation.record, situation.pools, observation);
  const { intents, start, deferred, problems: objections } = decide(situation, targets, aim, clock.now());
  const questions = inquiry(os);
  const [resolved, addons] = await Promise.all([
    resolveCluster(questions, situation, intents, aim.thorough),
    aim.until === "ready" && aim.followFile
      ? prepareAddons({ source, os, options, env, record: situation.record })
      : undefined,
  ]);

  await listVolumesIfImplied(cache, resolved);

  const leaving = new Set(intents.leaving.map(({ name }) => name));
  const planned = intents.adding.map((each) => ({ ...each, tokenLabel: FIRST_BOOT }));
  const wanted = blueprint(resolved, machinesOf(observation, context.name, { planned, without: leaving }));
  const steps = diff(wanted, await survey(cache, KINDS, { details: true }));
  const quota = await checkCapacity(questions, situation, { resolved, intents, steps });

  const record = recordToWrite(situation, resolved, aim);
  const doomed = new Set(steps.filter(({ action }) => action === "delete" || action === "replace").map(addressOf));
  const partial = {
    aim,
    situation,
    record,
    resolved,
    targets,
    intents,
    start,
    deferred,
    addons: addons?.prepared,
    doomed,
  };
  const problems = [...situation.problems, ...objections, ...questions.problems, ...(addons?.problems ?? [])];
  // With a ref unresolved, the changes would be guesses.
  const changes = hasErrors(problems) ? [] : await changesOf(context, partial, steps);
  if (!hasErrors(problems)) problems.push(...caveats(situation, aim, changes));

  const topology = topologyOf(
    { ...record, record, network: resolved.network, planned: { resolved, machines: intents.adding } },
    observation,
  );
  const plan = {
    name: context.name,
    problems: located(problems, source),
    changes,
    quota,
    hash: hashOf(record.id, changes),
    ...topology,
  };
  return { ...partial, plan };
}

/** The file need not mention volumes: a flavor with no disk boots from one. */
async function listVolumesIfImplied(cache: Cloud, { pools, bastion }: Resolved): Promise<void> {
  const { uses } = cache.context;
  if (uses.volumes || ![bastion, ...pools.map(({ launch }) => launch)].some((launch) => launch?.rootSize)) return;
  uses.volumes = true;
  await cache.poll(volume);
}

interface Selection {
  planned?: PlannedMachine[];
  /** Machines to leave out, and so to delete. */
  without?: ReadonlySet<string>;
  /** Machines that the balancer is to spare. */
  resting?: ReadonlySet<string>;
}

export function machinesOf(
  { sightings, cloud }: Observation,
  clusterName: string,
  { planned = [], without, resting }: Selection,
): Machines {
  const standing = sightings.flatMap(({ machine: { name, pool, role, outdated }, standing: parts }) =>
    parts && !without?.has(name)
      ? [{ ...parts, pool, role, outdated: outdated.length > 0, serving: !resting?.has(name) }]
      : [],
  );
  const bastionVolumes = cloud.volumes.filter(({ name }) => machineOf(name) === bastionName(clusterName));
  return { standing, planned, groups: cloud.groups, bastionVolumes };
}

function recordToWrite(situation: Situation, { network, endpoint }: Resolved, aim: Aim): ClusterRecord {
  const { record, source, hasMachines, initialised, link } = situation;
  const { floating, provider } = endpoint;
  const pins = {
    externalNetworkID: network.external?.id,
    loadBalancerProvider: provider,
    hasFloatingIP: floating.type !== "none",
    floatingIP:
      "address" in floating ? floating.address.name : floating.type === "own" ? record.pinned.floatingIP : undefined,
  };
  return {
    ...record,
    // Repairs work from this file, so its machines change only in a run that has checked them against the cluster.
    cluster: initialised && !link && !aim.intents ? withMachinesOf(record.cluster, source.cluster) : source.cluster,
    directory: source.directory,
    pinned: { ...record.pinned, ...(!hasMachines && pins) },
  };
}

function withMachinesOf(
  { spec: { kubernetes, machineDefaults, controlPlane, workers } }: Cluster,
  cluster: Cluster,
): Cluster {
  return { ...cluster, spec: { ...cluster.spec, kubernetes, machineDefaults, controlPlane, workers } };
}

async function changesOf(
  context: Context,
  assessment: Omit<Assessment, "plan">,
  steps: Step<Scope>[],
): Promise<Change[]> {
  const { situation, resolved, intents, start } = assessment;
  const { api, observation } = situation;
  const moving = new Set([...intents.leaving, ...intents.adding].map(({ name }) => name));
  const { id: clusterID, cluster } = situation.record;
  const pools = { clusterID, applied: poolsOf(cluster.spec), wanted: situation.pools };
  const fieldsOf = (name: string): Change["fields"] => {
    const sighting = observation.sightings.find(({ machine }) => machine.name === name);
    return sighting && outdatedFields(sighting, pools);
  };
  return [
    ...anchorChanges(situation, assessment.aim),
    ...steps.filter(({ key }) => !moving.has(machineOf(key))).map((step) => changeOf(step, context.name)),
    ...machineChanges(intents, resolved, fieldsOf),
    ...start.map(({ name }) => plainChange("update", "machine", name, "machines", { summary: "is started" })),
    ...(api ? await planCertificates(api, resolved.spec, observation.sightings) : []),
    ...(await clusterChanges(context, assessment)),
  ];
}

function anchorChanges({ anchor, record, source, hasMachines, observation }: Situation, { until }: Aim): Change[] {
  const { protect } = source.cluster.spec;
  if (!anchor) return [plainChange("create", "anchor", record.name, "cluster", { summary: "marks the name as taken" })];
  const building = until === "servers" && observation.fleet.machines.some(({ server }) => server === "building");
  const forming = until === "ready" && hasMachines && anchor.phase !== "initialised";
  const fields = [
    ...(anchor.protect === protect ? [] : [{ field: "protect", from: `${anchor.protect}`, to: `${protect}` }]),
    ...(forming || building
      ? [{ field: "phase", from: anchor.phase, to: forming ? "initialised" : "servers active" }]
      : []),
  ];
  return fields.length > 0 ? [plainChange("update", "anchor", record.name, "cluster", { fields })] : [];
}

async function clusterChanges(context: Context, assessment: Omit<Assessment, "plan">): Promise<Change[]> {
  const { situation, resolved, intents, addons } = assessment;
  const { link, observation, initialised } = situation;
  if (!link) return addons && !initialised && !assessment.deferred ? planAddons(addons, undefined) : [];
  const [upkeep, installed] = await Promise.all([
    new Upkeep(link.kubernetes, resolved, intents).changes(observation, assessment.aim.followFile),
    addons ? planAddons(addons, addonContext(context, assessment, observation.cloud, link.kubernetes)) : [],
  ]);
  return [...upkeep, ...installed];
}

/** What a person should know before approving. */
function caveats(situation: Situation, aim: Aim, changes: Change[]): Problem[] {
  const problems: Problem[] = [];
  if (situation.initialised && situation.silence) {
    const problem = unreachable(situation);
    const hint = "These changes may be why. Once they are made, apply plans the machines and add-ons.";
    problems.push(changes.length > 0 && !aim.intents ? { ...problem, severity: "warning", hint } : problem);
  }
  if (
    situation.hasMachines &&
    changes.some(({ kind, action, purpose }) => kind === "floatingIP" && action === "create" && purpose === "endpoint")
  ) {
    const message = `The floating IP ${situation.record.pinned.floatingIP} is gone, and the cloud may give another address.`;
    problems.push(
      warning("floating-ip-lost", message, {
        hint: "If so, `davit replace CLUSTER control-plane` puts it in the API's certificates.",
      }),
    );
  }
  return problems;
}
