// To the autoscaler, all machines of a node group are alike. So a pool is a group for each of its zones and flavors.

import { hasFlavor, variantsOf } from "../blueprint/flavors.ts";
import type { Resolved, ResolvedPool } from "../blueprint/resolved.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import { META } from "../resources/marker.ts";

export interface Group {
  id: string;
  /** With the group's flavor. */
  pool: ResolvedPool;
  zone?: string;
}

/** A pool with `replicas` has groups too, for its repairs. The autoscaler never hears of those. */
export function nodeGroupsOf({ pools }: Resolved): Group[] {
  return pools.flatMap(variantsOf).flatMap((pool) =>
    (pool.zones?.length ? [...new Set(pool.zones)] : [undefined]).map((zone) => ({
      id: [pool.name, zone, pool.launch?.flavor?.name].filter(Boolean).join("/"),
      pool,
      zone,
    })),
  );
}

/** A machine of a zone or flavor that the file no longer has counts in the nearest group, until `apply` replaces it. */
export function nodeGroupOf(groups: Group[], { machine, standing }: ObservedMachine): Group | undefined {
  const zone = standing?.server.metadata[META.zone] ?? machine.zone;
  const nearness = (group: Group): number =>
    2 * Number(standing !== undefined && hasFlavor(group.pool, standing.server)) + Number(group.zone === zone);
  return groups.filter(({ pool }) => pool.name === machine.pool).sort((a, b) => nearness(b) - nearness(a))[0];
}
