import { path } from "../openstack/service.ts";
import { type Condition, conditionOf, type Metadata } from "./api.ts";
import type { Kubernetes } from "./connect.ts";
import { hasStatus } from "./errors.ts";
import { listAll } from "./listing.ts";
import type { NodeTaint } from "./nodes.ts";

export interface PodSpec {
  nodeName?: string;
  serviceAccountName?: string;
  nodeSelector?: Record<string, string>;
  containers?: { name: string; image: string }[];
  tolerations?: { key?: string; operator?: string; value?: string; effect?: string; tolerationSeconds?: number }[];
  topologySpreadConstraints?: { topologyKey: string; whenUnsatisfiable: string }[];
  volumes?: { persistentVolumeClaim?: { claimName: string }; ephemeral?: unknown }[];
}

export interface Pod {
  metadata: Metadata;
  spec: PodSpec;
  status?: { phase?: string; conditions?: Condition[] };
}

export const SYSTEM_PODS = "/api/v1/namespaces/kube-system/pods";

export function podPath({ metadata: { namespace = "default", name } }: Pod): string {
  return path`/api/v1/namespaces/${namespace}/pods/${name}`;
}

export function podName({ metadata: { namespace, name } }: Pod): string {
  return `${namespace}/${name}`;
}

/** Those that have not ended. */
export async function listPods(k: Kubernetes, where: { node?: string; namespace?: string } = {}): Promise<Pod[]> {
  const fields = [
    where.node && `spec.nodeName=${where.node}`,
    where.namespace && `metadata.namespace=${where.namespace}`,
  ];
  const { objects } = await listAll(k, "/api/v1/pods", { fieldSelector: fields.filter(Boolean).join(",") }, trimmed);
  return objects.filter((pod) => !hasEnded(pod));
}

/** Most of a pod is its field managers and its containers' settings, and a large cluster has gigabytes of those. */
function trimmed({ metadata, spec, status }: Pod): Pod {
  const { managedFields: _, ...kept } = metadata as Metadata & { managedFields?: unknown };
  const { nodeName, serviceAccountName, nodeSelector, tolerations, topologySpreadConstraints } = spec;
  return {
    metadata: kept,
    spec: {
      ...{ nodeName, serviceAccountName, nodeSelector, tolerations, topologySpreadConstraints },
      containers: spec.containers?.map(({ name, image }) => ({ name, image })),
      volumes: spec.volumes?.filter(({ persistentVolumeClaim, ephemeral }) => persistentVolumeClaim || ephemeral),
    },
    status: { phase: status?.phase, conditions: status?.conditions },
  };
}

/** The API's copy of a static pod. */
export function isMirror({ metadata }: Pod): boolean {
  return metadata.annotations?.["kubernetes.io/config.mirror"] !== undefined;
}

export function controllerOf({ metadata }: Pod): string | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller)?.uid;
}

/** Nothing would make it again. */
export function isBare(pod: Pod): boolean {
  return !pod.metadata.deletionTimestamp && !isMirror(pod) && !controllerOf(pod);
}

/** Whether these NoExecute taints would end it, at once or when a toleration runs out. */
export function isEvictedBy(pod: Pod, taints: readonly NodeTaint[]): boolean {
  const tolerations = pod.spec.tolerations?.filter(({ tolerationSeconds }) => tolerationSeconds === undefined);
  return !isMirror(pod) && taints.some((taint) => !tolerates({ tolerations }, taint));
}

export function isReady(pod: Pod): boolean {
  return !pod.metadata.deletionTimestamp && conditionOf(pod, "Ready")?.status === "True";
}

export function hasEnded(pod: Pod): boolean {
  return pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed";
}

export function tolerates({ tolerations = [] }: PodSpec, taint: NodeTaint): boolean {
  return tolerations.some(
    ({ key, operator, value = "", effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === "Exists" || value === (taint.value ?? "")),
  );
}

/** Asks the pod to leave. If it may not yet, gives the reason, such as "the disruption budget shop/web". */
export async function evict(k: Kubernetes, pod: Pod): Promise<string | undefined> {
  const { name, namespace, uid } = pod.metadata;
  // The uid spares a StatefulSet's next pod of the same name.
  const deleteOptions = { preconditions: { uid } };
  const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name, namespace }, deleteOptions };
  try {
    await k.request({ method: "POST", path: `${podPath(pod)}/eviction`, body, idempotent: true, final: [429] });
    return undefined;
  } catch (thrown) {
    if (hasStatus(thrown, 404, 409)) return undefined;
    if (hasStatus(thrown, 500) && /more than one/.test(thrown.message)) return "several overlapping disruption budgets";
    if (hasStatus(thrown, 403) && /being terminated/.test(thrown.message)) return "the deletion of its namespace";
    if (!hasStatus(thrown, 429)) throw thrown;
    const budget = /disruption budget (\S+)/.exec(thrown.causes.map(({ message }) => message).join(" "))?.[1];
    return budget ? `the disruption budget ${namespace}/${budget}` : `a refusal (${thrown.message})`;
  }
}
