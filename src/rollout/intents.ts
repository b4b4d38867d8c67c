import { groupBy } from "../base/node20.ts";
import {
  type Fleet,
  faultOf,
  hasJoined,
  healthOf,
  isHalfRemoved,
  type Machine,
  type NewMachine,
  type PoolTarget,
} from "./fleet.ts";

export interface Leaving {
  name: string;
  reason: string;
  /** The machine that takes its place, if one does. */
  successor?: string;
}

/** What is to become of the machines. A run takes no step beyond these. */
export interface Intents {
  leaving: Leaving[];
  adding: NewMachine[];
}

export interface Wishes {
  targets: PoolTarget[];
  /** Machines to replace whatever their state, each with the reason. */
  toReplace: ReadonlyMap<string, string>;
  /** Whether to follow the file in everything, or only to replace those and the lost. */
  followFile: boolean;
}

export function intentsFor(fleet: Fleet, wishes: Wishes): Intents {
  const inPool = (target: PoolTarget): Machine[] => fleet.machines.filter((each) => each.pool === target.name);
  const pools = wishes.targets.map((target) => poolIntents(inPool(target), target, fleet, wishes));
  const poolless = fleet.machines
    .filter((each) => !wishes.targets.some((target) => target.name === each.pool))
    .filter((each) => wishes.followFile || isHalfRemoved(each))
    .map(({ name }) => ({ name, reason: "its pool is no longer in the file" }));
  return {
    leaving: [...pools.flatMap((pool) => pool.leaving), ...poolless],
    adding: pools.flatMap((pool) => pool.adding),
  };
}

/** The init machine failed before it ever ran, which proves that there is no cluster yet. */
export function initNeverRan({ machines, online }: Fleet): boolean {
  const controlPlane = machines.filter((each) => each.role === "controlPlane");
  const inits = controlPlane.filter((each) => each.init);
  return !online && (inits.length > 0 ? inits : controlPlane).every((each) => !each.booted);
}

function poolIntents(machines: Machine[], target: PoolTarget, fleet: Fleet, wishes: Wishes): Intents {
  const afresh = target.role === "controlPlane" && initNeverRan(fleet);
  const reasonFor = (machine: Machine): string | undefined =>
    reasonToReplace(machine, fleet, wishes) ??
    (afresh ? "the first control-plane machine, which it would join, never ran" : undefined);

  const surplus = new Set<Machine>();
  for (const victim of leastWantedFirst(machines, (each) => cost(each, fleet, reasonFor(each) !== undefined))) {
    if (machines.length - surplus.size <= target.replicas || (!wishes.followFile && !reasonFor(victim))) break;
    surplus.add(victim);
  }
  const leaving = [...surplus].map(
    (each): Leaving => ({ name: each.name, reason: reasonFor(each) ?? `the pool shrinks to ${target.replicas}` }),
  );

  const kept = machines.filter((each) => !surplus.has(each));
  const staying = kept.filter((each) => !reasonFor(each));
  const adding = newMachines(target, staying, afresh);
  const replaced = kept.flatMap((each) => {
    const reason = reasonFor(each);
    return reason ? [{ name: each.name, reason }] : [];
  });
  return {
    leaving: [...leaving, ...replaced.map((each, index) => ({ ...each, successor: adding[index]?.name }))],
    adding,
  };
}

function reasonToReplace(machine: Machine, fleet: Fleet, { toReplace, followFile }: Wishes): string | undefined {
  if (toReplace.has(machine.name)) return toReplace.get(machine.name);
  if (isHalfRemoved(machine)) return machine.server === "gone" ? "its server is gone" : "its removal has begun";
  if (machine.node?.released && machine.role === "workers") return "the autoscaler is removing it";
  // A machine that has served may hold something worth a look, so it is left to repair.
  const neverServed = fleet.online ? !machine.node : !machine.booted || machine.role === "workers";
  if (machine.server === "error" && neverServed) return `it ${faultOf(machine)}`;
  // One that has not joined cannot be reached, and the change may be what lets it.
  if (machine.inPlace && hasJoined(machine)) return undefined;
  return followFile && machine.outdated.length > 0 ? `${machine.outdated.join(", ")} changed` : undefined;
}

/** What it costs to lose a machine: least for a broken one, then for one that would be replaced anyway. */
function cost(machine: Machine, fleet: Fleet, isLeaving: boolean): number {
  const health = ["broken", "coming", "healthy"].indexOf(healthOf(machine, fleet));
  // Before Kubernetes answers, the init machine is the one that the others wait for.
  return (machine.init && !fleet.online ? 10 : 0) + (isLeaving ? 0 : 3) + health;
}

/** Among equals, the oldest in the zone that is then the fullest. */
function* leastWantedFirst(machines: Machine[], costOf: (machine: Machine) => number): Generator<Machine> {
  const ranked = machines
    .map((machine) => ({ machine, cost: costOf(machine), number: machine.number }))
    .sort((a, b) => b.cost - a.cost || b.number - a.number);
  const zones = [...groupBy(ranked, ({ machine }) => machine.zone).values()];
  for (;;) {
    const [next] = zones
      .flatMap((zone) => zone.slice(-1).map((last) => ({ ...last, zone })))
      .sort((a, b) => a.cost - b.cost || b.zone.length - a.zone.length || a.number - b.number);
    if (!next) return;
    next.zone.pop();
    yield next.machine;
  }
}

function newMachines(target: PoolTarget, staying: Machine[], withInit: boolean): NewMachine[] {
  const crowd = countByZone(staying);
  return Array.from({ length: Math.max(0, target.replicas - staying.length) }, (_, index) => {
    const zone = target.zones?.toSorted((a, b) => (crowd.get(a) ?? 0) - (crowd.get(b) ?? 0))[0];
    crowd.set(zone, (crowd.get(zone) ?? 0) + 1);
    const name = `${target.stem}-${target.lastNumber + index + 1}`;
    return { name, pool: target.name, role: target.role, zone, task: withInit && index === 0 ? "init" : "join" };
  });
}

function countByZone(machines: Machine[]): Map<string | undefined, number> {
  const counts = new Map<string | undefined, number>();
  for (const { zone } of machines) counts.set(zone, (counts.get(zone) ?? 0) + 1);
  return counts;
}
