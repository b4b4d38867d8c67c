// The node lifecycle controller, and the part of the cloud controller that deals with nodes.
import { all, amend, drop } from "../objects.ts";
import { type Condition, conditionOf, isReady, type Node, type Pod, type Taint, timestamp } from "../shapes.ts";
import { type Cluster, kubeletReports, type Machine, type Scene, type World, wakeAt } from "../world.ts";

export const UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized";
const TAINT = "node.kubernetes.io/";
const AUTOMATIC = ["not-ready", "unreachable", "unschedulable"].map((name) => TAINT + name);
const NO_CNI =
  "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized";

const serverID = (node: Node): string => node.status?.nodeInfo?.systemUUID ?? "";

/** The machine whose kubelet reports as this node, to this cluster. */
export function machineOf(world: World, cluster: Cluster, node: Node): Machine | undefined {
  const machine = world.machines[serverID(node)];
  return machine?.cluster === cluster.id ? machine : undefined;
}

export function tendNodes(scene: Scene, cluster: Cluster): void {
  const { world } = scene;
  const controlled = hasCloudController(world, cluster);
  for (const node of all<Node>(cluster, "nodes")) {
    const machine = machineOf(world, cluster, node);
    setCondition(cluster, node, kubeletReports(machine) ? reported(machine) : silent(world, cluster, node));
    if (controlled && machine) initialise(scene, cluster, node);
    setTaints(cluster, node);
    const gone = serverID(node) !== "" && !world.machines[serverID(node)];
    if (controlled && gone && !isReady(node)) drop(cluster, "nodes", node.metadata);
  }
}

export function hasCloudController(world: World, cluster: Cluster): boolean {
  if (world.outsideControllers.includes(cluster.name)) return true;
  return all<Pod>(cluster, "pods").some((pod) => pod.metadata.name.includes("cloud-controller") && isReady(pod));
}

function reported({ complaint, hasCNI }: Machine): Condition {
  const message = complaint ?? (hasCNI ? undefined : NO_CNI);
  if (message) return { type: "Ready", status: "False", reason: "KubeletNotReady", message };
  return { type: "Ready", status: "True", reason: "KubeletReady", message: "kubelet is posting ready status" };
}

/** A silent node is given some time, during which it looks as it last did. */
function silent(world: World, cluster: Cluster, node: Node): Condition | undefined {
  const id = serverID(node);
  cluster.silentSince[id] ??= cluster.time;
  const deadline = cluster.silentSince[id] + world.settings.delays.notReady;
  if (deadline <= cluster.time) {
    return {
      type: "Ready",
      status: "Unknown",
      reason: "NodeStatusUnknown",
      message: "Kubelet stopped posting node status.",
    };
  }
  wakeAt(cluster, deadline);
  return undefined;
}

function setCondition(cluster: Cluster, node: Node, condition: Condition | undefined): void {
  if (!condition) return;
  const isHeard = condition.status !== "Unknown";
  if (isHeard) delete cluster.silentSince[serverID(node)];
  const before = conditionOf(node, "Ready");
  // A real kubelet also reports every five minutes. Of those reports, only the first after a restore tells anything.
  const isDue = isHeard && (before?.lastHeartbeatTime ?? "") < timestamp(cluster.restoredAt ?? 0);
  if (before?.message === condition.message && !isDue) return;
  const lastHeartbeatTime = isHeard ? timestamp(cluster.time) : before?.lastHeartbeatTime;
  const lastTransitionTime = before?.status === condition.status ? before.lastTransitionTime : timestamp(cluster.time);
  const others = node.status?.conditions?.filter((each) => each !== before) ?? [];
  const conditions = [...others, { ...condition, lastTransitionTime, lastHeartbeatTime }];
  amend(cluster, node, { status: { ...node.status, conditions } });
}

function setTaints(cluster: Cluster, node: Node): void {
  const { taints: before = [], ...spec } = node.spec ?? {};
  const trouble = conditionOf(node, "Ready")?.status === "Unknown" ? "unreachable" : "not-ready";
  const names = [...(isReady(node) ? [] : [trouble]), ...(spec.unschedulable ? ["unschedulable"] : [])];
  const taints: Taint[] = [
    ...before.filter(({ key }) => !AUTOMATIC.includes(key)),
    ...names.map((name) => ({ key: TAINT + name, effect: "NoSchedule" })),
  ];
  amend(cluster, node, { spec: { ...spec, ...(taints.length > 0 && { taints }) } });
}

function initialise({ state }: Scene, cluster: Cluster, node: Node): void {
  const { taints = [] } = node.spec ?? {};
  if (!taints.some(({ key }) => key === UNINITIALIZED)) return;
  const server = state.servers.find(({ id }) => id === serverID(node));
  if (!server) return;
  const labels = {
    ...node.metadata.labels,
    "node.kubernetes.io/instance-type": server.flavor.name,
    "topology.kubernetes.io/zone": server["OS-EXT-AZ:availability_zone"],
  };
  amend(cluster, node, {
    metadata: { ...node.metadata, labels },
    spec: { ...node.spec, taints: taints.filter(({ key }) => key !== UNINITIALIZED) },
  });
}
