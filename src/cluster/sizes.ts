// The file gives an autoscaled pool only its bounds. Within them, its size and its machines' places are as they are found. Pure.

import { otherFlavorOf } from "../blueprint/flavors.ts";
import type { ShapedPool } from "../blueprint/resolved.ts";
import { isDelegated } from "../bootstrap/tokens.ts";
import { META } from "../resources/marker.ts";
import { conditionOf, type Fleet, isHalfRemoved, type NewMachine, type PoolTarget } from "../rollout/fleet.ts";
import type { Intents } from "../rollout/intents.ts";
import type { Spec } from "../spec/cluster.ts";
import type { WorkerPool } from "../spec/machine.ts";
import { hasAutoscaling, rolloutBounds } from "../spec/pools.ts";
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

/** `sizes` are those that a person has asked for. */
export function sizePools(
  spec: Spec,
  pools: ShapedPool[],
  { machines, fleet }: MachineState,
  sizes?: ReadonlyMap<string, number>,
): ShapedPool[] {
  const isMeantToGo = ({ machine }: ObservedMachine): boolean =>
    machine.node?.released || (isHalfRemoved(machine) && (machine.node?.leaving ?? true));
  const counted = machines.filter((seen) => !isMeantToGo(seen) && !(neverRan(seen) && isProviderMade(seen)));
  return pools.map((pool) => {
    const written = spec.workers.find(({ name }) => name === pool.name);
    if (!written?.autoscaling) return pool;
    const { min, max } = written.autoscaling;
    const own = counted.filter(({ machine }) => machine.pool === pool.name);
    const size = sizes?.get(pool.name) ?? own.length - (fleet.online ? surplusOf(written, own) : 0);
    const replicas = Math.min(Math.max(size, min), max);
    return { ...pool, replicas, ...rolloutBounds(written, replicas) };
  });
}

/** What the surge of a roll that failed has added. If that counted, each new attempt would grow the pool. */
function surplusOf(pool: WorkerPool, own: ObservedMachine[]): number {
  if (!own.some(({ machine }) => machine.outdated.length > 0 && !machine.inPlace)) return 0;
  // An old machine that did not drain, or a new one that did not join.
  const stuck = own.filter((seen) => (seen.node ? seen.node.leaving : !isProviderMade(seen)));
  return Math.min(stuck.length, rolloutBounds({ ...pool, maxSurge: pool.maxSurge ?? "10%" }, own.length).maxSurge);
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
    .filter((seen) => isProviderMade(seen) && (conditionOf(seen.machine, fleet) === "coming" || neverRan(seen)))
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
