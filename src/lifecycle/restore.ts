import { SECOND } from "../base/clock.ts";
import { failure } from "../base/problems.ts";
import { didYouMean } from "../base/suggest.ts";
import type { ClusterConnection } from "../cluster/connection.ts";
import { type Context, type Target, withContext } from "../cluster/context.ts";
import { fingerprint, type Identity, identify, lastSource, notFound } from "../cluster/identity.ts";
import type { RepairOptions } from "../cluster/options.ts";
import type { Outcome } from "../cluster/results.ts";
import { sendSnapshot } from "../kubernetes/restore.ts";
import type { PoolTarget } from "../rollout/fleet.ts";
import type { Intents } from "../rollout/intents.ts";
import type { ClusterSource } from "../spec/source.ts";
import { minorOf } from "../spec/units.ts";
import { type Backup, listBackups, openBackup } from "../store/backup.ts";
import type { ClusterRecord } from "../store/record.ts";
import { writeRecord } from "../store/records.ts";
import { BootWatch } from "./execute/boot-watch.ts";
import { Execution } from "./execute/execute.ts";
import { type perform, reconnect } from "./execute/perform.ts";
import { removeMachines } from "./execute/remove.ts";
import type { Run } from "./execute/run.ts";
import type { Situation } from "./observe/situation.ts";

export interface RestoreOptions extends RepairOptions {
  /** A backup, or its name in the store. Default: the newest in the store. */
  from?: Uint8Array | string;
  /** age private keys to open it with, besides the one in the store. */
  identities?: readonly string[];
  /** Only put the backup's keys back in a store that has lost them, and leave the cluster as it is. */
  keysOnly?: boolean;
}

/** Rebuilds the control plane from a backup, at the same endpoint. The workers carry on. */
export function restore(target: Target, options: RestoreOptions = {}): Promise<Outcome> {
  return withContext(target, options, async (context) => {
    const identity = await identify(context);
    const backup = await findBackup(context, identity, options);
    if (!identity.anchor) throw await notFound(context);
    if (backup.record.id !== identity.anchor.id || fingerprint(backup.record) !== identity.anchor.ca) {
      throw failure(
        "backup-mismatch",
        `The backup is of the cluster ${backup.record.name} (${backup.record.id}), not of this one (${identity.anchor.id}).`,
        {
          hint: "A backup can only go back to the cluster that it was taken from.",
        },
      );
    }
    const record = identity.record ?? backup.record;
    const source = sourceFor(context, record, backup);
    const execution = new Execution(context, source, { ...identity, record });
    if (options.keysOnly) return restoreKeys(context, execution, record);

    const aim = { until: "ready" as const, followFile: false };
    const first = await execution.carryOut(
      { ...aim, intents: (situation, targets) => restoreIntents(situation, targets, backup) },
      { work: (run) => rebuild(run, backup) },
    );
    return first.applied ? execution.carryOut(aim, { approved: true }) : first;
  });
}

async function restoreKeys(context: Context, execution: Execution, record: ClusterRecord): Promise<Outcome> {
  const { plan } = await execution.assess({ until: "prerequisites", followFile: false });
  await writeRecord(context.store, record);
  return { ...plan, changes: [], problems: [], applied: true, timeline: [] };
}

async function findBackup(
  { store, name }: Context,
  { anchor, record }: Identity,
  { from, identities = [] }: RestoreOptions,
): Promise<Backup> {
  const keys = [...identities, ...(record ? [record.keys.backupIdentity] : [])];
  if (typeof from === "object") return openBackup(from, keys);
  const id = anchor?.id ?? record?.id;
  const entries = id ? (await listBackups(store, id)).map(({ entry }) => entry) : [];
  const entry = from === undefined ? entries.at(-1) : entries.find((each) => each === from);
  const data = id && entry ? await store.read(id, entry) : undefined;
  if (data) return openBackup(data, keys);
  throw failure("backup-not-found", `${store.location} holds no backup ${from ?? `of ${name}`}.`, {
    hint: entries.length > 0 ? didYouMean(from ?? "", entries) : "Name a backup file with --from.",
  });
}

/** A file may change the machines, but etcd's data only suits the minor version that wrote it. */
function sourceFor({ source }: Context, record: ClusterRecord, backup: Backup): ClusterSource {
  const version = backup.kubernetesVersion;
  if (!source) {
    // The control plane's settings go back with its data. The rest, such as who may reach it, stays as it is today.
    const { kubernetes, machineDefaults, controlPlane } = backup.record.cluster.spec;
    const spec = { ...record.cluster.spec, machineDefaults, controlPlane, kubernetes: { ...kubernetes, version } };
    return lastSource({ ...record, cluster: { ...record.cluster, spec } });
  }
  const wanted = source.cluster.spec.kubernetes.version;
  if (minorOf(wanted) === minorOf(version)) return source;
  throw failure("version-skew", `The backup is of Kubernetes ${version}, and the file asks for ${wanted}.`, {
    hint: "Restore by the cluster's name, which takes the version from the backup, and upgrade afterwards.",
    path: ["spec", "kubernetes", "version"],
  });
}

/** One machine takes the snapshot. The others join it in a second phase, like any repair. */
function restoreIntents({ observation }: Situation, [target]: PoolTarget[], backup: Backup): Intents {
  const leaving = observation.fleet.machines
    .filter(({ role }) => role === "controlPlane")
    .map(({ name }) => ({ name, reason: `the control plane goes back to ${new Date(backup.takenAt).toISOString()}` }));
  if (!target) return { leaving, adding: [] };
  // Past every name that the snapshot may hold a Node for: a machine is numbered at most one past the last.
  const { retired, cluster } = backup.record;
  const number = Math.max(target.lastNumber, (retired[target.name] ?? 0) + cluster.spec.controlPlane.replicas + 1) + 1;
  return {
    leaving,
    adding: [
      {
        name: `${target.stem}-${number}`,
        pool: target.name,
        role: target.role,
        zone: target.zones?.[0],
        task: "restore",
      },
    ],
  };
}

async function rebuild(run: Run, { snapshot }: Backup): ReturnType<typeof perform> {
  const { intents, situation } = run.assessment;
  await run.save();
  if (situation.anchor?.phase !== "initialised") await run.lease.mark({ phase: "initialised" });
  await removeMachines(
    run,
    run.observation.fleet.machines.filter(({ role }) => role === "controlPlane"),
  );
  await run.look();
  await run.converge({ planned: intents.adding.map((each) => ({ ...each, tokenLabel: each.name })) });
  await run.look();
  const link = await run.link();
  const founder = intents.adding[0]?.name ?? "";
  await deliver(run, link, founder, snapshot);
  await reconnect(run, link, founder);
  await rebootUnknownWorkers(run);
  return { again: false, problems: [] };
}

/** A worker that is newer than the backup has no Node in it, and a kubelet registers only when it starts. */
async function rebootUnknownWorkers({ context, observation, lease }: Run): Promise<void> {
  for (const { machine, standing } of observation.sightings) {
    if (!standing || machine.role !== "workers" || machine.server !== "running" || machine.node) continue;
    await lease.keep();
    await context.timeline.span({ title: `reboot ${machine.name}` }, () =>
      context.os.nova.servers.reboot(standing.server.id),
    );
  }
}

function deliver(
  run: Run,
  { server, route, etcdClient }: ClusterConnection,
  founder: string,
  snapshot: Uint8Array,
): Promise<void> {
  const { clock, signal, timeline, options } = run.context;
  const watch = new BootWatch(run);
  const etcdCA = run.assessment.record.keys.etcdCA.public;
  return timeline.span({ title: `send the snapshot to ${founder}` }, async () => {
    const delivery = { server, route, etcdCA, ...etcdClient, snapshot, signal, allowHost: options.http?.allowHost };
    while (!(await sendSnapshot({ ...delivery, beforeWrite: () => run.lease.keep() }))) {
      // If only the reply was lost, the machine has gone on without us.
      if ((await watch.check([founder]))[0]?.done) return;
      await run.lease.keep();
      await clock.sleep(2 * SECOND, signal);
    }
  });
}
