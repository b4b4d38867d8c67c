// Takes over a cluster that Cluster API runs. It changes nothing that the cluster would notice: it pauses Cluster API,
// keeps the keys, and marks the resources. The plan is that of an ordinary apply, made as if the marks were on.

import { existsSync } from "node:fs";
import { DavitError, failure, hasErrors, note, type Problem } from "../base/problems.ts";
import { adoptionStatus } from "../cluster/adoption-status.ts";
import { unreachable } from "../cluster/api-state.ts";
import { plainChange, planHash } from "../cluster/changes.ts";
import { connectCluster } from "../cluster/connection.ts";
import { type Context, located, withContext } from "../cluster/context.ts";
import { hasherOf } from "../cluster/drift.ts";
import { saveRecord } from "../cluster/generation.ts";
import { actorOf, markFinished, withEntry } from "../cluster/history.ts";
import {
  cacheOf,
  createRecord,
  type Identity,
  identify,
  keysMissing,
  lastSource,
  markerOf,
} from "../cluster/identity.ts";
import { readPools } from "../cluster/pools.ts";
import type { Change, Outcome } from "../cluster/results.ts";
import type { Locked, Task } from "../cluster/task.ts";
import { all } from "../engine/delete.ts";
import { applying } from "../lifecycle/commands.ts";
import { draftPlan, observeThrough } from "../runner/propose.ts";
import { type Proposal, Runner } from "../runner/run.ts";
import type { ClusterSource } from "../spec/source.ts";
import type { ClusterRecord } from "../store/record.ts";
import { backupTasks } from "../tasks/backup.ts";
import { deriveSource, settleFile, withEndpoint } from "./cluster-file.ts";
import { convertObjects } from "./convert.ts";
import { checkFleetHealth, describeFirstApply, describeLeft } from "./differences.ts";
import { checkAppliers } from "./gitops.ts";
import { assumeMarked, checkUnclaimed, formerResources, type Holding, holdingsOf } from "./holdings.ts";
import { keepImages } from "./images.ts";
import { type AdoptionInventory, takeInventory } from "./inventory.ts";
import { assertSameCluster, readKeys } from "./keys.ts";
import { checkMachineObjects, machinesIn } from "./machines.ts";
import {
  type ClusterObjects,
  inManagement,
  type Management,
  type ManagementOptions,
  ofKind,
  readObjects,
} from "./management.ts";
import { mark } from "./marks.ts";
import { adopterOf, checkAdopter, checkFinalizers, pause } from "./pause.ts";
import { plainPlan } from "./plan.ts";
import { type Running, readRunning } from "./running.ts";

export interface AdoptOptions extends ManagementOptions {
  /** Where the cluster file is written. One that exists is used as it is. Default: NAME.davit.yaml. */
  file?: string;
}

interface Adopting {
  context: Context;
  management: Management;
  file: string;
  /** The file was there before this call. */
  kept: boolean;
}

const ADOPTING = { adopting: true };
const NO_RESOURCES = { subnets: [], servers: [], ports: [], volumes: [], trunks: [], groups: [] };

/** Takes over a running Cluster API cluster, and writes its cluster file. It replaces no machine, and is safe to run again. */
export function adopt(name: string, options: AdoptOptions = {}): Promise<Outcome & { file: string }> {
  const { file = defaultFileOf(name) } = options;
  return inManagement(options, async (management) => {
    // The objects name the region.
    const target = convertObjects(await readSettled(management, name), undefined);
    return withContext(target, options, async (context) => {
      const adopting = { context, management, file, kept: existsSync(file) };
      const runner = new Runner(context, await identify(context, ADOPTING), ADOPTING);
      return { ...(await runner.run((identity) => propose(adopting, identity))), file };
    });
  });
}

export function defaultFileOf(name: string): string {
  return `${name}.davit.yaml`;
}

async function readSettled(management: Management, name: string): Promise<ClusterObjects> {
  const objects = await readObjects(management, name);
  const problems = checkMachineObjects(objects);
  if (problems.length > 0) throw new DavitError(problems);
  return objects;
}

async function propose(adopting: Adopting, { anchor, record: stored }: Identity): Promise<Proposal<Locked>> {
  const { context, management } = adopting;
  const { name } = context;
  const objects = await readSettled(management, name);
  // A record with no anchor is left from a run that died before it had changed anything.
  const earlier = anchor && resumable(context, stored);
  if (earlier) await assertSameCluster(management, earlier);
  const common = { anchor, open: (lease: Locked["lease"]) => ({ context, lease }) };
  if (earlier && anchor.phase === "initialised") {
    const tasks = [
      { ...pause(management, objects, adopterOf(earlier)), problems: checkAdopter(objects, adopterOf(earlier)) },
      keepImages(management, objects, earlier.id),
    ];
    return { ...common, clusterID: earlier.id, tasks, plan: await plainPlan(context, earlier, tasks) };
  }

  const { record: found, holdings, inventory, problems } = await discover(adopting, objects, earlier);
  const source = await settleFile(context, adopting.file, lastSource(found));
  const cache = cacheOf(context, found.id, [source.cluster.spec, found.cluster.spec]);
  assumeMarked(cache, holdings);
  const assumed = { ...markerOf(found, "initialised"), name, groupID: "" };
  const { observed, file } = await observeThrough(
    context,
    { source, record: found, anchor: assumed, cache },
    "patiently",
  );
  if ("reason" in observed.api) throw new DavitError([unreachable(name, observed.api.reason)]);
  const first = await draftPlan(context, observed, file, { ...applying(), thorough: true });
  const { record } = first.desired;

  const wish = { occasion: { before: "change" as const, subject: "adoption" } };
  const tasks: Task<Locked>[] = [
    keepKeys(record, anchor === undefined),
    pause(management, objects, adopterOf(record)),
    keepImages(management, objects, record.id),
    ...backupTasks(context, { ...observed, record }, wish, { summary: "before anything is marked", required: true }),
    markAll(holdings),
    confirm(management, objects, record),
  ];
  const changes = tasks.flatMap((task) => task.changes);
  const hash = planHash(anchor?.id ?? "", changes, first.plan.hash);
  const run = { at: new Date(context.clock.now()).toISOString(), by: actorOf(context), command: "adopt" };
  record.history = withEntry(record, { ...run, plan: hash, file: adopting.file });
  const remarks = [
    ...problems,
    ...first.plan.problems,
    ...checkFleetHealth(observed),
    ...checkFinalizers(objects),
    ...(await checkAppliers(management, objects.cluster, "pause")),
    ...(adopting.kept ? [fileKept(adopting.file)] : []),
    ...describeLeft(inventory, observed),
    ...describeFirstApply(first.plan.changes),
    ...adoptionStatus({ ...record, adoption: undefined }, observed.machines),
  ];
  const machines = first.plan.machines.filter(({ id }) => id);
  return {
    ...common,
    clusterID: record.id,
    record,
    marker: markerOf(record, "adopting"),
    tasks,
    plan: { ...first.plan, changes, hash, machines, quota: [], problems: located(remarks, source) },
    finish: () => markFinished(context, record.id, hash),
  };
}

function resumable(context: Context, record: ClusterRecord | undefined): ClusterRecord {
  const { name, os } = context;
  if (!record) throw keysMissing(context);
  if (!record.adoption) {
    throw failure("adoption-conflict", `Davit has a cluster named ${name} in the project ${os.project.name} already.`, {
      hint: "An adopted cluster keeps its name, and two clusters in a project cannot share one.",
    });
  }
  if (!record.adoption.stage) return record;
  const flag = record.adoption.stage === "undoing" ? "--undo" : "--finish";
  throw failure("adoption-interrupted", `\`davit adopt ${name} ${flag}\` has begun, and has not finished.`, {
    hint: "Run it again.",
  });
}

interface Discovery {
  /** Its file is the one that describes the cluster as it is. */
  record: ClusterRecord;
  inventory: AdoptionInventory;
  holdings: Holding[];
  problems: Problem[];
}

async function discover(
  { context, management, file }: Adopting,
  objects: ClusterObjects,
  earlier: ClusterRecord | undefined,
): Promise<Discovery> {
  const { os, name, options } = context;
  const converted = convertObjects(objects, typeof options.cloud === "string" ? options.cloud : undefined);
  const { spec } = converted.cluster;
  const former = earlier?.adoption?.resources ?? [];
  const inventory = await takeInventory({ os, objects, spec, former }, machinesIn(objects, spec));
  const reachable = withEndpoint(converted, inventory);
  const { keysUnexposed: _, ...base } = earlier ?? (await createRecord(context, reachable));
  const keys = earlier?.keys ?? (await readKeys(management, name, base.keys));
  const known = { ...base, keys, cluster: reachable.cluster, pinned: pinsOf(base, inventory) };
  const running = await askCluster(context, reachable, known, inventory);

  const derived = await deriveSource(management, reachable, { found: inventory, running, path: file });
  const hasher = hasherOf({ record: known });
  const holdings = holdingsOf(inventory, hasher, (await readPools(context, derived, hasher)).pools);
  const refusals = [...checkAdopter(objects, adopterOf(known)), ...checkUnclaimed(holdings, known.id)];
  if (hasErrors(refusals)) throw new DavitError(refusals);
  const record = {
    ...known,
    cluster: derived.cluster,
    contents: derived.contents,
    adopted: Object.fromEntries(inventory.machines.map((machine) => [machine.name, machine.pool])),
    adoption: {
      namespace: management.namespace,
      resources: formerResources(holdings, inventory),
      kubeadmConfig: running.kubeadmConfig,
    },
  };
  return { record, inventory, holdings, problems: derived.problems };
}

function pinsOf({ pinned }: Pick<ClusterRecord, "pinned">, found: AdoptionInventory): ClusterRecord["pinned"] {
  const { type, host, address, floatingIP, balancer } = found.endpoint;
  return {
    ...pinned,
    endpointIP: address,
    hasFloatingIP: floatingIP !== undefined,
    floatingIP: floatingIP?.name,
    nodeHost: type === "external" || host === address ? undefined : host,
    externalNetworkID: found.externalNetworkID,
    loadBalancerProvider: balancer?.live.provider ?? "",
  };
}

async function askCluster(
  context: Context,
  source: ClusterSource,
  record: ClusterRecord,
  { endpoint }: AdoptionInventory,
): Promise<Running> {
  const cloud = { ...NO_RESOURCES, floatingIP: endpoint.floatingIP };
  const connection = await connectCluster(context, { source, record, cloud });
  const probe = await connection?.kubernetes.probe();
  if (connection && probe?.up) return readRunning(connection.kubernetes);
  const problem = unreachable(context.name, probe && !probe.up ? probe.reason : "its endpoint has no address");
  const hint = "Run Davit where the cluster's endpoint can be reached, or set HTTPS_PROXY.";
  throw new DavitError([{ ...problem, hint, path: undefined }]);
}

function fileKept(file: string): Problem {
  return note("cluster-file-kept", `${file} exists, and is used unchanged.`, {
    hint: "Delete the file to have it regenerated.",
  });
}

/** The runner has made the anchor by now. What it takes to undo the rest is stored before any of that begins. */
function keepKeys(record: ClusterRecord, isNew: boolean): Task<Locked> {
  const summary = "reserves the cluster's name, and copies its keys to the store";
  return {
    changes: [plainChange(isNew ? "create" : "update", "anchor", record.name, "cluster", { summary })],
    run: ({ context, lease }) => saveRecord(context, lease, record),
  };
}

function markAll(holdings: readonly Holding[]): Task<Locked> {
  const changes = holdings.flatMap(({ kind, live, purpose, machine }): Change[] => {
    if (machine && kind.name !== "server") return [];
    if (machine)
      return [plainChange("update", "machine", machine, purpose, { summary: "becomes Davit's, and keeps running" })];
    const lent = { borrowedPort: "port", borrowedFloatingIP: "floatingIP" }[kind.name];
    const summary = lent ? "stays yours, and is tagged as in use" : "becomes Davit's";
    return [plainChange("update", lent ?? kind.name, live.name || live.id, purpose, { summary })];
  });
  const run = ({ context }: Locked): Promise<void> =>
    context.timeline.span(
      { title: "mark the resources" },
      async () => void (await all(holdings.map((each) => mark(context, each)))),
    );
  return { changes, run };
}

/** A controller that was at work when the pause came may have begun one more machine. */
function confirm(management: Management, planned: ClusterObjects, record: ClusterRecord): Task<Locked> {
  async function run(locked: Locked): Promise<void> {
    const now = await readSettled(management, record.name);
    const namesIn = (objects: ClusterObjects): string =>
      String(
        ofKind(objects, "Machine")
          .map(({ metadata }) => metadata.name)
          .sort(),
      );
    if (namesIn(now) !== namesIn(planned)) {
      throw failure(
        "plan-outdated",
        `Cluster API has changed the machines of ${record.name} since the plan was made.`,
        {
          hint: "Run the command again, or with --undo.",
        },
      );
    }
    await locked.lease.mark({ phase: "initialised", protect: record.cluster.spec.protect });
  }
  return { changes: [], run };
}
