// What kubeadm is told about the cluster as a whole. registration.ts has what it is told about one machine.
import type { Spec } from "../spec/cluster.ts";
import { minorOf } from "../spec/units.ts";
import { apiServerFlags, apiServerVolumes, type Flags, givenFlags } from "./api-server.ts";
import { kubeVipImage, mirrorOf, tagsOf } from "./images.ts";
import { apiAddressOf, type ClusterFacts } from "./input.ts";
import { holderOf } from "./vip.ts";

export const KEY_ALGORITHM = "ECDSA-P256";

/** Also what the ConfigMap `kubeadm-config` must hold before a control-plane machine of `version` joins. */
export function clusterConfiguration(cluster: ClusterFacts, version: string): object {
  const { kubernetes, endpoint } = cluster.spec;
  const { controllerManager, scheduler } = kubernetes;
  const { endpointHost, floatingIP, nodeHost } = cluster;
  const names = [endpointHost, floatingIP, endpoint.host, nodeHost, ...kubernetes.apiServer.certSANs];
  const images = imageSettings(cluster.spec, version);
  return {
    ...images,
    clusterName: cluster.name,
    controlPlaneEndpoint: apiAddressOf(cluster),
    networking: {
      podSubnet: kubernetes.podCIDRs.join(","),
      serviceSubnet: kubernetes.serviceCIDRs.join(","),
      dnsDomain: kubernetes.dnsDomain,
    },
    apiServer: {
      certSANs: [...new Set([...names.filter((name) => name !== undefined), "localhost", "127.0.0.1"])],
      extraArgs: extraArgs(apiServerFlags(cluster), version),
      extraVolumes: apiServerVolumes(kubernetes),
    },
    controllerManager: {
      extraArgs: extraArgs({ ...cloudProvider(cluster.spec), ...controllerManager.extraArgs }, version),
      extraVolumes: controllerManager.extraVolumes,
    },
    scheduler: { extraArgs: extraArgs(scheduler.extraArgs, version), extraVolumes: scheduler.extraVolumes },
    etcd: { local: { ...images.etcd?.local, extraArgs: extraArgs(kubernetes.etcd.extraArgs, version) } },
    featureGates: featureGates(kubernetes.featureGates, minorOf(version)),
    ...(hasV1beta4(version) && {
      encryptionAlgorithm: KEY_ALGORITHM,
      proxy: { disabled: kubernetes.kubeProxy === "none" },
    }),
  };
}

/** A ClusterConfiguration that says only which images to run. */
export function imageSettings(spec: Spec, version: string): Record<string, unknown> & { etcd?: { local: object } } {
  const mirror = mirrorOf(spec);
  const tags = tagsOf(version);
  return {
    apiVersion: apiVersion(version),
    kind: "ClusterConfiguration",
    kubernetesVersion: version,
    // A mirror is filled from the list of `coreImages`, so kubeadm must ask it for exactly those.
    ...(mirror && {
      imageRepository: mirror,
      dns: { imageRepository: `${mirror}/coredns`, ...(tags && { imageTag: tags.coreDNS }) },
      etcd: { local: { ...(tags && { imageTag: tags.etcd }) } },
    }),
  };
}

/** The images of a cluster without add-ons. For a minor newer than the table, only those that share its version. */
export function coreImages(spec: Spec, version: string): { kubeProxy: string; coreDNS?: string; all: string[] } {
  const registry = mirrorOf(spec) ?? "registry.k8s.io";
  const tags = tagsOf(version);
  const kubeProxy = `${registry}/kube-proxy:${version}`;
  const coreDNS = tags && `${registry}/coredns/coredns:${tags.coreDNS}`;
  const all = [
    ...["apiserver", "controller-manager", "scheduler"].map((name) => `${registry}/kube-${name}:${version}`),
    spec.kubernetes.kubeProxy !== "none" && kubeProxy,
    coreDNS,
    tags && `${registry}/pause:${tags.pause}`,
    tags && `${registry}/etcd:${tags.etcd}`,
    holderOf(spec) === "kube-vip" && kubeVipImage(spec),
  ];
  return { kubeProxy, coreDNS, all: all.filter((image) => typeof image === "string") };
}

export function apiVersion(version: string): string {
  return `kubeadm.k8s.io/${hasV1beta4(version) ? "v1beta4" : "v1beta3"}`;
}

/** A list in v1beta4, and a map before it. */
export function extraArgs(flags: Flags, version: string): object {
  const entries = givenFlags(flags);
  return hasV1beta4(version) ? entries.map(([name, value]) => ({ name, value })) : Object.fromEntries(entries);
}

/** For the kubelet and the controller manager. The API server lost this flag in 1.33, and never needed it. */
export function cloudProvider(spec: Spec): Record<string, string> {
  return spec.addons.cloudController === "none" ? {} : { "cloud-provider": "external" };
}

export function hasV1beta4(version: string): boolean {
  return minorOf(version) >= 31;
}

/** Local mode keeps a new kubelet from talking to an older API server. kubeadm refuses a gate that it does not know. */
function featureGates(wanted: Record<string, boolean>, minor: number): Record<string, boolean> {
  const { ControlPlaneKubeletLocalMode = true, ...others } = wanted;
  return minor >= 31 && minor <= 35 ? { ControlPlaneKubeletLocalMode, ...others } : others;
}
