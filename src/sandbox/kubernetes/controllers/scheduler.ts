import { all, amend, groupBy } from "../objects.ts";
import { selects } from "../selectors.ts";
import { conditionOf, type Node, type Pod, type PodSpec, type Taint } from "../shapes.ts";
import type { Cluster } from "../world.ts";
import { warn } from "./events.ts";
import { ownerOf } from "./owners.ts";

export function tolerates({ tolerations }: PodSpec, taint: Taint): boolean {
  return (tolerations ?? []).some(({ key, operator, value, effect }) => {
    const sameValue = operator === "Exists" || (value ?? "") === (taint.value ?? "");
    return (key || taint.key) === taint.key && (effect || taint.effect) === taint.effect && sameValue;
  });
}

/** Whether the node's labels and taints allow the pod. */
export function fits(spec: PodSpec, node: Node): boolean {
  const { labels } = node.metadata;
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return (
    selects({ matchLabels: spec.nodeSelector }, labels) &&
    (terms?.some((term) => selects(term, labels)) ?? true) &&
    (node.spec?.taints ?? []).every((taint) => taint.effect === "PreferNoSchedule" || tolerates(spec, taint))
  );
}

/** Spreads a workload's pods. Those that had to wait all land on the first node that will have them, as CoreDNS does. */
export function schedule(cluster: Cluster): void {
  const pods = all<Pod>(cluster, "pods").filter(({ metadata }) => !metadata.deletionTimestamp);
  const families = groupBy(pods, ownerOf);
  // A pod put on a silent node would be evicted from it and put there again, for as long as the silence lasts.
  const nodes = all<Node>(cluster, "nodes").filter((node) => conditionOf(node, "Ready")?.status !== "Unknown");
  for (const pod of pods.filter(({ spec }) => !spec.nodeName)) {
    const family = groupBy(families.get(ownerOf(pod) ?? "") ?? [], ({ spec }) => spec.nodeName);
    const load = (node: Node): number => family.get(node.metadata.name)?.length ?? 0;
    const solitary = pod.spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
    const possible = nodes.filter((node) => fits(pod.spec, node) && !(solitary && load(node) > 0));
    const waited = conditionOf(pod, "PodScheduled") !== undefined;
    const [node] = waited ? possible : possible.sort((a, b) => load(a) - load(b));
    if (node)
      amend(cluster, pod, { spec: { ...pod.spec, nodeName: node.metadata.name }, status: { phase: "Pending" } });
    else if (!waited) leavePending(cluster, pod, nodes.length);
  }
}

function leavePending(cluster: Cluster, pod: Pod, nodes: number): void {
  const message = `0/${nodes} nodes are available: each has an untolerated taint or does not match the pod's affinity.`;
  const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message }];
  amend(cluster, pod, { status: { phase: "Pending", conditions } });
  warn(cluster, pod, "FailedScheduling", message);
}
