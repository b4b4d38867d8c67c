// Deployments, StatefulSets and DaemonSets. A change of template replaces all pods at once, and no ReplicaSet is made.

import { sha256 } from "../../../base/sha256.ts";
import { all, amend, groupBy, save, terminate } from "../objects.ts";
import { isReady, type Node, type Pod, type PodSpec, type Workload } from "../shapes.ts";
import type { Cluster } from "../world.ts";
import { ownerOf } from "./owners.ts";
import { fits } from "./scheduler.ts";

const HASH = "pod-template-hash";
const DAEMON_TOLERATION = { key: "node.kubernetes.io/unschedulable", operator: "Exists" };

export const workloadsOf = (cluster: Cluster): Workload[] =>
  ["deployments.apps", "statefulsets.apps", "daemonsets.apps"].flatMap((resource) => all<Workload>(cluster, resource));

export function tendWorkloads(cluster: Cluster): void {
  const living = all<Pod>(cluster, "pods").filter(
    (pod) => pod.metadata.labels?.[HASH] && ownerOf(pod) && !pod.metadata.deletionTimestamp,
  );
  const families = groupBy(living, ownerOf);
  for (const workload of workloadsOf(cluster)) {
    const { uid = "" } = workload.metadata;
    tend(cluster, workload, families.get(uid) ?? []);
    families.delete(uid);
  }
  for (const orphan of [...families.values()].flat()) terminate(cluster, orphan);
}

function tend(cluster: Cluster, workload: Workload, pods: Pod[]): void {
  const hash = sha256(JSON.stringify(workload.spec.template)).slice(0, 9);
  const current = pods.filter(({ metadata }) => metadata.labels?.[HASH] === hash);
  const add = (spec: PodSpec): Pod => addPod(cluster, workload, hash, spec);
  const { kept, status } =
    workload.kind === "DaemonSet" ? onePerNode(cluster, workload, current, add) : replicate(workload, current, add);
  for (const pod of pods) if (!kept.has(pod)) terminate(cluster, pod);
  amend(cluster, workload, { status: { observedGeneration: workload.metadata.generation, ...status } });
}

interface Family {
  kept: Set<Pod>;
  status: object;
}

function replicate(
  { spec: { replicas = 1, template } }: Workload,
  current: Pod[],
  add: (spec: PodSpec) => Pod,
): Family {
  const pods = Array.from({ length: replicas }, (_, index) => current[index] ?? add(template.spec));
  return { kept: new Set(pods), status: replicaStatus(replicas, pods.filter(isReady).length) };
}

function onePerNode(
  cluster: Cluster,
  { spec: { template } }: Workload,
  current: Pod[],
  add: (spec: PodSpec) => Pod,
): Family {
  const spec = { ...template.spec, tolerations: [...(template.spec.tolerations ?? []), DAEMON_TOLERATION] };
  const placed = groupBy(current, (pod) => pod.spec.nodeName);
  const podOn = (node: Node): Pod | undefined => placed.get(node.metadata.name)?.[0];
  const nodes = all<Node>(cluster, "nodes");
  const wanted = nodes
    .filter((node) => fits(spec, node))
    .map((node) => podOn(node) ?? add({ ...spec, nodeName: node.metadata.name }));
  // A taint keeps new pods away. Those that are there stay, and are no longer counted.
  const staying = nodes.filter((node) => fits(spec, { ...node, spec: {} })).flatMap((node) => podOn(node) ?? []);
  return { kept: new Set([...wanted, ...staying]), status: daemonStatus(wanted.length, wanted.filter(isReady).length) };
}

function addPod(cluster: Cluster, { kind, metadata, spec: { template } }: Workload, hash: string, spec: PodSpec): Pod {
  const owner =
    kind === "Deployment" ? { kind: "ReplicaSet", name: `${metadata.name}-${hash}` } : { kind, name: metadata.name };
  return save<Pod>(cluster, "pods", {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name: `${owner.name}-${cluster.revision.toString(36).padStart(5, "x")}`,
      namespace: metadata.namespace,
      labels: { ...template.metadata?.labels, [HASH]: hash },
      annotations: { ...template.metadata?.annotations },
      ownerReferences: [{ apiVersion: "apps/v1", ...owner, uid: metadata.uid ?? "", controller: true }],
    },
    spec,
    status: { phase: "Pending" },
  });
}

/** Kubernetes leaves out most counts that are zero. */
const nonZero = (counts: Record<string, number>): object =>
  Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0));

function daemonStatus(wanted: number, ready: number): object {
  return {
    ...{ desiredNumberScheduled: wanted, currentNumberScheduled: wanted, numberReady: ready, numberMisscheduled: 0 },
    ...nonZero({ updatedNumberScheduled: wanted, numberAvailable: ready, numberUnavailable: wanted - ready }),
  };
}

function replicaStatus(wanted: number, ready: number): object {
  const [status, reason] =
    ready === wanted ? ["True", "MinimumReplicasAvailable"] : ["False", "MinimumReplicasUnavailable"];
  return {
    ...nonZero({
      replicas: wanted,
      updatedReplicas: wanted,
      readyReplicas: ready,
      availableReplicas: ready,
      unavailableReplicas: wanted - ready,
    }),
    conditions: [{ type: "Available", status, reason }],
  };
}
