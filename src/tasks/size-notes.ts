// Notes the sizes of autoscaled pools, wherever their machines alone would tell another.

import { plainChange } from "../cluster/changes.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import { findSize } from "../cluster/sizes.ts";
import type { Planner } from "../cluster/task.ts";
import { readSizeNotes, type SizeNote, writeSizeNotes } from "../kubernetes/size-notes.ts";
import type { PoolTarget } from "../rollout/fleet.ts";

type Member = { pool: string };

/** Before a step of a rollout. */
export function noteStep(cluster: LockedCluster, step: { do: "add" | "remove"; machines: Member[] }): Promise<void> {
  const pools = new Set(step.machines.map(({ pool }) => pool));
  return noteSizes(cluster, ({ name }) => pools.has(name), { [step.do]: step.machines });
}

/** A person may ask for just as many machines as an interrupted run has left. */
export function confirmSize(pool: string): Planner {
  return async ({ targets, intents }, observed) => {
    const target = targets.find(({ name }) => name === pool);
    if (!target || observed.api.state !== "up" || intents.leaving.length + intents.adding.length > 0) return [];
    const found = findSize(target, observed, (await readSizeNotes(observed.api.connection.kubernetes)).get(pool));
    if (found === target.replicas) return [];
    const fields = [{ field: "size", from: String(found), to: String(target.replicas) }];
    const changes = [plainChange("update", "pool", pool, "machines", { fields })];
    return [{ changes, run: (cluster) => noteSizes(cluster, (each) => each.name === pool) }];
  };
}

async function noteSizes(
  { connection, desired, state, toAdd }: LockedCluster,
  isConcerned: (target: PoolTarget) => boolean,
  { add = [], remove = [] }: { add?: Member[]; remove?: Member[] } = {},
): Promise<void> {
  const { workers } = desired.resolved.spec;
  const autoscaled = desired.targets.filter(({ name }) =>
    workers.some((each) => each.name === name && each.autoscaling),
  );
  const notes = autoscaled.filter(isConcerned).map(({ name, replicas, lastNumber }): [string, SizeNote] => {
    const own = <Item extends Member>(all: Item[]): Item[] => all.filter(({ pool }) => pool === name);
    const [machines, unmade] = [own(state.fleet.machines), own(toAdd).length];
    const made = own(desired.intents.adding).length - unmade;
    const last = Math.max(lastNumber + made, ...machines.map(({ number }) => number));
    const lacking = replicas - machines.length + own(remove).length;
    return [name, { size: replicas, last, coming: Math.min(unmade, Math.max(own(add).length, lacking)) }];
  });
  if (connection && notes.length > 0) await writeSizeNotes(connection.kubernetes, new Map(notes));
}
