// An autoscaled pool may have machines of several flavors.

import { META } from "../resources/marker.ts";
import type { Instance } from "../resources/server.ts";
import type { ResolvedPool, ShapedPool } from "./resolved.ts";

const HASH = `${META.shape}flavor`;

/** The pool once for each of its flavors, its own first. Two names for one flavor count once. */
export function variantsOf(pool: ResolvedPool): ResolvedPool[] {
  const all = [pool, ...(pool.otherFlavors ?? []).map((other) => ({ ...pool, ...other }))];
  const ids = all.map(({ launch }) => launch?.flavor?.id);
  return all.filter((_, index) => ids.indexOf(ids[index]) === index);
}

export function withFlavor(pool: ResolvedPool, flavor: string | undefined): ResolvedPool {
  const other = pool.otherFlavors?.find((each) => each.flavor === flavor);
  return other ? { ...pool, ...other } : pool;
}

export function hasFlavor({ shape, launch }: ResolvedPool, { metadata, size }: Instance): boolean {
  return (
    shape[HASH] === metadata[HASH] || (size?.original_name !== undefined && size.original_name === launch?.flavor?.name)
  );
}

/** The entry of `autoscaling.flavors` that a server was made with, unless that is the pool's own flavor. */
export function otherFlavorOf(pool: ShapedPool | undefined, { metadata }: Instance): string | undefined {
  return pool?.otherFlavors?.find(({ shape }) => shape[HASH] === metadata[HASH])?.flavor;
}

export function offersFlavorOf(pool: ShapedPool, server: Instance): boolean {
  return pool.shape[HASH] === server.metadata[HASH] || otherFlavorOf(pool, server) !== undefined;
}
