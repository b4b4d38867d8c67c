import type { APIVersion } from "../clusterapi/names.ts";
import type { Mapping } from "../data.ts";
import {
  FLUX_NAMESPACE,
  gitRepository,
  helmRelease,
  helmRepository,
  kustomization,
  type ObjectName,
} from "./objects.ts";

const RELEASES = { certManager: "v1.21.1", operator: "0.28.0", clusterAPI: "v1.14.0", orc: "v2.6.0" };

/** The first release of the OpenStack provider to serve v1beta2 is not stable yet. */
export const PROVIDER_RELEASES: Record<APIVersion, string> = { v1beta1: "v0.14.7", v1beta2: "v0.15.0-beta.0" };

const named = (name: string): ObjectName => ({ name, namespace: FLUX_NAMESPACE });

/** Cluster API's providers, installed by its operator, and what they need: cert-manager and ORC. */
export function controllerObjects(apiVersion: APIVersion): Mapping[] {
  const orc = named("openstack-resource-controller");
  const release = { version: RELEASES.clusterAPI };
  const providers = {
    core: { "cluster-api": release },
    bootstrap: { kubeadm: release },
    controlPlane: { kubeadm: release },
    infrastructure: { openstack: { version: PROVIDER_RELEASES[apiVersion] } },
  };
  return [
    helmRepository(named("jetstack"), "https://charts.jetstack.io"),
    helmRelease(
      named("cert-manager"),
      { repository: "jetstack", chart: "cert-manager", version: RELEASES.certManager },
      { releaseName: "cert-manager", targetNamespace: "cert-manager", values: { crds: { enabled: true } } },
    ),
    helmRepository(named("cluster-api-operator"), "https://kubernetes-sigs.github.io/cluster-api-operator"),
    helmRelease(
      named("cluster-api-operator"),
      { repository: "cluster-api-operator", chart: "cluster-api-operator", version: RELEASES.operator },
      {
        releaseName: "capi-operator",
        targetNamespace: "capi-operator-system",
        dependsOn: [{ name: "cert-manager" }],
        values: providers,
      },
    ),
    // Only the release's manifest is left, so the Kustomization needs no path.
    gitRepository(orc, "https://github.com/k-orc/openstack-resource-controller", RELEASES.orc, "/*\n!/dist/\n"),
    kustomization(orc, { sourceRef: { kind: "GitRepository", name: orc.name }, wait: true }),
  ];
}
