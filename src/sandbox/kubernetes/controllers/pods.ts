// What kubelets do with the pods that are bound to them.
import { MINUTE } from "../../../base/clock.ts";
import { memberServes } from "../etcd/members.ts";
import { all, amend, drop, find, nextAddress, terminate } from "../objects.ts";
import { type Claim, conditionOf, isReady, type Node, type Pod } from "../shapes.ts";
import { type Cluster, kubeletReports, type Machine, type Symptoms, type World, wakeAt } from "../world.ts";
import { warn } from "./events.ts";
import { machineOf } from "./nodes.ts";
import { tolerates } from "./scheduler.ts";

/** How long pods stay on a node that is not ready, unless they say otherwise. */
const TOLERATION = 5 * MINUTE;
/** What a container waits for has another name in the pod's events. */
const EVENT_REASONS: Record<string, string> = {
  ContainerCreating: "FailedMount",
  CrashLoopBackOff: "BackOff",
  ImagePullBackOff: "BackOff",
};

export function tendPods(world: World, cluster: Cluster): void {
  for (const pod of all<Pod>(cluster, "pods")) {
    const { nodeName } = pod.spec;
    const node = find<Node>(cluster, "nodes", { name: nodeName ?? "" });
    const machine = node && machineOf(world, cluster, node);
    if (pod.metadata.deletionTimestamp && (!node || kubeletReports(machine))) {
      if (!pod.metadata.finalizers?.length) drop(cluster, "pods", pod.metadata);
    } else if (node) {
      if (kubeletReports(machine)) run(world, cluster, machine, pod);
      else if (!isReady(node) && isReady(pod)) report(cluster, pod, false);
      evictIfStranded(cluster, node, pod);
      evictIfTainted(cluster, node, pod);
    } else if (nodeName) drop(cluster, "pods", pod.metadata);
  }
}

const isMirror = (pod: Pod): boolean => pod.metadata.ownerReferences?.[0]?.kind === "Node";

function run(world: World, cluster: Cluster, machine: Machine, pod: Pod): void {
  if (!pod.spec.hostNetwork && !machine.hasCNI) return;
  if (pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed") return;
  const crashes = isMirror(pod) && machine.crashing && pod.metadata.labels?.component === machine.crashing;
  const sickness = crashes
    ? { reason: "CrashLoopBackOff", message: "Back-off restarting failed container" }
    : (world.sickWorkloads.find(({ name }) => pod.metadata.name.startsWith(name)) ?? unmountable(cluster, pod));
  const needsEtcd = isMirror(pod) && ["etcd", "kube-apiserver"].includes(pod.metadata.labels?.component ?? "");
  const ready = !sickness && (!needsEtcd || memberServes(world, machine));
  if (ready && installsCNI(pod)) machine.hasCNI = true;
  if (pod.status?.containerStatuses && isReady(pod) === ready) return;
  report(cluster, pod, ready, sickness);
  if (sickness) warn(cluster, pod, EVENT_REASONS[sickness.reason] ?? sickness.reason, sickness.message);
}

function unmountable(cluster: Cluster, pod: Pod): Symptoms | undefined {
  if (isReady(pod)) return undefined;
  if (awaitsClaim(cluster, pod))
    return { reason: "ContainerCreating", message: "pod has unbound PersistentVolumeClaims" };
  const needs = (pod.spec.volumes ?? []).flatMap(({ secret, configMap }) => [
    ...(secret && !secret.optional ? [{ kind: "secret", name: secret.secretName }] : []),
    ...(configMap && !configMap.optional ? [{ kind: "configmap", name: configMap.name }] : []),
  ]);
  const missing = needs.find(({ kind, name }) => !find(cluster, `${kind}s`, { ...pod.metadata, name }));
  return (
    missing && {
      reason: "ContainerCreating",
      message: `MountVolume.SetUp failed: ${missing.kind} "${missing.name}" not found`,
    }
  );
}

function awaitsClaim(cluster: Cluster, { metadata, spec }: Pod): boolean {
  const claims = (spec.volumes ?? []).flatMap(({ persistentVolumeClaim: used }) =>
    used ? (find<Claim>(cluster, "persistentvolumeclaims", { ...metadata, name: used.claimName }) ?? []) : [],
  );
  return claims.some((claim) => claim.spec?.storageClassName && !claim.spec.volumeName);
}

function installsCNI({ metadata, spec }: Pod): boolean {
  if (metadata.ownerReferences?.[0]?.kind !== "DaemonSet") return false;
  const mountsConfiguration = spec.volumes?.some(({ hostPath }) => hostPath?.path.startsWith("/etc/cni"));
  return mountsConfiguration || /calico|cilium|flannel|cni/.test(metadata.name);
}

function report(cluster: Cluster, pod: Pod, ready: boolean, sickness?: Symptoms): void {
  const state = sickness ? { waiting: { reason: sickness.reason, message: sickness.message } } : { running: {} };
  const podIP = pod.status?.podIP ?? nextAddress(cluster, "10.244");
  amend(cluster, pod, {
    status: {
      ...(!pod.spec.hostNetwork && { podIP, podIPs: [{ ip: podIP }] }),
      phase: sickness && sickness.reason !== "CrashLoopBackOff" ? "Pending" : "Running",
      conditions: [
        { type: "PodScheduled", status: "True" },
        { type: "Ready", status: ready ? "True" : "False" },
      ],
      containerStatuses: pod.spec.containers.map(({ name, image }) => ({ name, image, ready, state, restartCount: 0 })),
    },
  });
}

/** The taint's eviction asks no disruption budget. */
function evictIfTainted(cluster: Cluster, node: Node, pod: Pod): void {
  const evicting = node.spec?.taints?.some((taint) => taint.effect === "NoExecute" && !tolerates(pod.spec, taint));
  if (evicting && !isMirror(pod)) terminate(cluster, pod);
}

function evictIfStranded(cluster: Cluster, node: Node, pod: Pod): void {
  const condition = conditionOf(node, "Ready");
  if (condition?.status !== "Unknown" || isMirror(pod) || pod.metadata.ownerReferences?.[0]?.kind === "DaemonSet")
    return;
  const deadline = Date.parse(condition.lastTransitionTime ?? "") + TOLERATION;
  if (deadline > cluster.time) wakeAt(cluster, deadline);
  else terminate(cluster, pod);
}
