import { SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { failure } from "../base/problems.ts";
import { conditionOf } from "./api.ts";
import type { Kubernetes } from "./connect.ts";
import { ignoring } from "./errors.ts";
import { markLeaving, type NodeObject, nodePath } from "./nodes.ts";
import { evict, isMirror, listPods, type Pod, podName, podPath, tolerates } from "./pods.ts";

export interface DrainOptions {
  /** In milliseconds. */
  timeout: number;
  /** At the timeout, delete the pods that are left instead of failing. */
  force?: boolean;
  /** A dead node can neither stop its pods nor let go of its volumes, so neither is waited for. */
  nodeIsUp: boolean;
  /** The pods to evict. Default: all. */
  only?: (pod: Pod) => boolean;
  /** Shown the pods that are to leave, once no more can come and before any is evicted. It may throw. */
  check?: (pods: Pod[]) => Promise<void>;
  /** Told each time that the reason for waiting changes. */
  onWait?: (reason: string) => void;
}

interface Obstacle {
  code: "drain-blocked" | "drain-timeout";
  reason: string;
  pods: Pod[];
}

const POLL = 2 * SECOND;
const CORDON = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };

/** False if there is no such node. */
export async function cordon(k: Kubernetes, name: string): Promise<boolean> {
  const node = await k.get<NodeObject>(nodePath(name));
  if (node) await markLeaving(k, node).catch(ignoring(404));
  return node !== undefined;
}

/** Empties a node within its pods' disruption budgets. It stays cordoned, whatever the outcome. */
export async function drain(k: Kubernetes, name: string, options: DrainOptions): Promise<void> {
  if (!(await cordon(k, name))) return;

  const deadline = k.clock.now() + options.timeout;
  let original: Set<string> | undefined;
  let told: string | undefined;
  await poll(k, { every: POLL }, async ({ number }) => {
    const pods = await listPods(k, { node: name });
    original ??= new Set(pods.map(identityOf));
    // A pod that tolerates the cordon may be put straight back, and evicting it again would never end.
    const stays = (pod: Pod): boolean =>
      belongsToNode(pod) ||
      options.only?.(pod) === false ||
      (!original?.has(identityOf(pod)) && tolerates(pod.spec, CORDON));
    const leaving = pods.filter((pod) => !stays(pod));
    if (number === 0) await options.check?.(leaving);

    const obstacle =
      (await evictAll(k, leaving)) ?? (options.nodeIsUp ? await stillOnNode(k, name, leaving, pods) : undefined);
    if (!obstacle) return true;
    if (k.clock.now() >= deadline) return giveUp(k, name, obstacle, options).then(() => true);
    if (obstacle.reason !== told) options.onWait?.(obstacle.reason);
    told = obstacle.reason;
  });
}

async function evictAll(k: Kubernetes, pods: readonly Pod[]): Promise<Obstacle | undefined> {
  const held = new Map<string, Pod[]>();
  for (const pod of pods.filter(({ metadata }) => !metadata.deletionTimestamp)) {
    const holder = await evict(k, pod);
    if (holder) held.set(holder, [...(held.get(holder) ?? []), pod]);
  }
  if (held.size === 0) return undefined;
  const reason = [...held].map(([holder, its]) => `${holder} blocks the eviction of ${named(its)}`).join("; ");
  return { code: "drain-blocked", reason, pods: [...held.values()].flat() };
}

/** A node may fall silent in the middle of its drain. */
async function stillOnNode(k: Kubernetes, name: string, leaving: Pod[], pods: Pod[]): Promise<Obstacle | undefined> {
  const node = await k.get<NodeObject>(nodePath(name));
  if (!node || conditionOf(node, "Ready")?.status === "Unknown") return undefined;
  return stillStopping(leaving) ?? findAttachedVolumes(node, pods);
}

function stillStopping(pods: readonly Pod[]): Obstacle | undefined {
  if (pods.length === 0) return undefined;
  return { code: "drain-timeout", reason: `${named(pods)} ${pods.length > 1 ? "have" : "has"} not stopped`, pods: [] };
}

function findAttachedVolumes(node: NodeObject, staying: readonly Pod[]): Obstacle | undefined {
  const attached = node.status?.volumesAttached?.length ?? 0;
  const kept = staying.flatMap(({ spec }) => spec.volumes ?? []).filter((v) => v.persistentVolumeClaim || v.ephemeral);
  const count = attached - kept.length;
  if (count <= 0) return undefined;
  return {
    code: "drain-timeout",
    reason: `${count} ${count > 1 ? "volumes are" : "volume is"} still attached`,
    pods: [],
  };
}

async function giveUp(k: Kubernetes, name: string, obstacle: Obstacle, { force }: DrainOptions): Promise<void> {
  if (!force) {
    throw failure(obstacle.code, `Node ${name} did not drain in time: ${obstacle.reason}.`, {
      hint: "Free capacity for the pods or fix what blocks them, and try again. Or pass --force-drain to delete them.",
    });
  }
  for (const pod of obstacle.pods) await k.remove(podPath(pod));
}

export function belongsToNode(pod: Pod): boolean {
  return isMirror(pod) || (pod.metadata.ownerReferences ?? []).some(({ kind }) => kind === "DaemonSet");
}

function identityOf(pod: Pod): string {
  return `${podPath(pod)} ${pod.metadata.uid}`;
}

function named(pods: readonly Pod[]): string {
  const names = pods.slice(0, 3).map(podName);
  return `${pods.length > 1 ? "pods" : "pod"} ${names.join(", ")}${pods.length > 3 ? ` and ${pods.length - 3} more` : ""}`;
}
