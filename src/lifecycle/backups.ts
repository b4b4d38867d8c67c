// Both calls work on the store alone, so they work while the cloud is down.

import { failure } from "../base/problems.ts";
import { withStore } from "../cluster/context.ts";
import type { Options } from "../cluster/options.ts";
import { listStoredBackups, type Occasion } from "../store/backup.ts";
import { unlessUnreadable } from "../store/lineage.ts";
import { RECORD, readRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { readTombstone, settleTombstone } from "../store/tombstone.ts";

export interface BackupSummary {
  /** Null where the store has neither the cluster's record nor its tombstone. */
  cluster: string | null;
  clusterID: string;
  /** The store no longer has the cluster's record. */
  destroyed: boolean;
  entry: string;
  takenAt: string;
  /** What Davit was about to do, if it took the backup of its own accord. */
  before: Occasion["before"] | null;
}

export interface PurgeOptions extends Options {
  /** Asked before anything is deleted. Default: approved. */
  approve?: (backups: BackupSummary[]) => boolean | Promise<boolean>;
}

/** Those of the clusters with this name or id, or of all, and oldest first. */
export function listBackups(cluster?: string, options: Options = {}): Promise<{ backups: BackupSummary[] }> {
  return withStore(options, async (store) => ({ backups: await find(store, cluster) }));
}

/** Deletes the backups of the destroyed clusters with this name or id, and then their key. */
export function purgeBackups(
  cluster: string,
  options: PurgeOptions = {},
): Promise<{ backups: BackupSummary[]; applied: boolean }> {
  return withStore(options, async (store) => {
    // A name that a caller has left out must not mean all of them.
    const findGone = async (): Promise<BackupSummary[]> => purgeable(await find(store, cluster ?? ""), cluster, store);
    const shown = await findGone();
    if (options.approve && !(await options.approve(shown))) return { backups: shown, applied: false };
    // A restore may have brought one back meanwhile.
    const backups = (await findGone()).filter(({ entry }) => shown.some((each) => each.entry === entry));
    for (const { clusterID, entry } of backups) await store.remove(clusterID, entry);
    for (const id of new Set(backups.map(({ clusterID }) => clusterID))) {
      const tombstone = await readTombstone(store, id);
      if (tombstone) await settleTombstone(store, tombstone);
    }
    return { backups, applied: true };
  });
}

function purgeable(all: BackupSummary[], cluster: string, { location }: Store): BackupSummary[] {
  const gone = all.filter(({ destroyed }) => destroyed);
  if (gone.length > 0) return gone;
  if (all.length > 0) {
    const hint = "Only a destroyed cluster's backups can be purged. To keep fewer, lower spec.backup.keep.";
    throw failure("backups-in-use", `The cluster ${cluster} has not been destroyed.`, { hint });
  }
  const hint = "`davit backups list` shows the existing backups.";
  throw failure("backup-not-found", `${location} holds no backup of "${cluster}".`, { hint });
}

async function find(store: Store, cluster: string | undefined): Promise<BackupSummary[]> {
  const found: BackupSummary[] = [];
  for (const id of await store.clusterIDs()) {
    const destroyed = !(await store.entries(id)).includes(RECORD);
    const owner = await (destroyed ? readTombstone(store, id) : readRecord(store, id)).catch(unlessUnreadable);
    if (cluster !== undefined && cluster !== id && cluster !== owner?.name) continue;
    for (const { entry, takenAt, before = null } of await listStoredBackups(store, id)) {
      const time = new Date(takenAt).toISOString();
      found.push({ cluster: owner?.name ?? null, clusterID: id, destroyed, entry, takenAt: time, before });
    }
  }
  return found.sort((a, b) => a.takenAt.localeCompare(b.takenAt));
}
