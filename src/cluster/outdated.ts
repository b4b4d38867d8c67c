// The old and new values of the fields for which a machine is replaced. Pure.
import { changedFields, shapeOf } from "../blueprint/shape.ts";
import type { Pool } from "../spec/pools.ts";
import type { ObservedMachine } from "./machines.ts";
import type { Change } from "./results.ts";

/** Short, and never secret, as files, commands and a proxy's URL may be. */
const SHOWN = ["version", "image", "flavor", "keypair", "rootVolume", "serverGroup", "configDrive"] as const;

interface Pools {
  clusterID: string;
  /** As the file was last applied. */
  applied: readonly Pool[];
  wanted: readonly Pool[];
}

/** A server carries only hashes, so an old value is shown where the last applied file has the one that was hashed. */
export function outdatedFields({ machine, standing }: ObservedMachine, pools: Pools): NonNullable<Change["fields"]> {
  const [applied, wanted] = [pools.applied, pools.wanted].map((all) => all.find(({ name }) => name === machine.pool));
  if (!standing || !wanted) return [];
  return SHOWN.filter((field) => machine.outdated.includes(field)).flatMap((field) => {
    const old = field === "version" ? machine.version : applied?.[field];
    const differing = changedFields(shapeOf(pools.clusterID, { [field]: old }), standing.server.metadata);
    return differing.includes(field) ? [] : [{ field, from: shown(old), to: shown(wanted[field]) }];
  });
}

function shown(value: unknown): string | undefined {
  return typeof value === "string" ? value : JSON.stringify(value);
}
