// The clusters that a store knows, whether they live or are gone. One name may have stood for several.
import { tolerating } from "../base/problems.ts";
import type { ClusterRecord } from "./record.ts";
import { findRecords } from "./records.ts";
import type { Store } from "./store.ts";
import { readTombstone, type Tombstone, tombstoneOf } from "./tombstone.ts";

/** Without a record, it is gone. */
export type KnownCluster = Tombstone & { record?: ClusterRecord };

/** What is wrong with another cluster's entries does not matter. */
export async function findClusters(store: Store, name: string): Promise<KnownCluster[]> {
  const live = (await findRecords(store, name)).map((record) => ({ ...tombstoneOf(record), record }));
  const ids = (await store.clusterIDs()).filter((id) => !live.some((each) => each.id === id));
  const gone = await Promise.all(ids.map((id) => readTombstone(store, id).catch(unlessUnreadable)));
  return [...live, ...gone.flatMap((each) => (each?.name === name ? [each] : []))];
}

export const unlessUnreadable = tolerating("store-damaged", "store-unreadable", "store-key-mismatch");

export function isIn(
  { project, region }: { project: { id: string }; region: string },
  place: { projectID: string; region: string },
): boolean {
  return place.projectID === project.id && place.region === region;
}
