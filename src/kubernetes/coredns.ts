import { conditionOf, type Metadata } from "./api.ts";
import type { Kubernetes } from "./connect.ts";
import { listNodes, type Node, type NodeTaint } from "./nodes.ts";
import { evict, hasEnded, isReady, type Pod, type PodSpec, SYSTEM_PODS, tolerates } from "./pods.ts";

export const COREDNS = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";

interface Deployment {
  metadata: Metadata;
  spec: { replicas?: number; template: { spec: PodSpec } };
  status?: { observedGeneration?: number; replicas?: number; updatedReplicas?: number };
}

/**
 * kubeadm only prefers to keep the pods apart. Nodes with taints, and so those that are dead or cordoned, do not
 * count here, so a pod never waits for one. Nor do the pods of an earlier rollout.
 */
const CONSTRAINT = {
  maxSkew: 1,
  topologyKey: "kubernetes.io/hostname",
  whenUnsatisfiable: "DoNotSchedule",
  nodeTaintsPolicy: "Honor",
  labelSelector: { matchLabels: { "k8s-app": "kube-dns" } },
  matchLabelKeys: ["pod-template-hash"],
};

/** `rolling` is spread for now, but by pods that are being replaced. */
type Step = "done" | "rolling" | "wait" | "constrain" | { evict: Pod };

export type DNSNode = Pick<Node, "name" | "ready" | "unschedulable" | "labels" | "taints">;

/** The nodes to spread over, given those that there are. */
type ChooseHosts = (nodes: readonly Node[]) => readonly DNSNode[];

/** True if CoreDNS is Ready on more than one node, or cannot be. It makes no write. */
export async function checkCoreDNSSpread(k: Kubernetes, choose?: ChooseHosts): Promise<boolean> {
  const step = await findNextStep(k, choose);
  return step === "done" || step === "rolling";
}

/** Both pods land on the first node that is Ready. Call this until it is true: each call takes one safe step. */
export async function spreadCoreDNS(k: Kubernetes, choose?: ChooseHosts): Promise<boolean> {
  const step = await findNextStep(k, choose);
  if (step === "constrain") {
    const patch = { spec: { template: { spec: { topologySpreadConstraints: [CONSTRAINT] } } } };
    await k.patch(COREDNS, patch, { type: "strategic" });
  } else if (typeof step === "object") await evict(k, step.evict);
  return step === "done";
}

async function findNextStep(k: Kubernetes, choose: ChooseHosts = (nodes) => nodes): Promise<Step> {
  const [deployment, nodes, pods] = await Promise.all([
    k.get<Deployment>(COREDNS),
    listNodes(k),
    k.list<Pod>(SYSTEM_PODS, { labelSelector: "k8s-app=kube-dns" }),
  ]);
  const running = pods.filter((pod) => !pod.metadata.deletionTimestamp && !hasEnded(pod));
  return deployment ? decide(deployment, nodes, running, choose(nodes)) : "done";
}

function decide(deployment: Deployment, nodes: readonly Node[], pods: readonly Pod[], hosts: readonly DNSNode[]): Step {
  const { replicas = 1, template } = deployment.spec;
  const ready = pods.filter(isReady);
  const usable = hosts.filter((host) => canHost(host, template.spec));
  if (replicas < 2 || usable.length < 2) return "done";
  // A pod outlives its Node by a minute, as after a restore, and still reads as Ready.
  if (pods.some(({ spec }) => spec.nodeName && !nodes.some(({ name }) => name === spec.nodeName))) return "wait";
  if (nodeCount(ready) > 1) return isRolling(deployment) ? "rolling" : "done";
  if (nodeCount(pods) > 1 || nodeCount(pods) === 0) return "wait";
  if (usable.filter(({ taints }) => !taints.some(isPassing)).length < 2) return "wait";

  const own = template.spec.topologySpreadConstraints?.find((each) => each.topologyKey === CONSTRAINT.topologyKey);
  if (!own) return "constrain";
  // Someone chose a softer rule, under which an evicted pod might come back for ever.
  if (own.whenUnsatisfiable !== CONSTRAINT.whenUnsatisfiable) return "done";
  if (isRolling(deployment)) return "wait";
  if (ready.length > 0 && pods.some((pod) => conditionOf(pod, "PodScheduled")?.reason === "Unschedulable"))
    return "done";
  return ready[0] && ready.length >= replicas ? { evict: ready[0] } : "wait";
}

function isRolling({ metadata: { generation = 0 }, status = {} }: Deployment): boolean {
  return (status.observedGeneration ?? 0) < generation || status.updatedReplicas !== status.replicas;
}

/** Kubernetes lifts these some seconds after a node has become Ready. */
function isPassing({ key }: NodeTaint): boolean {
  return key === "node.kubernetes.io/not-ready" || key === "node.kubernetes.io/unreachable";
}

function canHost(node: DNSNode, pod: PodSpec): boolean {
  return (
    node.ready &&
    !node.unschedulable &&
    node.taints.every((taint) => taint.effect === "PreferNoSchedule" || isPassing(taint) || tolerates(pod, taint)) &&
    Object.entries(pod.nodeSelector ?? {}).every(([label, value]) => node.labels[label] === value)
  );
}

function nodeCount(pods: readonly Pod[]): number {
  return new Set(pods.flatMap(({ spec }) => spec.nodeName ?? [])).size;
}
