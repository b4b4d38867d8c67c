import type { FieldPath } from "../base/problems.ts";
import type { Spec } from "./cluster.ts";
import type { GroupPolicy, MachineSettings, WorkerPool } from "./machine.ts";
import type { Role } from "./network.ts";

export const CONTROL_PLANE = "control-plane";

/** The control plane or a pool of workers, with `machineDefaults` merged in. */
export interface Pool extends Omit<MachineSettings, "serverGroup"> {
  name: string;
  role: Role;
  /** For an autoscaled pool its `min`, until a plan has seen its size. */
  replicas: number;
  autoscaling?: WorkerPool["autoscaling"];
  version: string;
  /** Where the file sets none, a plan may widen it: see cluster/surge.ts. */
  maxSurge: number;
  maxUnavailable: number;
  serverGroup: false | { name?: string; policy: GroupPolicy };
  /** Where the pool stands in the file. */
  path: FieldPath;
  /** The keys that the pool sets itself. */
  overrides: string[];
}

/** Without any, the control plane runs the workloads. */
export function hasWorkers(spec: Spec): boolean {
  return spec.workers.some((pool) => fewestIn(pool) > 0);
}

export function hasAutoscaling(spec: Spec): boolean {
  return spec.workers.some(({ autoscaling }) => autoscaling);
}

const fewestIn = ({ autoscaling, replicas = 1 }: WorkerPool): number => autoscaling?.min ?? replicas;
export const mostIn = ({ autoscaling, replicas = 1 }: WorkerPool): number => autoscaling?.max ?? replicas;

/** The control plane first, then the workers in the file's order. */
export function poolsOf(spec: Spec): Pool[] {
  const { version } = spec.kubernetes;
  const controlPlane: Pool = {
    ...merge(spec.machineDefaults, spec.controlPlane),
    name: CONTROL_PLANE,
    role: "controlPlane",
    version,
    maxUnavailable: 1 - spec.controlPlane.maxSurge,
    path: ["spec", "controlPlane"],
  };
  const workers = spec.workers.map((pool, index): Pool => {
    const merged = merge(spec.machineDefaults, pool);
    return {
      ...merged,
      flavor: pool.flavor ?? pool.autoscaling?.flavors?.[0] ?? merged.flavor,
      role: "workers",
      replicas: fewestIn(pool),
      version: pool.version ?? version,
      ...rolloutBounds(pool, fewestIn(pool)),
      path: ["spec", "workers", index],
    };
  });
  return [controlPlane, ...workers];
}

/** In machines, for the pool at this size. */
export function rolloutBounds(pool: WorkerPool, replicas: number): Pick<Pool, "maxSurge" | "maxUnavailable"> {
  const maxSurge = share(pool.maxSurge ?? 1, replicas, Math.ceil);
  const maxUnavailable = share(pool.maxUnavailable ?? 0, replicas, Math.floor);
  return { maxSurge, maxUnavailable: maxSurge === 0 ? Math.max(1, maxUnavailable) : maxUnavailable };
}

/** Where the file sets one of a pool's keys: in the pool itself, or in `machineDefaults`. */
export function pathOf(pool: Pool, key: keyof MachineSettings): FieldPath {
  const isListed = key === "flavor" && pool.autoscaling?.flavors?.length && !pool.overrides.includes(key);
  if (isListed) return [...pool.path, "autoscaling", "flavors", 0];
  return pool.overrides.includes(key) ? [...pool.path, key] : ["spec", "machineDefaults", key];
}

/** A count, or a percentage of `total`. */
export function share(amount: number | string, total: number, round: (value: number) => number): number {
  return typeof amount === "number" ? amount : round((Number.parseInt(amount, 10) * total) / 100);
}

type Merged<Own> = Omit<Own, "serverGroup"> & Pick<Pool, "serverGroup" | "overrides">;

/** A key replaces the default whole. */
function merge<Own extends MachineSettings>(defaults: MachineSettings, own: Own): Merged<Own> {
  return { ...defaults, ...own, serverGroup: serverGroupOf(defaults, own), overrides: Object.keys(own) };
}

/** A pool's server group, which falls back to the default's policy. */
export function serverGroupOf(defaults: MachineSettings, own: MachineSettings): Pool["serverGroup"] {
  const group = own.serverGroup ?? defaults.serverGroup ?? {};
  const policy = (defaults.serverGroup || undefined)?.policy ?? "soft-anti-affinity";
  return group && { name: group.name, policy: group.policy ?? policy };
}

/** Names a Node's pool. */
export const POOL_LABEL = "davit.dev/pool";
