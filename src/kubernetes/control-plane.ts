import { isDeepStrictEqual } from "node:util";
import { stringify } from "yaml";
import { plainValue } from "../base/yaml.ts";
import { path } from "../openstack/service.ts";
import type { Kubernetes } from "./connect.ts";
import { ignoring } from "./errors.ts";
import { isReady, type Pod, SYSTEM_PODS } from "./pods.ts";

const COMPONENTS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/** The nodes on which all four static pods are Ready. */
export async function listReadyControlPlanes(k: Kubernetes): Promise<Set<string>> {
  const ready = (await k.list<Pod>(SYSTEM_PODS, { labelSelector: "tier=control-plane" })).filter(isReady);
  const runs = (node: string, component: string): boolean =>
    ready.some(({ metadata, spec }) => spec.nodeName === node && metadata.labels?.component === component);
  const nodes = ready.flatMap(({ spec }) => spec.nodeName ?? []);
  return new Set(nodes.filter((node) => COMPONENTS.every((component) => runs(node, component))));
}

const RBAC = "rbac.authorization.k8s.io";
const CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps";
export const KUBEADM_CONFIG = `${CONFIG_MAPS}/kubeadm-config`;

interface ConfigMap {
  data?: Record<string, string>;
}

/** Newer kubeadm counts on these, but only its init and upgrade make them, and a cluster that rolls runs neither. */
const BINDINGS = [
  { name: "kubeadm:cluster-admins", role: "cluster-admin", kind: "Group", subject: "kubeadm:cluster-admins" },
  {
    name: "kubeadm:apiserver-kubelet-client",
    role: "system:kubelet-api-admin",
    kind: "User",
    subject: "kube-apiserver-kubelet-client",
  },
];

/** Readies the cluster for a control-plane machine, which takes its version and flags from here when it joins. */
export async function syncKubeadmConfig(k: Kubernetes, clusterConfiguration: object): Promise<void> {
  for (const binding of BINDINGS) await ensureBinding(k, binding);

  const live = await k.get<ConfigMap>(KUBEADM_CONFIG);
  const data = { ClusterConfiguration: textOf(clusterConfiguration) };
  if (!live) {
    await k.create(CONFIG_MAPS, { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "kubeadm-config" }, data });
  } else if (!holds(live, clusterConfiguration)) {
    await k.patch(KUBEADM_CONFIG, { data });
  }
}

export async function checkKubeadmConfig(k: Kubernetes, clusterConfiguration: object): Promise<boolean> {
  return holds(await k.get<ConfigMap>(KUBEADM_CONFIG), clusterConfiguration);
}

/** The KubeletConfiguration to which a joining machine applies its patches. */
export async function readKubeletConfig(k: Kubernetes): Promise<string | undefined> {
  return (await k.get<ConfigMap>(`${CONFIG_MAPS}/kubelet-config`))?.data?.kubelet;
}

function holds(live: ConfigMap | undefined, clusterConfiguration: object): boolean {
  return isDeepStrictEqual(settingsIn(live?.data?.ClusterConfiguration), settingsIn(textOf(clusterConfiguration)));
}

/** kubeadm reads YAML 1.1, in which a bare `on` is a boolean. */
function textOf(clusterConfiguration: object): string {
  return stringify(clusterConfiguration, { version: "1.1", compat: "core" });
}

async function ensureBinding(k: Kubernetes, { name, role, kind, subject }: (typeof BINDINGS)[number]): Promise<void> {
  const collection = `/apis/${RBAC}/v1/clusterrolebindings`;
  if (await k.get(collection + path`/${name}`)) return;
  const binding = {
    apiVersion: `${RBAC}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name },
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: role },
    subjects: [{ apiGroup: RBAC, kind, name: subject }],
  };
  await k.create(collection, binding).catch(ignoring(409));
}

/** What kubeadm fills in before it stores the configuration. */
const DEFAULTS: Record<string, string> = {
  ".apiServer.timeoutForControlPlane": "4m0s",
  ".caCertificateValidityPeriod": "87600h0m0s",
  ".certificateValidityPeriod": "8760h0m0s",
  ".certificatesDir": "/etc/kubernetes/pki",
  ".clusterName": "kubernetes",
  ".encryptionAlgorithm": "RSA-2048",
  ".etcd.local.dataDir": "/var/lib/etcd",
  ".imageRepository": "registry.k8s.io",
  ".networking.dnsDomain": "cluster.local",
  ".networking.serviceSubnet": "10.96.0.0/12",
};

/** Each setting that differs from kubeadm's default, by its path. */
function settingsIn(text = ""): Map<string, unknown> {
  const leaves = (value: unknown, at: string): [string, unknown][] => {
    if (typeof value !== "object") return value === "" || value === DEFAULTS[at] ? [] : [[at, value]];
    return Object.entries(value ?? {}).flatMap(([key, inner]) => leaves(inner, `${at}.${key}`));
  };
  const all = leaves(plainValue(text, "kubeadm-config", { version: "1.1" }), "");
  return new Map(all.filter(([at, value]) => value !== false || at.startsWith(".featureGates.")));
}
