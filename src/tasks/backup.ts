// Backups: before a step that could lose etcd's data, and when one is due.

import { SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { DavitError, failure, type Problem, warning } from "../base/problems.ts";
import { type Chunks, watched } from "../base/stream.ts";
import { plainChange } from "../cluster/changes.ts";
import type { ClusterConnection } from "../cluster/connection.ts";
import type { Context } from "../cluster/context.ts";
import { isUpgrade } from "../cluster/desired.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Locked, Planner, Task } from "../cluster/task.ts";
import { plannedUpdates } from "../cluster/updates.ts";
import { META } from "../resources/marker.ts";
import { healthOf } from "../rollout/fleet.ts";
import { runningVersions } from "../rollout/guards.ts";
import type { Spec } from "../spec/cluster.ts";
import { milliseconds } from "../spec/units.ts";
import { recipientOf } from "../store/age.ts";
import { listStoredBackups, type Occasion, type StoredBackup, saveBackup } from "../store/backup.ts";
import { sealBackup } from "../store/backup-format.ts";

interface Wish {
  occasion?: Occasion;
  /** An entry that must not be pushed out. */
  spare?: string;
  /** Besides those of the file. */
  recipient?: string;
}

/** It comes before the record changes, so that the backup holds the file that goes with its data. */
export const backupBeforeChange: Planner = (desired, observed, { context }) => {
  const { fleet } = observed;
  const controlPlane = fleet.machines.filter(({ role }) => role === "controlPlane");
  const leaving = controlPlane.filter((each) => desired.intents.leaving.some(({ name }) => name === each.name));
  const hasBegun = runningVersions(fleet).includes(desired.record.cluster.spec.kubernetes.version);
  const upgrades = isUpgrade(desired, observed) && !hasBegun;
  // On the way from one member there are two, and the loss of either ends etcd.
  const outgrowsOne =
    fleet.online && controlPlane.length === 1 && desired.intents.adding.some(({ role }) => role === "controlPlane");
  if (leaving.length === 0 && !upgrades && !outgrowsOne) return [];
  // What is broken holds nothing that the others lack, and to wait with its repair risks the quorum.
  const required = upgrades || leaving.some((each) => healthOf(each, fleet) === "healthy");
  return tasksBeforeChange(context, observed, required);
};

function tasksBeforeChange(context: Context, observed: Observed, required: boolean): Task<Locked>[] {
  // While a change is stuck, machines that fail to join come and go, and the oldest stays as it is.
  const oldest = observed.machines.find(({ machine }) => machine.role === "controlPlane");
  const { [META.version]: version, [`${META.shape}etcd`]: etcd } = oldest?.standing?.server.metadata ?? {};
  const occasion: Occasion = { before: "change", subject: [oldest?.machine.name, version, etcd].join() };
  return backupTasks(context, observed, { occasion }, { summary: "before the control plane changes", required });
}

/** Without the operator, nothing but `apply` runs that could keep to `backup.every`. */
export const backupIfChangingOrDue: Planner = async (desired, observed, read) => {
  const { context } = read;
  const beforeChange = await backupBeforeChange(desired, observed, read);
  if (beforeChange.length > 0) return beforeChange;
  // A machine that undoes a change puts back etcd's flags, and not what they did to its data. It may also be the cure.
  const changesEtcd = plannedUpdates(desired, observed).some(
    ({ fields, restarts }) => restarts.includes("etcd") && !fields.includes("version"),
  );
  if (changesEtcd) return tasksBeforeChange(context, observed, false);
  const { spec } = observed.source.cluster;
  if (!spec.backup.every || observed.api.state !== "up") return beforeChange;
  const newest = (await listStoredBackups(context.store, observed.record.id)).at(-1);
  if (dueAt(spec, newest) > context.clock.now()) return [];
  return backupTasks(context, observed, {}, { summary: `is due every ${spec.backup.every}`, required: false });
};

export function dueAt({ backup: { every } }: Spec, newest: StoredBackup | undefined): number {
  return every ? (newest?.takenAt ?? -Infinity) + milliseconds(every) : Infinity;
}

/** None unless the API answers. If a `required` backup fails, so does the run. */
export function backupTasks(
  context: Context,
  observed: Observed,
  wish: Wish,
  { summary, required }: { summary: string; required: boolean },
): Task<Locked>[] {
  const { api, record } = observed;
  if (api.state !== "up" || context.options.backup === false) return [];
  const { connection } = api;
  async function run(): Promise<Problem[]> {
    try {
      await takeBackup(context, observed, connection, wish);
      return [];
    } catch (cause) {
      if (!(cause instanceof DavitError)) throw cause;
      const message = `No backup was taken. ${cause.message}`;
      if (!required) return [warning("backup-not-taken", message, { hint: "Fix that, and run `davit backup`." })];
      const hint =
        "Nothing has been changed. Fix the cause and run the command again, or add --no-backup to skip the backup.";
      throw failure("backup-not-taken", message, { hint, cause });
    }
  }
  return [{ changes: [plainChange("create", "backup", record.name, "cluster", { summary })], run }];
}

/** Takes a verified snapshot of etcd, and stores it with the cluster's keys and last applied file. */
export function takeBackup(
  context: Context,
  { record, machines, fleet, source }: Observed,
  { etcd }: ClusterConnection,
  { recipient, ...wish }: Wish,
): Promise<{ entry: string; bytes: number }> {
  const { store, clock, timeline, heartbeat } = context;
  return timeline.span({ title: "back up etcd" }, async () => {
    const nodes = snapshotSources(machines);
    const { recipients, keep } = source.cluster.spec.backup;
    const named = recipients.length > 0 ? recipients : [await recipientOf(record.keys.backupIdentity)];
    const to = recipient ? [...named, recipient] : named;
    const kubernetesVersion = runningVersions(fleet).at(-1) ?? record.cluster.spec.kubernetes.version;
    const takenAt = clock.now();
    let bytes = 0;
    async function* sealed(node: string): Chunks {
      bytes = 0;
      const snapshot = await etcd.snapshot(node);
      yield* watched(sealBackup({ record, snapshot, takenAt, kubernetesVersion }, to), (chunk) => {
        bytes += chunk.length;
        // Not awaited: an upload to Swift may hold the only slot for requests. A lost lease stops the next write.
        heartbeat().catch(() => {});
      });
    }
    const entry = await poll(context, { every: 2 * SECOND }, ({ number }) => {
      const fromNext = (): Chunks => sealed(nodes[number % nodes.length] ?? "");
      return saveBackup(store, record.id, fromNext, { ...wish, takenAt, keep }).catch((thrown): undefined => {
        const wasCut = thrown instanceof DavitError && ["etcd-failed", "kubernetes-unreachable"].includes(thrown.code);
        if (!wasCut || number === 2) throw thrown;
      });
    });
    return { entry, bytes };
  });
}

/** The leader first. It serves even with an alarm raised, as when etcd is full and a backup matters most. */
function snapshotSources(machines: ObservedMachine[]): string[] {
  const usable = machines.filter(({ member }) => member?.leader || (member?.healthy && !member.learner));
  const leaderFirst = usable.sort((a, b) => Number(b.member?.leader) - Number(a.member?.leader));
  if (leaderFirst.length > 0) return leaderFirst.map(({ machine }) => machine.name);
  throw failure("etcd-unhealthy", "No member of etcd is healthy enough to back up.", { hint: "See `davit status`." });
}
