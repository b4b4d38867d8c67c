// The volumes that a destroy leaves. Only the cluster's id finds them, so its tombstone keeps that.

import { DavitError } from "../base/problems.ts";
import { changeOf } from "../cluster/changes.ts";
import type { Context } from "../cluster/context.ts";
import { cacheOf } from "../cluster/identity.ts";
import { engineOf } from "../cluster/locked.ts";
import type { Locked, Task } from "../cluster/task.ts";
import { deleteAll } from "../engine/delete.ts";
import { diff, survey } from "../engine/diff.ts";
import type { Marker } from "../resources/anchor.ts";
import { persistentVolume } from "../resources/cluster-made.ts";
import { findClusters, isIn } from "../store/lineage.ts";
import { readTombstone, settleTombstone } from "../store/tombstone.ts";
import type { DestroyPlanner } from "./teardown.ts";

export const rememberVolumes: DestroyPlanner = ({ id, kinds, cache }, { os, store, name }) => {
  if (!id || kinds.includes(persistentVolume)) return [];
  async function run(): Promise<void> {
    if ((await cache.current(persistentVolume)).length === 0) return;
    const known = { id, name, projectID: os.project.id, region: os.region };
    try {
      await settleTombstone(store, { ...known, ...(await readTombstone(store, id)), keptVolumes: true });
    } catch (thrown) {
      // A destroy needs no store.
      if (!(thrown instanceof DavitError)) throw thrown;
    }
  }
  return [{ changes: [], run }];
};

/** For a name whose clusters are all gone. An anchor with the `marker` keeps a restore away while the tasks run. */
export async function planKeptVolumes(
  context: Context,
): Promise<{ marker: Marker; tasks: Task<Locked>[] } | undefined> {
  const { os, store, name } = context;
  const gone = (await findClusters(store, name)).filter((each) => !each.record && isIn(os, each));
  const plans = gone.map(async (tombstone) => {
    const cache = cacheOf(context, tombstone.id, []);
    const kinds = [persistentVolume];
    const found = await survey(cache, kinds);
    async function run(): Promise<void> {
      await deleteAll({ ...engineOf(context, cache, () => true), kinds }, found);
      await settleTombstone(store, { ...tombstone, keptVolumes: false });
    }
    return { id: tombstone.id, changes: diff([], found).map((step) => changeOf(step, name)), run };
  });
  const tasks = (await Promise.all(plans)).filter(({ changes }) => changes.length > 0);
  const [first] = tasks;
  if (!first) return undefined;
  const marker: Marker = { id: first.id, ca: "0".repeat(16), phase: "created", protect: false };
  return { marker, tasks: [...tasks, { changes: [], run: ({ lease }) => lease.dissolve() }] };
}
