import { ciliumValues } from "../../addons/catalog/cni.ts";
import { CNI_VERSIONS } from "../../addons/catalog/releases.ts";
import { familyOf } from "../../base/addresses.ts";
import type { Spec } from "../../spec/cluster.ts";
import { type Mapping, overlay, textAt } from "../data.ts";
import { kindOf, type Manifest, nameOf } from "../manifest.ts";
import { gitFile, helmRelease, helmRepository, kustomization, namespaceObject, type ObjectName } from "./objects.ts";

export type CNI = Exclude<Spec["addons"]["cni"], "none">;

const CALICO_CRDS = "-calico-crds";

const CHARTS: Record<CNI, { url: string; chart: string; namespace: string }> = {
  calico: { url: "https://docs.tigera.io/calico/charts", chart: "tigera-operator", namespace: "tigera-operator" },
  cilium: { url: "https://helm.cilium.io", chart: "cilium", namespace: "cilium" },
  flannel: { url: "https://flannel-io.github.io/flannel", chart: "flannel", namespace: "kube-flannel" },
};

/** What goes straight to the new cluster. The chart cannot: sources exist only where Flux runs. */
export function cniNamespace(cni: CNI): Mapping {
  return namespaceObject(CHARTS[cni].namespace, { labels: { "pod-security.kubernetes.io/enforce": "privileged" } });
}

/** How a Kustomization or HelmRelease reaches the new cluster. */
export const kubeConfigOf = (cluster: string): Mapping => ({
  secretRef: { name: `${cluster}-kubeconfig`, key: "value" },
});

/** As a Helm release they would nearly fill the Secret that Helm keeps it in, so Flux applies them server-side. */
export function calicoCRDs(cluster: ObjectName): Mapping[] {
  const named = { ...cluster, name: cluster.name + CALICO_CRDS };
  return [
    gitFile(named, "https://github.com/projectcalico/calico", CNI_VERSIONS.calico, "manifests/operator-crds.yaml"),
    kustomization(named, {
      sourceRef: { kind: "GitRepository", name: named.name },
      kubeConfig: kubeConfigOf(cluster.name),
      // Every address pool and policy would go with them.
      prune: false,
      wait: true,
    }),
  ];
}

/**
 * The CNI's chart, which Flux installs from the management cluster. An export of 0.1.0 installed Calico's CRDs as a
 * release too. Helm would delete them with it, so among the `earlier` objects that one stays, at its version.
 */
export function cniRelease(cni: CNI, spec: Spec, cluster: ObjectName, earlier: readonly Manifest[]): Mapping[] {
  const { url, chart, namespace } = CHARTS[cni];
  const named = (suffix: string): ObjectName => ({ ...cluster, name: `${cluster.name}-${suffix}` });
  const release = (suffix: string, name: string, version: string, values?: unknown): Mapping =>
    helmRelease(
      named(suffix),
      { repository: named(cni).name, chart: name, version },
      {
        kubeConfig: kubeConfigOf(cluster.name),
        releaseName: suffix,
        targetNamespace: namespace,
        storageNamespace: namespace,
        values,
      },
    );
  const kept = earlier.filter((each) => kindOf(each) === "HelmRelease" && nameOf(each).endsWith(CALICO_CRDS));
  return [
    helmRepository(named(cni), url),
    ...kept.map(({ data }) =>
      release("calico-crds", "crd.projectcalico.org.v1", textAt(data, "spec", "chart", "spec", "version")),
    ),
    release(cni, chart, CNI_VERSIONS[cni], VALUES[cni](spec)),
  ];
}

const VALUES: Record<CNI, (spec: Spec) => unknown> = {
  calico({ kubernetes, addons }) {
    const ipip = addons.calico.encapsulation === "ipip";
    // Always encapsulated, since port security drops pods' own addresses.
    const ipPools = kubernetes.podCIDRs.map((cidr) => ({
      cidr,
      encapsulation: ipip && familyOf(cidr) === 4 ? "IPIP" : "VXLAN",
      natOutgoing: "Enabled",
    }));
    const off = { enabled: false };
    // The first address that it finds may be the VIP, or another network's.
    const detection = kubernetes.podCIDRs.map((cidr) => [
      `nodeAddressAutodetectionV${familyOf(cidr)}`,
      { kubernetes: "NodeInternalIP" },
    ]);
    return {
      installation: {
        calicoNetwork: { bgp: ipip ? "Enabled" : "Disabled", ipPools, ...Object.fromEntries(detection) },
      },
      apiServer: off,
      goldmane: off,
      whisker: off,
    };
  },
  cilium(spec) {
    const [fitted, own] = ciliumValues(spec);
    // The endpoint is not known yet. With `auto`, the chart reads it from the cluster's own cluster-info.
    const endpoint = spec.kubernetes.kubeProxy === "none" ? { k8sServiceHost: "auto" } : {};
    return [endpoint, own].reduce(overlay, fitted);
  },
  flannel: ({ kubernetes }) => ({ podCidr: kubernetes.podCIDRs[0], podCidrv6: kubernetes.podCIDRs[1] ?? "" }),
};
