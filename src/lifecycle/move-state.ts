import { type Target, withContext } from "../cluster/context.ts";
import { explainNotFound, identify, keysMissing } from "../cluster/identity.ts";
import { Lease } from "../cluster/lease.ts";
import type { Options } from "../cluster/options.ts";
import { moveCluster } from "../store/move.ts";
import { openStore } from "../store/open.ts";
import type { Store } from "../store/store.ts";

/** Moves a cluster's keys and backups to another store, under the lease, so that no run writes to the old one meanwhile. */
export function moveState(
  target: Target,
  to: string | Store,
  options: Options = {},
): Promise<{ entries: string[]; location: string }> {
  return withContext(target, options, async (context) => {
    const { os, env, clock, signal, store } = context;
    const { anchor } = await identify(context);
    if (!anchor) throw await explainNotFound(context);
    if ((await store.entries(anchor.id)).length === 0) throw keysMissing(context);
    const destination =
      typeof to === "object" ? to : await openStore({ state: to, env, clock, signal, cloud: async () => os });
    await Lease.take(context, anchor);
    return { entries: await moveCluster(store, destination, anchor.id), location: destination.location };
  });
}
