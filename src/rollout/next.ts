import { listed } from "../base/listed.ts";
import { error, type Problem } from "../base/problems.ts";
import { compareVersions } from "../spec/units.ts";
import {
  type Fleet,
  faultOf,
  hasJoined,
  healthOf,
  isAlive,
  isDead,
  type Machine,
  type NewMachine,
  type PoolTarget,
  votes,
} from "./fleet.ts";
import { type Intents, initNeverRan } from "./intents.ts";
import { checkAddition, checkRemoval } from "./quorum.ts";

export type Step =
  | { do: "add"; machines: NewMachine[] }
  | { do: "remove"; machines: Machine[] }
  | { do: "wait"; machines: Machine[] }
  | { do: "stop"; problem: Problem }
  | { do: "finish" };

/** One pool's machines, sorted by their fate. */
interface Pool {
  target?: PoolTarget;
  staying: Machine[];
  leaving: Machine[];
  adding: NewMachine[];
  /** Whether new machines take the place of some that leave. */
  rolls: boolean;
}

/** The one step that is safe now. `intents.adding` holds the machines that are not yet made. */
export function next(fleet: Fleet, targets: readonly PoolTarget[], intents: Intents): Step {
  const pools = poolsOf(fleet, targets, intents);
  if (!fleet.online) return nextOffline(fleet, pools);
  const [controlPlane, ...workers] = pools;
  return (
    (controlPlane && controlPlaneStep(fleet, controlPlane)) ?? workerStep(fleet, workers) ?? lastStep(fleet, pools)
  );
}

/** The control plane first, as in `targets`. */
function poolsOf({ machines }: Fleet, targets: readonly PoolTarget[], intents: Intents): Pool[] {
  const leavingNames = new Set(intents.leaving.map(({ name }) => name));
  // What is left of a server that someone deleted may go without having been planned.
  const leaves = (machine: Machine): boolean => leavingNames.has(machine.name) || machine.server === "gone";
  const replaced = new Set(intents.leaving.flatMap(({ name, successor }) => (successor ? [name] : [])));
  const names = new Set([...targets.map(({ name }) => name), ...machines.map(({ pool }) => pool)]);
  return [...names].map((name) => ({
    target: targets.find((target) => target.name === name),
    staying: machines.filter((each) => each.pool === name && !leaves(each)),
    leaving: machines.filter((each) => each.pool === name && leaves(each)),
    adding: intents.adding.filter((each) => each.pool === name),
    rolls: machines.some((each) => each.pool === name && replaced.has(each.name)),
  }));
}

/** Before Kubernetes has ever answered: no pods to drain, and all machines boot at once. */
function nextOffline(fleet: Fleet, pools: Pool[]): Step {
  const leaving = pools.flatMap((pool) => pool.leaving);
  const unsure = uncertainInit(fleet, leaving);
  if (unsure) return { do: "stop", problem: unsure };
  // A failed init machine is the proof that there is no cluster, so it goes last.
  const others = leaving.filter((each) => !each.init);
  if (leaving.length > 0) return { do: "remove", machines: others.length > 0 ? others : leaving };
  const adding = pools.flatMap((pool) => pool.adding);
  return adding.length > 0 ? { do: "add", machines: adding } : lastStep(fleet, pools);
}

/** Init may have ended after Davit did, so a control plane that has booted may hold data. */
export function uncertainInit(fleet: Fleet, leaving: readonly Machine[]): Problem | undefined {
  if (initNeverRan(fleet)) return undefined;
  const controlPlane = fleet.machines.filter((each) => each.role === "controlPlane" && each.server !== "gone");
  const leavingNames = leaving.filter((each) => controlPlane.includes(each) && each.booted).map(({ name }) => name);
  if (leavingNames.length === 0 && controlPlane.some((each) => each.init)) return undefined;
  const what =
    leavingNames.length > 0
      ? `${listed(leavingNames)} would have to be deleted`
      : "the machine that ran kubeadm init is gone";
  return error(
    "init-unknown",
    `Kubernetes has not answered, so Davit cannot tell whether the cluster holds data, and ${what}.`,
    {
      hint: "Apply the previous file until the API answers, and then change it. If the cluster never came up, destroy it and apply again.",
    },
  );
}

function controlPlaneStep(fleet: Fleet, { target, staying, leaving, adding }: Pool): Step | undefined {
  if (leaving.length === 0 && adding.length === 0) return undefined;
  // What adds nothing to the quorum goes first: a dead member blocks the next join. Then what a failed join left.
  const dead =
    leaving.find((each) => !votes(each)) ??
    leaving.find((each) => !isAlive(each.member)) ??
    leaving.find((each) => !hasJoined(each));
  if (dead) return removal(fleet, dead);

  const coming = staying.filter((each) => healthOf(each, fleet) === "coming");
  if (coming.length > 0) return { do: "wait", machines: coming };
  const broken = staying.filter((each) => healthOf(each, fleet) === "broken");
  if (broken.length > 0) return { do: "stop", problem: unhealthy(broken) };

  const [newcomer] = adding;
  const hasRoom = staying.length + leaving.length < (target?.replicas ?? 0) + (target?.maxSurge ?? 0);
  const victim = leaving.find((each) => healthOf(each, fleet) !== "healthy") ?? leaving[0];
  if (victim && !(newcomer && hasRoom)) return removal(fleet, victim);
  if (!newcomer) return undefined;
  const verdict = checkAddition(fleet);
  return verdict.safe ? { do: "add", machines: [newcomer] } : quorumAtStake(`add ${newcomer.name}`, verdict.reason);
}

function removal(fleet: Fleet, machine: Machine): Step {
  const verdict = checkRemoval(fleet, machine.name);
  return verdict.safe ? { do: "remove", machines: [machine] } : quorumAtStake(`remove ${machine.name}`, verdict.reason);
}

export function quorumAtStake(deed: string, reason: string): Step & { do: "stop" } {
  const problem = error("quorum-at-stake", `Davit will not ${deed}: ${reason}.`, {
    hint: "Bring the other control-plane machines back with `davit repair`, or rebuild them with `davit restore`.",
  });
  return { do: "stop", problem };
}

function workerStep(fleet: Fleet, pools: Pool[]): Step | undefined {
  const dead = pools.flatMap((pool) => pool.leaving).filter((each) => isDead(each, fleet));
  if (dead.length > 0) return { do: "remove", machines: dead };

  const tooNew = pools.find((pool) => pool.adding.length > 0 && isAheadOfControlPlane(pool.target, fleet));
  if (tooNew) {
    const problem = error("version-skew", `The pool ${tooNew.target?.name} would be newer than the control plane.`, {
      hint: "Finish the control plane's upgrade with `davit apply` first.",
    });
    return { do: "stop", problem };
  }
  const adding = pools.flatMap((pool) => pool.adding.slice(0, roomIn(pool)));
  if (adding.length > 0) return { do: "add", machines: adding };

  // A pool that only shrinks waits for the others, whose new machines may be where its pods are to go.
  const growing = (pool: Pool): boolean =>
    pool.adding.length > 0 || pool.staying.some((each) => healthOf(each, fleet) === "coming");
  const anyGrowing = pools.some(growing);
  // It stays too if all that was to take over from it has failed.
  const staying = pools.flatMap((pool) => pool.staying);
  const noneWorks = staying.length > 0 && staying.every((each) => healthOf(each, fleet) === "broken");
  const removing = pools
    .filter((pool) => !(anyGrowing || noneWorks) || pool.adding.length > 0)
    .flatMap((pool) => sparedBy(pool, fleet));
  return removing.length > 0 ? { do: "remove", machines: removing } : undefined;
}

function isAheadOfControlPlane(target: PoolTarget | undefined, { machines }: Fleet): boolean {
  return machines.some(
    ({ role, version }) => role === "controlPlane" && version && target && compareVersions(version, target.version) < 0,
  );
}

/** How many machines may be added without passing the surge. */
function roomIn({ target, staying, leaving }: Pool): number {
  return Math.max(0, (target?.replicas ?? 0) + (target?.maxSurge ?? 0) - staying.length - leaving.length);
}

/**
 * The machines that may go without passing `maxUnavailable`. Those that ail go first, counted as if they were well.
 * A pool that shrinks has all its surplus to spare, but its pods are still moved a few machines at a time.
 */
function sparedBy({ target, staying, leaving, rolls }: Pool, fleet: Fleet): Machine[] {
  const isHealthy = (machine: Machine): boolean => healthOf(machine, fleet) === "healthy";
  const ailing = leaving.filter((each) => !isHealthy(each));
  const least = Math.max(0, (target?.replicas ?? 0) - (target?.maxUnavailable ?? 0));
  const spare = Math.max(0, staying.filter(isHealthy).length + leaving.length - least);
  const atOnce = Math.max(1, (target?.maxUnavailable ?? 0) + (rolls ? (target?.maxSurge ?? 0) : 0));
  return (ailing.length > 0 ? ailing : leaving).slice(0, Math.min(spare, atOnce));
}

function lastStep(fleet: Fleet, pools: Pool[]): Step {
  const staying = pools.flatMap((pool) => pool.staying);
  const coming = staying.filter((each) => healthOf(each, fleet) === "coming");
  if (coming.length > 0) return { do: "wait", machines: coming };
  const broken = staying.filter((each) => healthOf(each, fleet) === "broken");
  if (broken.length > 0) return { do: "stop", problem: unhealthy(broken) };
  const short = pools.find((pool) => pool.staying.length < (pool.target?.replicas ?? 0));
  if (!short) return { do: "finish" };
  const problem = error("plan-outdated", `The pool ${short.target?.name} has lost a machine since the plan was made.`, {
    hint: "Run apply again.",
  });
  return { do: "stop", problem };
}

export function unhealthy(machines: readonly Machine[]): Problem {
  return error("machine-unhealthy", `${listed(machines.map((each) => `${each.name} ${faultOf(each)}`))}.`, {
    hint: "`davit status` shows the likely cause, and `davit repair` starts or replaces unhealthy machines.",
  });
}
