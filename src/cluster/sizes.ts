// The file gives an autoscaled pool only its bounds. Within them, its size and its machines' places are as they are found. Pure.

import { offersFlavorOf, otherFlavorOf } from "../blueprint/flavors.ts";
import type { ShapedPool } from "../blueprint/resolved.ts";
import { restoreTime } from "../blueprint/restorer.ts";
import { isDelegated } from "../bootstrap/tokens.ts";
import type { SizeNote, SizeNotes } from "../kubernetes/size-notes.ts";
import { META } from "../resources/marker.ts";
import { type Fleet, healthOf, isHalfRemoved, type NewMachine, type PoolTarget } from "../rollout/fleet.ts";
import type { Intents } from "../rollout/intents.ts";
import type { Spec } from "../spec/cluster.ts";
import { hasAutoscaling, rolloutBounds } from "../spec/pools.ts";
import type { ClusterRecord } from "../store/record.ts";
import type { MachineState } from "./machine-state.ts";
import type { ObservedMachine } from "./machines.ts";

/** On a Node that the autoscaler has given up, until the provider or a run has removed it. */
export const RELEASED = "davit.dev/released";

export function isProviderMade({ standing }: ObservedMachine): boolean {
  return isDelegated(standing?.server.metadata[META.token] ?? "");
}

/** Nova could not build it, as when it found no host. */
export function neverRan({ machine, node }: ObservedMachine): boolean {
  return machine.server === "error" && !node;
}

type Heirs = ClusterRecord["heirs"];

interface Hints {
  /** Those that a person has asked for. */
  sizes?: ReadonlyMap<string, number>;
  notes?: SizeNotes;
  heirs: Heirs;
}

/** `targets` are as the file has them. */
export function sizePools(
  spec: Spec,
  pools: ShapedPool[],
  targets: PoolTarget[],
  state: MachineState,
  { sizes, notes, heirs = {} }: Hints,
): ShapedPool[] {
  return pools.map((pool) => {
    const written = spec.workers.find(({ name }) => name === pool.name);
    const target = targets.find(({ name }) => name === pool.name);
    if (!written?.autoscaling || !target) return pool;
    const { min, max } = written.autoscaling;
    const inherited = Object.values(heirs).filter((heir) => heir === pool.name).length;
    const found = Math.max(findSize(target, state, notes?.get(pool.name)), inherited);
    const replicas = Math.min(Math.max(sizes?.get(pool.name) ?? found, min), max);
    return { ...pool, replicas, ...rolloutBounds(written, replicas) };
  });
}

/** Those that nobody has begun to take away. */
function notLeaving(machines: ObservedMachine[]): ObservedMachine[] {
  const isMeantToGo = ({ machine }: ObservedMachine): boolean =>
    machine.node?.released || (isHalfRemoved(machine) && (machine.node?.leaving ?? true));
  return machines.filter((seen) => !isMeantToGo(seen) && !(neverRan(seen) && isProviderMade(seen)));
}

/** A snapshot also has the Nodes that the autoscaler has removed since. Those have not reported after the restore. */
function counted({ machines, cloud }: MachineState): ObservedMachine[] {
  const restoredAt = restoreTime(cloud.servers);
  return notLeaving(machines).filter(({ standing, node }) => standing || !node || !(node.reportedAt < restoredAt));
}

/**
 * Its machines, without the surge of a run that was cut off, and with those that the run still owed. Else each attempt
 * would change the size. What the autoscaler has added or removed since counts, so a note never needs deleting.
 */
export function findSize({ name, lastNumber }: PoolTarget, state: MachineState, note?: SizeNote): number {
  const own = counted(state).filter(({ machine }) => machine.pool === name);
  if (!note) return own.length;
  const { size, last, coming } = note;
  // A later run has made machines without a note, as it does while the pool has `replicas`.
  if (own.some((seen) => seen.machine.number > last + coming && !isProviderMade(seen))) return own.length;
  const owed = Math.min(coming, Math.max(0, last + coming - lastNumber));
  const added = own.filter((seen) => seen.machine.number > last && isProviderMade(seen));
  return Math.min(own.length + owed, size + added.length);
}

/**
 * For each machine whose pool has left the file, the pool that its pods need a place in: the only one of its flavor that
 * is new to the file, or else never had a machine and was not applied beside the machine's own. Only the first run can
 * tell, so the record keeps its answer until the last of those machines is gone.
 */
export function findHeirs(
  record: ClusterRecord,
  pools: ShapedPool[],
  targets: PoolTarget[],
  state: MachineState,
): Heirs {
  const isInFile = (pool: string): boolean => pools.some(({ name }) => name === pool);
  const isApplied = (pool: string): boolean => record.cluster.spec.workers.some(({ name }) => name === pool);
  const poolless = state.machines.filter(({ machine }) => !isInFile(machine.pool));
  if (poolless.length === 0 || !pools.some(({ autoscaling }) => autoscaling)) return undefined;
  const unused = pools.filter((pool) =>
    targets.some(
      ({ name, role, lastNumber }) =>
        name === pool.name && role === "workers" && (lastNumber === 0 || !isApplied(name)),
    ),
  );
  const found = notLeaving(poolless).flatMap(({ machine, standing }) => {
    if (!standing) return [];
    const [heir, rival] = unused.filter(
      (pool) => offersFlavorOf(pool, standing.server) && !(isApplied(pool.name) && isApplied(machine.pool)),
    );
    return [[machine.name, heir && !rival ? heir.name : null] as const];
  });
  const isUnderWay = poolless.some(({ machine }) => record.heirs?.[machine.name] !== undefined);
  const kept = Object.entries((isUnderWay && record.heirs) || {}).filter(([, heir]) => !heir || isInFile(heir));
  return Object.fromEntries([...found, ...kept]);
}

/** The autoscaler chose each machine's zone and flavor for its pods, or for lack of hosts elsewhere. Its successor keeps both. */
export function inheritPlaces(
  { leaving, adding }: Intents,
  pools: ShapedPool[],
  targets: PoolTarget[],
  { machines }: MachineState,
): Intents {
  const servers = new Map(machines.map(({ machine, standing }) => [machine.name, machine.booted && standing?.server]));
  const predecessors = new Map(leaving.map(({ name, successor }) => [successor, servers.get(name)]));
  function placed(machine: NewMachine): NewMachine {
    const [pool, server] = [pools.find(({ name }) => name === machine.pool), predecessors.get(machine.name)];
    if (!pool?.autoscaling || !server) return machine;
    const { zones } = targets.find(({ name }) => name === pool.name) ?? {};
    const zone = zones?.find((each) => each === server.metadata[META.zone]) ?? machine.zone;
    return { ...machine, zone, flavor: otherFlavorOf(pool, server) };
  }
  return { leaving, adding: adding.map(placed) };
}

/** The provider's machines that are still on their way, in pools that a run leaves alone. It neither waits nor fails for them. */
export function newcomersOf(spec: Spec, { leaving, adding }: Intents, { machines, fleet }: MachineState): Set<string> {
  if (!hasAutoscaling(spec)) return new Set();
  const leavingNames = new Set(leaving.map(({ name }) => name));
  const newcomers = machines
    .filter((seen) => isProviderMade(seen) && (healthOf(seen.machine, fleet) === "coming" || neverRan(seen)))
    .filter(({ machine }) => !leavingNames.has(machine.name) && !adding.some(({ pool }) => pool === machine.pool));
  return new Set(newcomers.map(({ machine }) => machine.name));
}

/** As if those machines were neither there nor wanted. */
export function without(names: Set<string>, fleet: Fleet, targets: PoolTarget[]): [Fleet, PoolTarget[]] {
  const left = fleet.machines.filter(({ name }) => names.has(name));
  return [
    { ...fleet, machines: fleet.machines.filter(({ name }) => !names.has(name)) },
    targets.map((each) => ({
      ...each,
      replicas: each.replicas - left.filter(({ pool }) => pool === each.name).length,
    })),
  ];
}
