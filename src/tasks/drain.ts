// Empties a node, or part of it, and says beforehand what would be lost for good.

import { MINUTE } from "../base/clock.ts";
import { listed } from "../base/listed.ts";
import { groupBy } from "../base/node20.ts";
import { DavitError, error, type Problem, warning } from "../base/problems.ts";
import { plainChange } from "../cluster/changes.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { ClusterReader, Task } from "../cluster/task.ts";
import { drain } from "../kubernetes/drain.ts";
import { claimOf, isLocalTo, listBoundVolumes, type PersistentVolume } from "../kubernetes/local-volumes.ts";
import { isBare, listPods, type Pod, podName } from "../kubernetes/pods.ts";
import { awaitReplacements } from "../kubernetes/replacements.ts";
import { type Fleet, isDead, isHalfRemoved } from "../rollout/fleet.ts";
import { milliseconds } from "../spec/units.ts";

/** Pods that need longer to start need a disruption budget. */
const START_TIME = 2 * MINUTE;

/** What nothing brings back, each by its name. */
export interface Losses {
  pods: string[];
  volumes: string[];
}

/** `pods` are those that leave the node. */
export function lossesOn({ node }: ObservedMachine, pods: Pod[], volumes: PersistentVolume[]): Losses {
  const local = volumes.filter((volume) => node && isLocalTo(volume, node, pods));
  return {
    pods: pods.filter(isBare).map(podName),
    volumes: local.map((volume) => `${volume.metadata.name} of the claim ${claimOf(volume)}`),
  };
}

/** Empty if there are none. */
export function lossesText({ pods, volumes }: Losses): string {
  const some = (noun: string, names: string[]): string[] =>
    names.length > 0 ? [`the ${noun}${names.length > 1 ? "s" : ""} ${listed(names, 50)}`] : [];
  return [...some("bare pod", pods), ...some("local volume", volumes)].join(" and ");
}

/** An error, unless the drain is forced or there is nothing left to save. A stopped machine still has its disks. */
export function checkLosses({ machine }: ObservedMachine, fleet: Fleet, losses: Losses, force = false): Problem[] {
  const what = lossesText(losses);
  if (!what) return [];
  const keepsData = machine.server === "stopped" && !isHalfRemoved(machine) && losses.volumes.length > 0;
  const message = `Draining ${machine.name} loses ${what} permanently.`;
  if (force || (isDead(machine, fleet) && !keepsData))
    return [warning("drain-loses-data", message, { hint: "Save what you need before you go ahead." })];
  const hint = "Move or delete them first, or pass --force-drain to lose them.";
  return [error("drain-loses-data", message, { hint })];
}

/** For planners, which share one listing. */
export async function readPodsOn(read: ClusterReader, node: string): Promise<Pod[]> {
  return (await read.once(listPodsByNode)).get(node) ?? [];
}

async function listPodsByNode({ observed: { api } }: ClusterReader): Promise<Map<string | undefined, Pod[]>> {
  return groupBy(api.state === "up" ? await listPods(api.connection.kubernetes) : [], ({ spec }) => spec.nodeName);
}

export interface Eviction {
  seen: ObservedMachine;
  pods: Pod[];
  /** It is followed by the pods' names. */
  why: string;
}

/** The rows and the problems of drains after which the nodes stay. */
export function planEvictions({ context, observed }: ClusterReader, evictions: Eviction[]): Omit<Task, "run"> {
  const none = observed.api.state === "up" ? "no pod that is there now" : "pods that this plan cannot see";
  return {
    changes: evictions.map(({ seen, pods, why }) => {
      const reason = `${why} ${listed(pods.map(podName), 50) || none}`;
      // Not of the kind `machine`, so that approving it does not approve the machine's end.
      return plainChange("update", "node", seen.machine.name, "machines", { destructive: true, reason });
    }),
    problems: evictions.flatMap(({ seen, pods }) =>
      checkLosses(seen, observed.fleet, lossesOn(seen, pods, []), context.options.forceDrain),
    ),
  };
}

/** With `only`, the node stays and keeps its other pods. It is cordoned until its next `syncNode`. */
export function drainNode(cluster: LockedCluster, seen: ObservedMachine, only?: (pod: Pod) => boolean): Promise<void> {
  const { context, desired, lease, kubernetes, observed } = cluster;
  const { machine, node } = seen;
  const { forceDrain: force } = context.options;
  const timeout = milliseconds(desired.resolved.spec.health.drainTimeout);
  // A control-plane machine's kubelet goes through its own API server, which stops with its etcd member.
  const hasAPI = machine.role === "workers" || machine.member?.healthy === true;
  const nodeIsUp = (machine.server === "running" || machine.server === "busy") && node?.ready === true && hasAPI;
  let evicted: Pod[] = [];

  async function check(pods: Pod[]): Promise<void> {
    evicted = pods;
    const losses = lossesOn(seen, pods, only ? [] : await listBoundVolumes(kubernetes));
    const refusals = checkLosses(seen, observed.fleet, losses, force).filter(({ severity }) => severity === "error");
    if (refusals.length > 0) throw new DavitError(refusals);
  }

  return context.timeline.span({ title: `drain ${machine.name}` }, async (onWait) => {
    await lease.keep();
    await drain(kubernetes, machine.name, { timeout, force, nodeIsUp, only, check, onWait });
    if (nodeIsUp) await awaitReplacements(kubernetes, evicted, { timeout: Math.min(timeout, START_TIME), onWait });
  });
}
