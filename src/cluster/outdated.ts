// The old and new values of the fields for which a machine is replaced. Pure.

import { isDeepStrictEqual } from "node:util";
import { changedFields, shapeOf } from "../blueprint/shape.ts";
import type { Cluster } from "../spec/cluster.ts";
import type { Pool } from "../spec/pools.ts";
import { withholdSecrets } from "../spec/secrets.ts";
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

const FLAGS = ["apiServer", "controllerManager", "scheduler", "etcd"] as const;

/** Each flag of the control plane that a machine's replacement changes. Without the applied file, the flags that it gets. */
export function outdatedFlags(
  { machine }: ObservedMachine,
  applied: Cluster,
  wanted: Cluster,
): NonNullable<Change["fields"]> {
  const components = FLAGS.filter((component) => machine.outdated.includes(component));
  if (components.length === 0) return [];
  const [before, after] = [applied, wanted].map((each) => withholdSecrets(each).cluster.spec.kubernetes);
  return components.flatMap((component) => {
    const [old = {}, now = {}] = [before?.[component].extraArgs, after?.[component].extraArgs];
    const isKnown = !isDeepStrictEqual(before?.[component], after?.[component]);
    return Object.keys({ ...old, ...now })
      .filter((flag) => !isKnown || old[flag] !== now[flag])
      .map((flag) => ({ field: `${component} --${flag}`, from: isKnown ? old[flag] : "(unknown)", to: now[flag] }));
  });
}
