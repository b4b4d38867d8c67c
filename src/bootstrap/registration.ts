// What kubeadm is told about one machine: how it starts or joins the cluster, and as what kind of Node.

import { familyOf } from "../base/addresses.ts";
import type { Spec } from "../spec/cluster.ts";
import type { Taint } from "../spec/machine.ts";
import { hasWorkers, type Pool } from "../spec/pools.ts";
import { minorOf } from "../spec/units.ts";
import { apiAddressOf, type ClusterFacts, type MachineFacts } from "./input.ts";
import { caHash } from "./keys.ts";
import { apiVersion, cloudProvider, clusterConfiguration, extraArgs, imageSettings } from "./kubeadm.ts";
import { file, type NodeFile, toMachineYAML } from "./text.ts";
import { joinToken } from "./tokens.ts";
import { trusted } from "./trust.ts";

const PATCHES = "/etc/davit/patches";
const STATIC_PODS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
const NO_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers";
const RESERVED_LABEL = /^([^/]+\.)?(kubernetes|k8s)\.io\//;
const KUBELETS_OWN_LABEL = /^([^/]+\.)?(kubelet|node)\.kubernetes\.io\/|^topology\.kubernetes\.io\/(zone|region)$/;

export function kubeadmFiles(cluster: ClusterFacts, machine: MachineFacts): NodeFile[] {
  const { pool, task } = machine;
  const documents = task === "join" ? [joinConfiguration(cluster, machine)] : initDocuments(cluster, machine);
  return [
    file("/etc/davit/kubeadm.yaml", toMachineYAML(...documents)),
    file("/etc/davit/images.yaml", toMachineYAML(imageSettings(cluster.spec, pool.version))),
    ...patches(cluster.spec, pool),
  ];
}

/** A pool's taints. Unless the file says otherwise, pods keep off the control plane if they have anywhere else to go. */
export function taintsOf(spec: Spec, pool: Pool): Taint[] {
  const keepOff = pool.role === "controlPlane" && hasWorkers(spec);
  return pool.taints ?? (keepOff ? [{ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" }] : []);
}

/** A pool's labels; null for one that must go. kubeadm keeps the balancers of Services off the control plane. */
export function labelsOf(spec: Spec, pool: Pool): Record<string, string | null> {
  return { ...(pool.role === "controlPlane" && { [NO_BALANCERS]: hasWorkers(spec) ? "" : null }), ...pool.labels };
}

export function skippedPhases(spec: Spec): string[] {
  return spec.kubernetes.kubeProxy === "none" ? ["addon/kube-proxy"] : [];
}

function initDocuments(cluster: ClusterFacts, machine: MachineFacts): object[] {
  const mode = cluster.spec.kubernetes.kubeProxy;
  const init = {
    ...common("InitConfiguration", cluster.spec, machine),
    // Given none, kubeadm would draw one that lasts a day.
    bootstrapTokens: [{ description: "unused", ttl: "1s" }],
    localAPIEndpoint: localEndpoint(cluster.spec, machine),
    skipPhases: skippedPhases(cluster.spec),
  };
  const proxy = { apiVersion: "kubeproxy.config.k8s.io/v1alpha1", kind: "KubeProxyConfiguration", mode };
  return [init, clusterConfiguration(cluster, machine.pool.version), ...(mode === "none" ? [] : [proxy])];
}

function joinConfiguration(cluster: ClusterFacts, machine: MachineFacts): object {
  const { spec, keys } = cluster;
  const bootstrapToken = {
    apiServerEndpoint: apiAddressOf(cluster),
    token: joinToken(keys, machine.tokenLabel).reveal(),
    caCertHashes: trusted(keys, "ca").map((each) => caHash(each)),
  };
  return {
    ...common("JoinConfiguration", spec, machine),
    discovery: { bootstrapToken },
    ...(machine.pool.role === "controlPlane" && { controlPlane: { localAPIEndpoint: localEndpoint(spec, machine) } }),
  };
}

function localEndpoint(spec: Spec, machine: MachineFacts): object {
  return { advertiseAddress: machine.addresses[0], bindPort: spec.endpoint.port };
}

function common(kind: string, spec: Spec, { name, pool, addresses }: MachineFacts): object {
  // Left to itself, the kubelet might report a VIP, or an address on another network.
  const nodeIPs = spec.kubernetes.podCIDRs.flatMap(
    (range) => addresses.find((address) => familyOf(address) === familyOf(range)) ?? [],
  );
  const flags = {
    "node-ip": nodeIPs.join(",") || addresses[0],
    "node-labels": ownLabels(pool).join(",") || undefined,
    ...cloudProvider(spec),
    ...pool.kubelet?.extraArgs,
  };
  // From 1.35 kubeadm refuses cgroup v1 itself, whatever the kubelet is told, and has no narrower switch.
  const allowsCgroupV1 = pool.kubelet?.config?.failCgroupV1 === false && minorOf(pool.version) >= 35;
  return {
    apiVersion: apiVersion(pool.version),
    kind,
    nodeRegistration: {
      name,
      criSocket: "unix:///var/run/containerd/containerd.sock",
      taints: taintsOf(spec, pool),
      kubeletExtraArgs: extraArgs(flags, pool.version),
      ignorePreflightErrors: [
        "DirAvailable--etc-kubernetes-manifests",
        ...(allowsCgroupV1 ? ["SystemVerification"] : []),
      ],
    },
    patches: { directory: PATCHES },
  };
}

/** A kubelet that is told to give itself any other label does not start. */
export function kubeletMaySet(label: string): boolean {
  return !RESERVED_LABEL.test(label) || KUBELETS_OWN_LABEL.test(label);
}

function ownLabels(pool: Pool): string[] {
  return Object.entries(pool.labels ?? {})
    .filter(([key]) => kubeletMaySet(key))
    .map(([key, value]) => `${key}=${value}`);
}

/** kubeadm applies patches in the order of their names. */
function patches(spec: Spec, pool: Pool): NodeFile[] {
  const kubelet = {
    ...(spec.kubernetes.signedKubeletCertificates && { serverTLSBootstrap: true }),
    ...pool.kubelet?.config,
  };
  return [
    file(`${PATCHES}/kubeletconfiguration00+merge.json`, JSON.stringify(kubelet)),
    ...(pool.role === "controlPlane" ? STATIC_PODS.map(promptStartup) : []),
    ...(pool.patches ?? []).map(({ target, type, patch }, index) =>
      file(`${PATCHES}/${target}${1000 + index}+${type}.yaml`, patch),
    ),
  ];
}

/** kubeadm's probe looks after 10 s and then every 10 s, which is longer than a pod takes to start. It still gets 4 minutes. */
function promptStartup(name: string): NodeFile {
  const startupProbe = { initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 240 };
  return file(
    `${PATCHES}/${name}00+strategic.json`,
    JSON.stringify({ spec: { containers: [{ name, startupProbe }] } }),
  );
}
