import { SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { failure } from "../base/problems.ts";
import type { Kubernetes } from "./connect.ts";
import { ignoring } from "./errors.ts";
import { markLeaving, type NodeObject, nodePath } from "./nodes.ts";
import { evict, hasEnded, type Pod, podPath, tolerates } from "./pods.ts";

export interface DrainOptions {
  /** In milliseconds. */
  timeout: number;
  /** At the timeout, delete the pods that are left instead of failing. */
  force?: boolean;
  /** A dead node can neither stop its pods nor let go of its volumes, so neither is waited for. */
  nodeIsUp: boolean;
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

/** Empties a node within its pods' disruption budgets. It stays cordoned, whatever the outcome. */
export async function drain(k: Kubernetes, name: string, options: DrainOptions): Promise<void> {
  const node = await k.get<NodeObject>(nodePath(name));
  if (!node) return;
  await markLeaving(k, node).catch(ignoring(404));

  const deadline = k.clock.now() + options.timeout;
  let original: Set<string> | undefined;
  let told: string | undefined;
  await poll(k, { every: POLL }, async () => {
    const all = await k.list<Pod>("/api/v1/pods", { fieldSelector: `spec.nodeName=${name}` });
    const pods = all.filter((pod) => !hasEnded(pod));
    original ??= new Set(pods.map(identityOf));
    // A pod that tolerates the cordon may be put straight back, and evicting it again would never end.
    const stays = (pod: Pod): boolean =>
      belongsToNode(pod) || (!original?.has(identityOf(pod)) && tolerates(pod.spec, CORDON));
    const leaving = pods.filter((pod) => !stays(pod));

    const obstacle =
      (await evictAll(k, leaving)) ??
      (options.nodeIsUp ? (stillStopping(leaving) ?? (await stillAttached(k, name, pods))) : undefined);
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
  const reason = [...held].map(([holder, its]) => `${holder} holds back ${named(its)}`).join("; ");
  return { code: "drain-blocked", reason, pods: [...held.values()].flat() };
}

function stillStopping(pods: readonly Pod[]): Obstacle | undefined {
  if (pods.length === 0) return undefined;
  return { code: "drain-timeout", reason: `${named(pods)} ${pods.length > 1 ? "have" : "has"} not stopped`, pods: [] };
}

async function stillAttached(k: Kubernetes, name: string, staying: readonly Pod[]): Promise<Obstacle | undefined> {
  const attached = (await k.get<NodeObject>(nodePath(name)))?.status?.volumesAttached?.length ?? 0;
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
      hint: "Give the pods room elsewhere or mend what holds them, and try again. Or force the drain, and disrupt them.",
    });
  }
  for (const pod of obstacle.pods) await k.remove(podPath(pod));
}

function belongsToNode({ metadata }: Pod): boolean {
  const isMirror = metadata.annotations?.["kubernetes.io/config.mirror"] !== undefined;
  return isMirror || (metadata.ownerReferences ?? []).some(({ kind }) => kind === "DaemonSet");
}

function identityOf(pod: Pod): string {
  return `${podPath(pod)} ${pod.metadata.uid}`;
}

function named(pods: readonly Pod[]): string {
  const names = pods.slice(0, 3).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
  return `${pods.length > 1 ? "pods" : "pod"} ${names.join(", ")}${pods.length > 3 ? ` and ${pods.length - 3} more` : ""}`;
}
