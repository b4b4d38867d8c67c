import { DavitError, error, failure, type Problem } from "../base/problems.ts";
import { bastionName } from "../blueprint/names.ts";
import { readingBackup } from "../bootstrap/rotation.ts";
import { fetchConsole } from "../cluster/console.ts";
import { type Context, type Target, withContext } from "../cluster/context.ts";
import { observeApplied } from "../cluster/existing.ts";
import { cacheOf, explainNotFound, fingerprint, type Identity, identify } from "../cluster/identity.ts";
import { findAhead, hasLaterKeys, isAhead, keysRotated, laterKeys } from "../cluster/key-status.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { PlanOptions, RepairOptions } from "../cluster/options.ts";
import { checkAppliedContents } from "../cluster/pools.ts";
import type { Outcome } from "../cluster/results.ts";
import type { Check, Planner } from "../cluster/task.ts";
import { survey } from "../engine/diff.ts";
import { KINDS } from "../resources/kinds.ts";
import { META } from "../resources/marker.ts";
import { type Command, proposer } from "../runner/propose.ts";
import { type Propose, Runner } from "../runner/run.ts";
import { CONTROL_PLANE } from "../spec/pools.ts";
import type { ClusterSource } from "../spec/source.ts";
import type { Backup } from "../store/backup-format.ts";
import { findClusters, type KnownCluster } from "../store/lineage.ts";
import type { ClusterRecord } from "../store/record.ts";
import { writeRecord } from "../store/records.ts";
import { awaitOwnAddons, checkOwnAddons, forgetLostBalancers, updateOwnAddons } from "../tasks/after-restore.ts";
import { updateAnchor } from "../tasks/anchor.ts";
import { backupTasks } from "../tasks/backup.ts";
import { convergeCloud } from "../tasks/cloud.ts";
import { chooseTooNew, implyLostMachines, namingNodes, previewRejoin, sparingFailedWorkers } from "../tasks/rejoin.ts";
import { askOldControlPlane, bootFromSnapshot, decideRestore } from "../tasks/restore.ts";
import { noteRestoredKeys } from "../tasks/restored-keys.ts";
import { planRevival, revivedRecord } from "../tasks/revival.ts";
import { controlPlaneServers } from "../tasks/standby.ts";
import { applying, replacing } from "./commands.ts";
import { type BackupChoice, chooseCloud, findBackup, sourceFor } from "./restore-source.ts";

export interface RestoreOptions extends RepairOptions, BackupChoice, Pick<PlanOptions, "catchUp"> {
  /** Only put the backup's keys back in a store that has lost them, and leave the cluster as it is. */
  keysOnly?: boolean;
  /** Vouches that the cluster no longer runs in the other project or region that the backup or the store names. */
  originalIsGone?: boolean;
}

/** The cluster that the cloud holds under the name. */
type Present = { id: string; ca: string };

/** Rebuilds the control plane from a backup, and the workers carry on. A cluster that is gone is made anew. */
export async function restore(target: Target, options: RestoreOptions = {}): Promise<Outcome> {
  const cloud = await chooseCloud(target, options);
  return withContext(target, { ...options, cloud }, async (context) => {
    const identity = await identifyHere(context);
    if (options.keysOnly && !identity.anchor) throw await explainNotFound(context);
    const present = await findPresent(context, identity);
    const known = await findClusters(context.store, context.name);
    const backup = await findBackup(context, present ? kinOf(context, present, known) : known, options);
    assertFits(context, backup, present);

    const revival = present ? undefined : planRevival(context, backup.record, known, options.originalIsGone);
    const isOutrun = !revival && (await checkOutrun(context, identity, backup));
    if (isOutrun && !options.keysOnly) throw new DavitError([keysRotated(context.name)]);
    const stored = isOutrun ? undefined : identity.record;
    const record = revival?.record ?? stored ?? recordFrom(context, backup, present?.id);
    const source = sourceFor(context, record, backup, (identity.anchor ?? record.cluster.spec).protect);
    if (options.keysOnly) return restoreKeys(context, source, { ...identity, record });
    if (!backup.snapshot.isWhole) {
      const hint = "Use an earlier backup.";
      throw failure("backup-damaged", "The snapshot in the backup does not match its own checksum.", { hint });
    }

    const runner = new Runner(context, { ...identity, record });
    const rebuild = proposer(context, source, rebuilding(backup, revival?.planner));
    const first = await runner.run(asRestore(rebuild, backup));
    if (!first.applied) return first;
    const whole = await runner.run(proposer(context, source, rejoining(backup)), { approved: first });
    return { ...whole, changes: namingNodes(whole.changes, first) };
  });
}

/** One machine takes the snapshot. */
function rebuilding(backup: Backup & { entry?: string }, revive?: Planner): Command {
  const wish = { occasion: { before: "restore" as const, subject: String(backup.takenAt) }, spare: backup.entry };
  const backupFirst: Planner = async (_desired, _observed, read) => {
    const summary = "of the state that the restore replaces";
    return backupTasks(read.context, await read.once(askOldControlPlane), wish, { summary, required: true });
  };
  return {
    name: "restore",
    planners: [
      backupFirst,
      updateAnchor,
      ...(revive ? [revive] : []),
      noteRestoredKeys(backup.record),
      convergeCloud,
      bootFromSnapshot(backup),
      previewRejoin(backup.record),
    ],
    decide: decideRestore(backup),
    checks: [checkProtection, checkBastion, checkContents, checkOwnAddons(backup.record)],
    askKubernetes: false,
  };
}

/** The other machines join it, or are made anew, and the snapshot learns what has become of the cloud. */
function rejoining({ record }: Backup): Command {
  const command = replacing(chooseTooNew, [implyLostMachines, forgetLostBalancers, updateOwnAddons(record)]);
  return {
    ...command,
    name: "restore",
    resumes: true,
    decide: sparingFailedWorkers(command.decide),
    planners: [...command.planners, awaitOwnAddons(record)],
  };
}

/** A cluster that is gone keeps its keys, and `maxSurge: 0` is no way out of a full quota. */
function asRestore(propose: Propose<LockedCluster>, backup: Backup): Propose<LockedCluster> {
  const hint =
    "Free some quota, or ask the cloud's operator for more. The old control plane is kept until the new machine answers. To make room, delete a worker's server; the restore recreates it.";
  const rehinted = (each: Problem): Problem => (each.code === "quota-exceeded" ? { ...each, hint } : each);
  return async (identity) => {
    const record = identity.record && {
      ...identity.record,
      keys: readingBackup(identity.record.keys, backup.record.keys),
    };
    const reviving = { ...identity, record, keepsKeys: true };
    // The second plan finishes the entry in the history.
    const { plan, finish: _, ...proposal } = await propose(reviving);
    const hasOld = plan.machines.some(({ pool, id }) => pool === CONTROL_PLANE && id !== null);
    return { ...proposal, plan: hasOld ? { ...plan, problems: plan.problems.map(rehinted) } : plan };
  };
}

/** Else the control plane would be stopped for a snapshot that cannot be sent. */
const checkBastion: Check = ({ record, cloud }) => {
  const bastion = cloud.servers.find(({ name }) => name === bastionName(record.name));
  if (!bastion || !isAhead(record, bastion)) return [];
  const hint = `Use a later backup. If there is none, run \`openstack server delete ${bastion.id}\`, and the restore creates a new bastion.`;
  return [error("keys-mismatch", `${bastion.name} has keys from a rotation that came after this backup.`, { hint })];
};

/** A file that is given says itself what new machines are to get. */
const checkContents: Check = (observed, { context }) => (context.source ? [] : checkAppliedContents(observed));

/** Only a machine that an earlier try did not get as far as running Kubernetes is known to hold no data. */
const checkProtection: Check = async (observed, read) => {
  const { os, name } = read.context;
  if (!observed.source.cluster.spec.protect) return [];
  const { api } = await read.once(askOldControlPlane);
  for (const seen of controlPlaneServers(observed)) {
    const mayWait = api.state !== "up" && seen.standing?.server.metadata[META.task] === "restore";
    const console = mayWait ? await fetchConsole(os, seen) : undefined;
    if (!seen.machine.booted || (console && console.lines.length > 0 && !console.done)) continue;
    const hint = "Set spec.protect to false and apply, then restore.";
    const message = `The cluster ${name} is protected, and a restore would delete ${seen.machine.name}.`;
    return [error("cluster-protected", message, { hint, path: ["spec", "protect"] })];
  }
  return [];
};

/** A record of this name in another project or region is no mistake here: that may be the cluster to bring back. */
function identifyHere(context: Context): Promise<Identity> {
  return identify(context).catch((thrown) => {
    if (thrown instanceof DavitError && thrown.code === "project-mismatch") return { claims: [] };
    throw thrown;
  });
}

async function findPresent(context: Context, { anchor, record }: Identity): Promise<Present | undefined> {
  if (anchor || !record) return anchor;
  const found = await survey(cacheOf(context, record.id, []), KINDS);
  return found.some(({ kind }) => kind.delete) ? { id: record.id, ca: fingerprint(record) } : undefined;
}

/** The cluster itself, and what it was before it was restored here. */
function kinOf({ os, name }: Context, { id }: Present, known: KnownCluster[]): KnownCluster[] {
  const own = known.find((each) => each.id === id);
  if (!own) return [{ id, name, projectID: os.project.id, region: os.region }];
  return known.filter(({ lineage }) => lineage === own.lineage);
}

function assertFits({ name }: Context, { record }: Backup, present: Present | undefined): void {
  if (record.name === name && (!present || present.ca === fingerprint(record))) return;
  const message = `The backup is of the cluster ${record.name} (${record.id}), not of ${name}${present ? ` (${present.id})` : ""}.`;
  const hint =
    record.name === name
      ? "To restore the earlier cluster of this name, destroy the current one first."
      : "A backup can be restored only under its cluster's name.";
  throw failure("backup-mismatch", message, { hint });
}

/** The store is a copy from before a rotation, and the backup has later keys. */
async function checkOutrun(context: Context, { anchor, record }: Identity, backup: Backup): Promise<boolean> {
  if (!record || !hasLaterKeys(backup.record, record)) return false;
  return findAhead(record, (await observeApplied(context, { anchor, record })).machines).length > 0;
}

/** For a store that has lost the record. The backup may be from before the cluster moved here. */
function recordFrom(context: Context, { record }: Backup, id = record.id): ClusterRecord {
  return id === record.id ? record : { ...revivedRecord(context, record), id, generation: undefined };
}

async function restoreKeys(
  context: Context,
  source: ClusterSource,
  identity: Identity & { record: ClusterRecord },
): Promise<Outcome> {
  const { plan } = await proposer(context, source, applying("prerequisites"))(identity);
  const outdated = laterKeys(identity.record, (await observeApplied(context, identity)).machines);
  if (outdated.length > 0) throw new DavitError(outdated);
  await writeRecord(context.store, identity.record);
  return { ...plan, changes: [], problems: [], applied: true, timeline: [] };
}
