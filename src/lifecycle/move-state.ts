import { type Target, withContext } from "../cluster/context.ts";
import { explainNotFound, identify, keysMissing } from "../cluster/identity.ts";
import { Lease } from "../cluster/lease.ts";
import type { Options } from "../cluster/options.ts";
import { findClusters } from "../store/lineage.ts";
import { moveCluster } from "../store/move.ts";
import { openStore } from "../store/open.ts";
import type { Store } from "../store/store.ts";

/**
 * Moves a cluster's keys and backups to another store, under the lease, so that no run writes to the old one meanwhile.
 * What is left of earlier clusters of that name goes along.
 */
export function moveState(
  target: Target,
  to: string | Store,
  options: Options = {},
): Promise<{ entries: string[]; location: string }> {
  return withContext(target, options, async (context) => {
    const { os, env, clock, signal, store } = context;
    const { anchor } = await identify(context);
    const gone = (await findClusters(store, context.name)).filter(({ id, record }) => !record && id !== anchor?.id);
    if (!anchor && gone.length === 0) throw await explainNotFound(context);
    if (anchor && (await store.entries(anchor.id)).length === 0) throw keysMissing(context);
    const destination =
      typeof to === "object" ? to : await openStore({ state: to, env, clock, signal, cloud: async () => os });
    if (anchor) await Lease.take(context, anchor);
    const entries: string[] = [];
    for (const { id } of [...gone, ...(anchor ? [anchor] : [])])
      entries.push(...(await moveCluster(store, destination, id)));
    return { entries, location: destination.location };
  });
}
