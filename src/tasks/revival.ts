// Bringing back a cluster that is gone, in its own place or in another project or region.

import { randomBytes } from "node:crypto";
import { failure, type Problem, warning } from "../base/problems.ts";
import { plainChange } from "../cluster/changes.ts";
import type { Context } from "../cluster/context.ts";
import { generationAfterRevival } from "../cluster/generation.ts";
import { hasLaterKeys, oldKeysRestored } from "../cluster/key-status.ts";
import type { Planner } from "../cluster/task.ts";
import { withEarlier } from "../store/age.ts";
import { isIn, type KnownCluster } from "../store/lineage.ts";
import type { ClusterRecord } from "../store/record.ts";
import { removeRecord } from "../store/records.ts";
import { removeTombstone, tombstoneOf } from "../store/tombstone.ts";

/** Two clusters with the same keys and workloads would both act on the outside world, so the original must be gone. */
export function planRevival(
  context: Context,
  backedUp: ClusterRecord,
  known: KnownCluster[],
  originalIsGone = false,
): { record: ClusterRecord; planner: Planner } {
  const { os, store, name } = context;
  const family = known.filter(({ lineage }) => lineage === tombstoneOf(backedUp).lineage);
  const records = family.flatMap(({ record }) => record ?? []);
  const elsewhere = records.filter(({ pinned }) => !isIn(os, pinned));
  const isAccountedFor = isIn(os, backedUp.pinned) || family.some(({ id }) => id === backedUp.id);
  const [alive] = isAccountedFor ? elsewhere : [backedUp];
  if (alive && !originalIsGone) {
    throw failure("original-may-run", `The cluster ${name} may still be running in ${placeOf(alive)}.`, {
      hint: "To restore it there, use that project's credentials. To move it here, destroy it there first; if that cloud is lost, add --original-is-gone.",
    });
  }
  const last = withLaterKeys(records.find(({ pinned }) => isIn(os, pinned)) ?? elsewhere[0] ?? backedUp, backedUp);
  // The tombstone goes, and may have the only key to the backups that were taken after a rotation.
  const later = family.filter(({ epoch = 0 }) => epoch > (last.keys.epoch ?? 0));
  const backupIdentity = later
    .sort((a, b) => (a.epoch ?? 0) - (b.epoch ?? 0))
    .reduce((earlier, each) => withEarlier(each.backupIdentity ?? earlier, earlier), last.keys.backupIdentity);
  const record = revivedRecord(context, { ...last, keys: { ...last.keys, backupIdentity } });
  if (later.length > 0) record.oldKeysRestoredAt = new Date(context.clock.now()).toISOString();
  async function run(): Promise<void> {
    await removeTombstone(store, record.id);
    for (const { id } of elsewhere) await removeRecord(store, id);
  }
  const changes = elsewhere.map((each) =>
    plainChange("delete", "record", name, "cluster", {
      summary: `of the original in ${placeOf(each)}; its backups stay`,
    }),
  );
  const problems = [
    ...(isIn(os, backedUp.pinned) ? [] : [restoredElsewhere(context, backedUp)]),
    ...(later.length > 0 ? [oldKeysRestored(name)] : []),
  ];
  return { record, planner: () => [{ changes, problems, run }] };
}

/** The store may be a copy from before a rotation. No machine is left that needs its keys. */
function withLaterKeys(stored: ClusterRecord, backedUp: ClusterRecord): ClusterRecord {
  if (!hasLaterKeys(backedUp, stored)) return stored;
  const { keys, hashKey, rotationGeneration } = backedUp;
  const backupIdentity = withEarlier(keys.backupIdentity, stored.keys.backupIdentity);
  return { ...stored, keys: { ...keys, backupIdentity }, hashKey, rotationGeneration };
}

/**
 * In its own place the cluster keeps its id, by which it finds its volumes and backups. Elsewhere it gets a new one, so
 * that what is left of the original is never taken for it.
 */
export function revivedRecord({ os, clock }: Context, { adoption: _, ...last }: ClusterRecord): ClusterRecord {
  const pinned = { authURL: os.config.authURL, projectID: os.project.id, region: os.region };
  const generation = generationAfterRevival(last.generation, clock.now());
  if (isIn(os, last.pinned)) return { ...last, pinned, generation };
  const { spec } = last.cluster;
  const cluster = { ...last.cluster, spec: { ...spec, cloud: undefined, region: spec.region && os.region } };
  const id = randomBytes(6).toString("hex");
  return {
    ...last,
    id,
    cluster,
    pinned,
    generation,
    credentials: [],
    autoscalerCredentials: undefined,
    leftCredentials: undefined,
  };
}

function restoredElsewhere({ os }: Context, backedUp: ClusterRecord): Problem {
  const message = `The backup is from ${placeOf(backedUp)}, and the cluster is restored in the project ${os.project.name} in ${os.region}.`;
  return warning("restored-elsewhere", message, { hint: "The data of its volumes is not restored." });
}

function placeOf({ pinned }: ClusterRecord): string {
  return `the project ${pinned.projectID} in ${pinned.region || "its region"} of ${pinned.authURL}`;
}
