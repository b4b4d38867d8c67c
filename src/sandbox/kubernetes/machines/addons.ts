// What `kubeadm init` leaves in a cluster.
import { stringify } from "yaml";
import { find, inSystem, save } from "../objects.ts";
import { dig, type KubeObject, type PodSpec, type Workload } from "../shapes.ts";
import { certificatesIn } from "../tls.ts";
import type { Cluster, NodeSetup } from "../world.ts";
import { CLUSTER_INFO } from "./keyring.ts";

export function furnish(cluster: Cluster, { documents, controlPlane }: NodeSetup): void {
  const {
    InitConfiguration,
    ClusterConfiguration = {},
    KubeletConfiguration = {},
    KubeProxyConfiguration = {},
  } = documents;
  const { imageRepository = "registry.k8s.io", kubernetesVersion } = ClusterConfiguration;
  const skipped = [dig(InitConfiguration, "skipPhases")].flat();
  const configMap = (name: string, key: string, document: object): KubeObject =>
    upsert(cluster, "configmaps", {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: inSystem(name),
      data: { [key]: stringify(document) },
    });

  for (const name of ["default", "kube-node-lease", "kube-public", "kube-system"]) {
    upsert(cluster, "namespaces", {
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name },
      status: { phase: "Active" },
    });
  }
  configMap("kubeadm-config", "ClusterConfiguration", ClusterConfiguration);
  configMap("kubelet-config", "kubelet", KubeletConfiguration);
  const [signer = ""] = certificatesIn(controlPlane?.ca?.certificate ?? "");
  const kubeconfig = stringify(
    { clusters: [{ cluster: { "certificate-authority-data": Buffer.from(signer).toString("base64") } }] },
    { lineWidth: 0 },
  );
  upsert(cluster, "configmaps", {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { ...CLUSTER_INFO },
    data: { kubeconfig },
  });
  upsert(cluster, "clusterrolebindings.rbac.authorization.k8s.io", administrators());
  if (!skipped.includes("addon/kube-proxy") && !dig(ClusterConfiguration, "proxy", "disabled")) {
    configMap("kube-proxy", "config.conf", KubeProxyConfiguration);
    const containers = [{ name: "kube-proxy", image: `${imageRepository}/kube-proxy:${kubernetesVersion}` }];
    upsert(
      cluster,
      "daemonsets.apps",
      workload("DaemonSet", "kube-proxy", { containers, hostNetwork: true, tolerations: [{ operator: "Exists" }] }),
    );
  }
  if (!skipped.includes("addon/coredns") && !dig(ClusterConfiguration, "dns", "disabled")) {
    const containers = [
      { name: "coredns", image: `${imageRepository}/coredns/coredns:${coreDNSOf(String(kubernetesVersion))}` },
    ];
    const tolerations = [{ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" }];
    upsert(cluster, "deployments.apps", workload("Deployment", "kube-dns", { containers, tolerations }, 2));
  }
}

/** What that version's kubeadm installs. */
function coreDNSOf(version: string): string {
  const tags = ["v1.11.1", "v1.11.3", "v1.11.3", "v1.11.3", "v1.12.0", "v1.12.1", "v1.13.1"];
  return tags[Number(version.split(".")[1]) - 29] ?? "v1.14.2";
}

/** In a restored cluster, the object is there already and stays the same one. */
function upsert(cluster: Cluster, resource: string, object: KubeObject): KubeObject {
  const live = find(cluster, resource, object.metadata);
  return save(cluster, resource, { ...live, ...object, metadata: live?.metadata ?? object.metadata });
}

function workload(kind: string, app: string, spec: PodSpec, replicas?: number): Workload {
  const labels = { "k8s-app": app };
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { ...inSystem(spec.containers[0]?.name ?? app), labels, generation: 1 },
    spec: {
      ...(replicas && { replicas }),
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec },
    },
  };
}

function administrators(): KubeObject {
  const [apiGroup, name] = ["rbac.authorization.k8s.io", "kubeadm:cluster-admins"];
  return {
    apiVersion: `${apiGroup}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name },
    roleRef: { apiGroup, kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ apiGroup, kind: "Group", name }],
  };
}
