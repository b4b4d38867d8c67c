// Every version that Davit pins.
import type { Spec } from "../../spec/cluster.ts";
import { minorOf } from "../../spec/units.ts";

/** Something to download. */
export interface Artifact {
  /** Its name in a folder of artifacts. */
  file: string;
  url: string;
  sha256: string;
}

export const CNI_VERSIONS = { calico: "v3.32.1", cilium: "1.20.0", flannel: "v0.28.9" };

const calico = (name: string, sha256: string): Artifact => ({
  file: `${name}-${CNI_VERSIONS.calico}.yaml`,
  url: `https://raw.githubusercontent.com/projectcalico/calico/${CNI_VERSIONS.calico}/manifests/${name}.yaml`,
  sha256,
});

export const CNI_ARTIFACTS = {
  calicoVXLAN: calico("calico-vxlan", "c2ab4f9a4ecde01d66e6f040d6745cd7f174d5ded573164c809ffb9f40a9d566"),
  calicoIPIP: calico("calico", "a1df919d9721cf667accdc3e72848911b0cb25cfab7d2478ad0c996302c95744"),
  cilium: {
    file: `cilium-${CNI_VERSIONS.cilium}.tgz`,
    url: `https://helm.cilium.io/cilium-${CNI_VERSIONS.cilium}.tgz`,
    sha256: "c5f013912360d1a334f44ef25f36da59ba3414cdb48f466ee12d0c4fdff27883",
  },
  flannel: {
    file: `kube-flannel-${CNI_VERSIONS.flannel}.yaml`,
    url: `https://raw.githubusercontent.com/flannel-io/flannel/${CNI_VERSIONS.flannel}/Documentation/kube-flannel.yml`,
    sha256: "e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0",
  },
} satisfies Record<string, Artifact>;

export function cniArtifact({ cni, calico }: Spec["addons"]): Artifact | undefined {
  if (cni === "none") return undefined;
  if (cni !== "calico") return CNI_ARTIFACTS[cni];
  return calico.encapsulation === "vxlan" ? CNI_ARTIFACTS.calicoVXLAN : CNI_ARTIFACTS.calicoIPIP;
}

/** Releases of cloud-provider-openstack. Their minor follows Kubernetes, and their patch does not. */
const PROVIDER_RELEASES: Readonly<Record<string, string>> = {
  "1.29": "v1.29.1",
  "1.30": "v1.30.3",
  "1.31": "v1.31.4",
  "1.32": "v1.32.1",
  "1.33": "v1.33.1",
  "1.34": "v1.34.1",
  "1.35": "v1.35.0",
  "1.36": "v1.36.0",
  "1.37": "v1.37.1",
};

/** The release of the cloud controller and Cinder CSI. Kubernetes' skew policy lets it be one minor behind the API server. */
export function providerRelease(version: string, overrides: Readonly<Record<string, string>> = {}): string | undefined {
  const minor = minorOf(version);
  return overrides[`1.${minor}`] ?? PROVIDER_RELEASES[`1.${minor}`] ?? PROVIDER_RELEASES[`1.${minor - 1}`];
}

/** Runs the autoscaler's provider. */
export const NODE_IMAGE = "docker.io/library/node:22-bookworm-slim";
/** The newest that has run with the provider. 1.37 moved its core to another module, and may need other rights. */
const NEWEST_AUTOSCALER = 36;

/** It simulates the scheduler of its own minor. A newer cluster gets the nearest. */
export function autoscalerRelease(version: string): string {
  return `v1.${Math.min(minorOf(version), NEWEST_AUTOSCALER)}.0`;
}

type Sidecar = "csi-attacher" | "csi-provisioner" | "csi-resizer" | "livenessprobe" | "csi-node-driver-registrar";

const SIDECARS: Readonly<Record<Sidecar, readonly [until31: string, until33: string, later: string]>> = {
  "csi-attacher": ["v4.4.2", "v4.7.0", "v4.10.0"],
  "csi-provisioner": ["v3.6.2", "v5.1.0", "v5.3.0"],
  "csi-resizer": ["v1.9.2", "v1.12.0", "v1.14.0"],
  livenessprobe: ["v2.11.0", "v2.14.0", "v2.17.0"],
  "csi-node-driver-registrar": ["v2.9.2", "v2.12.0", "v2.15.0"],
};

/** The sidecar that upstream ships with Cinder CSI for a version of Kubernetes. */
export function sidecarImage(name: Sidecar, version: string): string {
  const minor = minorOf(version);
  return `registry.k8s.io/sig-storage/${name}:${SIDECARS[name][minor <= 31 ? 0 : minor <= 33 ? 1 : 2]}`;
}
