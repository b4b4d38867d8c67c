// What import and export must agree on.

export type APIVersion = "v1beta1" | "v1beta2";

/** The kinds that Davit reads and writes, with their groups. */
export const GROUPS = {
  Cluster: "cluster.x-k8s.io",
  MachineDeployment: "cluster.x-k8s.io",
  MachineHealthCheck: "cluster.x-k8s.io",
  KubeadmControlPlane: "controlplane.cluster.x-k8s.io",
  KubeadmConfigTemplate: "bootstrap.cluster.x-k8s.io",
  OpenStackCluster: "infrastructure.cluster.x-k8s.io",
  OpenStackMachineTemplate: "infrastructure.cluster.x-k8s.io",
} as const;
export type ClusterAPIKind = keyof typeof GROUPS;

export const CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name";
/** An annotation with the settings that Cluster API has no field for, as JSON, so that they survive the way back. */
export const SETTINGS = "davit.dev/settings";
/** An annotation that ties together the MachineDeployments of one pool, of which there is one for each zone. */
export const POOL = "davit.dev/pool";

export const ASSUMED_CLOUD = "openstack";
export const identityName = (cluster: string): string => `${cluster}-cloud-config`;

export const PATCH_FOLDER = "/etc/kubernetes/patches";
export const KUBELET_CONFIG_PATCH = "kubeletconfiguration+merge.json";
export const KUBE_VIP_MANIFEST = "/etc/kubernetes/manifests/kube-vip.yaml";

/** The last of an export's preKubeadmCommands, and the files that it reads. */
export const INSTALL_COMMAND = "/etc/davit/bootstrap ready_image || exit 1";
export const INSTALL_FILES =
  /^\/etc\/(davit\/(settings|images\.yaml|bootstrap|proxy\.env|steps\/.*)|(modules-load\.d|sysctl\.d|apt\/keyrings|systemd\/system\/containerd\.service\.d)\/(90-)?davit(-proxy|-kubernetes)?\.(conf|asc))$/;

/** The beginnings of the names of security group rules that stand for one of Davit's own settings. */
export const RULE_NAMES = {
  api: "davit-api",
  cni: "davit-cni",
  ssh: "davit-ssh",
  nodePorts: "davit-node-ports",
} as const;
export const MANAGED_GROUPS = { controlPlane: "controlplane", workers: "worker" } as const;

export const isUUID = (text: string): boolean => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);

/** The labels that Cluster API copies from a Machine to its Node. */
export const isPropagatedLabel = (key: string): boolean =>
  /^(node-role\.kubernetes\.io|(.+\.)?(node-restriction\.kubernetes\.io|node\.cluster\.x-k8s\.io))\//.test(key);
