import type { Cluster } from "../../spec/cluster.ts";
import { ofPool } from "../clusterapi/out/context.ts";

export type LayoutName = "davit" | "osm";
export type Part = "cluster" | "cloudConfig" | "cni" | "cniCRDs" | "cniRelease" | "postInstall";

/** Where things go in the repository, and what they are called. */
export interface Layout {
  /** The GitRepository that holds it. */
  source: string;
  /** For a cluster that names none. */
  namespace: string;
  controllers: string;
  /** The catalog's folder for each part of a cluster. */
  folders: Record<Part, string>;
  /** What follows the cluster's name in each part's Kustomization. */
  suffixes: Record<Part, string>;
  variable(name: string): string;
}

/** What `flux bootstrap --path` should name. Flux finds each folder below it, so there is no list to keep. */
export const MANAGEMENT = "management";

const SUFFIXES = {
  cluster: "",
  cloudConfig: "-cloud-config",
  cni: "-cni",
  cniCRDs: "-cni-crds",
  cniRelease: "-cni-release",
  postInstall: "-post-install",
};

export function layoutOf(name: LayoutName, cluster: Cluster): Layout {
  if (name === "osm") return osm(cluster);
  const entry = `catalog/clusters/${cluster.metadata.name}`;
  return {
    source: "flux-system",
    namespace: "default",
    controllers: "catalog/controllers/cluster-api",
    folders: {
      cluster: `${entry}/cluster`,
      cloudConfig: `${entry}/cloud-config`,
      cni: `${entry}/cni`,
      cniCRDs: `${entry}/cni-crds`,
      cniRelease: `${entry}/cni-release`,
      postInstall: `${entry}/post-install`,
    },
    suffixes: SUFFIXES,
    variable: (each) => each,
  };
}

function osm({ spec }: Cluster): Layout {
  const manifests = "cloud-resources/capi/openstack-kubeadm/manifests";
  const cni = `cloud-resources/capi/cni/${spec.addons.cni}`;
  const worker = (what: string): string => ofPool({ name: spec.workers[0]?.name ?? "", role: "workers" }, what);
  const names: Record<string, string> = {
    cloud: "openstack_cloud",
    dns: "openstack_dns_nameservers",
    external_network: "openstack_external_network_name",
    external_network_id: "openstack_external_network_id",
    ssh_key: "openstack_ssh_key_name",
    control_plane_replicas: "control_plane_machine_count",
    control_plane_flavor: "openstack_control_plane_machine_flavor",
    control_plane_image: "openstack_control_plane_image_name",
    [worker("replicas")]: "worker_machine_count",
    [worker("flavor")]: "openstack_node_machine_flavor",
    [worker("image")]: "openstack_worker_image_name",
    [worker("zone")]: "openstack_failure_domain",
    [worker("revision")]: "worker_revision",
  };
  return {
    source: "sw-catalogs",
    namespace: "managed-resources",
    controllers: "infra-controllers/capi/manifests",
    folders: {
      cluster: `${manifests}/base`,
      cloudConfig: `${manifests}/cloud-config`,
      cni: `${cni}/manifests`,
      cniCRDs: `${cni}/crds`,
      cniRelease: `${cni}/release`,
      postInstall: `${manifests}/post-install`,
    },
    suffixes: { ...SUFFIXES, cloudConfig: "-capo-config-toml", postInstall: "-postinstall" },
    variable: (each) => names[each] ?? each,
  };
}
