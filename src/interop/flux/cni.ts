import { ciliumValues } from "../../addons/catalog/cni.ts";
import { CNI_VERSIONS } from "../../addons/catalog/releases.ts";
import { familyOf } from "../../base/addresses.ts";
import type { Spec } from "../../spec/cluster.ts";
import { type Mapping, overlay } from "../data.ts";
import { helmRelease, helmRepository, namespaceObject, type ObjectName } from "./objects.ts";

export type CNI = Exclude<Spec["addons"]["cni"], "none">;

const CHARTS: Record<CNI, { url: string; chart: string; namespace: string }> = {
  calico: { url: "https://docs.tigera.io/calico/charts", chart: "tigera-operator", namespace: "tigera-operator" },
  cilium: { url: "https://helm.cilium.io", chart: "cilium", namespace: "cilium" },
  flannel: { url: "https://flannel-io.github.io/flannel", chart: "flannel", namespace: "kube-flannel" },
};

/** What goes straight to the new cluster. The chart cannot: sources exist only where Flux runs. */
export function cniNamespace(cni: CNI): Mapping {
  return namespaceObject(CHARTS[cni].namespace, { labels: { "pod-security.kubernetes.io/enforce": "privileged" } });
}

/** The CNI's chart, which Flux installs from the management cluster. */
export function cniRelease(cni: CNI, spec: Spec, cluster: ObjectName): Mapping[] {
  const { url, chart, namespace } = CHARTS[cni];
  const named = (suffix: string): ObjectName => ({ ...cluster, name: `${cluster.name}-${suffix}` });
  const release = (suffix: string, name: string, more: Mapping): Mapping =>
    helmRelease(
      named(suffix),
      { repository: named(cni).name, chart: name, version: CNI_VERSIONS[cni] },
      {
        kubeConfig: { secretRef: { name: `${cluster.name}-kubeconfig`, key: "value" } },
        releaseName: suffix,
        targetNamespace: namespace,
        storageNamespace: namespace,
        ...more,
      },
    );
  const repository = helmRepository(named(cni), url);
  const values = VALUES[cni](spec);
  if (cni !== "calico") return [repository, release(cni, chart, { values })];
  const dependsOn = [{ name: named("calico-crds").name }];
  return [
    repository,
    release("calico-crds", "crd.projectcalico.org.v1", {}),
    release(cni, chart, { dependsOn, values }),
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
    return {
      installation: { calicoNetwork: { bgp: ipip ? "Enabled" : "Disabled", ipPools } },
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
