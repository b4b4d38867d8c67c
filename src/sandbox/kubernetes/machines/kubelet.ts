// What a machine's kubelet tells the cluster when it starts.
import { hostPort } from "../../../base/addresses.ts";
import { UNINITIALIZED } from "../controllers/nodes.ts";
import { amend, find, inSystem, save } from "../objects.ts";
import { type KubeObject, type Node, type Pod, timestamp } from "../shapes.ts";
import type { Cluster, Machine, NodeSetup } from "../world.ts";
import { certificateRequest } from "./certificate-request.ts";
import { addressOf } from "./control-plane.ts";

const ETCD_URL = "kubeadm.kubernetes.io/etcd.advertise-client-urls";
const COMPONENTS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];
const CONTROL_PLANE_LABELS = {
  "node-role.kubernetes.io/control-plane": "",
  "node.kubernetes.io/exclude-from-external-load-balancers": "",
};

export function register(cluster: Cluster, machine: Machine): void {
  const setup = machine.userData.node;
  if (!setup) return;
  const fresh = nodeFor(cluster, machine, setup);
  const known = find<Node>(cluster, "nodes", { name: setup.name });
  if (known) amend(cluster, known, { status: { ...fresh.status, conditions: known.status?.conditions } });
  const node = known ?? save(cluster, "nodes", fresh);
  for (const pod of staticPods(machine, setup, node)) {
    const mirror = find<Pod>(cluster, "pods", pod.metadata);
    if (mirror) amend(cluster, mirror, { spec: { ...mirror.spec, containers: pod.spec.containers } });
    else save(cluster, "pods", pod);
  }
  if (!known && setup.requestsCertificate)
    save(cluster, "certificatesigningrequests.certificates.k8s.io", servingRequest(cluster, machine, setup));
}

function nodeFor(
  cluster: Cluster,
  machine: Machine,
  { name, version, kubeletArgs, taints, controlPlane }: NodeSetup,
): Node {
  const given = (kubeletArgs["node-labels"] ?? "")
    .split(",")
    .filter(Boolean)
    .map((label) => label.split("="));
  const labels = {
    ...{ "kubernetes.io/arch": "amd64", "kubernetes.io/hostname": name, "kubernetes.io/os": "linux" },
    ...Object.fromEntries(given),
    ...(controlPlane && CONTROL_PLANE_LABELS),
  };
  const external =
    kubeletArgs["cloud-provider"] === "external" ? [{ key: UNINITIALIZED, value: "true", effect: "NoSchedule" }] : [];
  const starting = {
    type: "Ready",
    status: "False",
    reason: "KubeletNotReady",
    message: "container runtime status check may not have completed yet",
  };
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: { name, labels },
    spec: { providerID: `openstack:///${machine.id}`, taints: [...taints, ...external] },
    status: {
      addresses: [
        ...machine.addresses.map((address) => ({ type: "InternalIP", address })),
        { type: "Hostname", address: name },
      ],
      conditions: [{ ...starting, lastTransitionTime: timestamp(cluster.time) }],
      nodeInfo: { kubeletVersion: version, systemUUID: machine.id },
    },
  };
}

function staticPods(machine: Machine, { controlPlane }: NodeSetup, node: Node): Pod[] {
  const { apiServer } = machine;
  if (!apiServer || !controlPlane) return [];
  const { name: nodeName, uid = "" } = node.metadata;
  const containers = [
    { name: "etcd", image: "registry.k8s.io/etcd:3.6.5-0" },
    ...COMPONENTS.map((name) => ({ name, image: `registry.k8s.io/${name}:${apiServer.version}` })),
    ...controlPlane.extraPods,
  ];
  return containers.map((container) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      ...inSystem(`${container.name}-${nodeName}`),
      ...(!controlPlane.extraPods.includes(container) && {
        labels: { component: container.name, tier: "control-plane" },
      }),
      annotations: {
        "kubernetes.io/config.mirror": uid,
        "kubernetes.io/config.source": "file",
        ...(container.name === "etcd" && { [ETCD_URL]: `https://${hostPort(addressOf(machine), 2379)}` }),
      },
      ownerReferences: [{ apiVersion: "v1", kind: "Node", name: nodeName, uid, controller: true }],
    },
    spec: { nodeName, hostNetwork: true, containers: [container] },
    status: { phase: "Pending" },
  }));
}

function servingRequest(cluster: Cluster, machine: Machine, { name }: NodeSetup): KubeObject {
  return {
    apiVersion: "certificates.k8s.io/v1",
    kind: "CertificateSigningRequest",
    metadata: { name: `csr-${cluster.revision.toString(36)}` },
    spec: {
      signerName: "kubernetes.io/kubelet-serving",
      username: `system:node:${name}`,
      groups: ["system:nodes", "system:authenticated"],
      usages: ["digital signature", "server auth"],
      request: Buffer.from(certificateRequest(name, machine.addresses)).toString("base64"),
    },
    status: {},
  };
}
