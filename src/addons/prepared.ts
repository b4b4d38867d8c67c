import type { KubeObject } from "../kubernetes/api.ts";
import type { Spec } from "../spec/cluster.ts";
import type { CloudAbilities } from "./catalog/cloud-conf.ts";
import type { OpenVPNFiles } from "./catalog/hosted.ts";
import type { ClusterLogin } from "./credentials/login.ts";
import type { HostingCluster } from "./hosted/management.ts";
import type { Sources } from "./sources/load.ts";

/** All that the add-ons need from outside, read before the first write. */
export interface PreparedAddons extends Sources, PreparedCloud {
  name: string;
  spec: Spec;
  /** These are not all of the cluster's add-ons, so nothing is pruned. */
  leavesOthers?: boolean;
}

export interface PreparedCloud {
  /** Not set when nothing in the cluster talks to the cloud. */
  login?: ClusterLogin;
  abilities: CloudAbilities;
  /** The management cluster's kubeconfig. */
  management?: HostingCluster;
  openVPN?: OpenVPNFiles;
  /** Only with an autoscaled pool. */
  providerLogin?: ClusterLogin;
  /** Its objects, from `withAutoscaler`. */
  autoscaler?: { inCluster: KubeObject[]; hosted: KubeObject[] };
}
