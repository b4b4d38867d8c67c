import type { Clock } from "../base/clock.ts";
import type { Resolved } from "../blueprint/resolved.ts";
import type { ApplyOptions } from "../cluster/options.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import type { Environment } from "../net/proxy.ts";
import type { OpenStack } from "../openstack/connect.ts";
import type { Spec } from "../spec/cluster.ts";
import type { ClusterRecord } from "../store/record.ts";

/** A cluster that exists, as the add-ons need to know it. */
export interface AddonContext {
  os: OpenStack;
  kubernetes: Kubernetes;
  /** Its `credentials` are changed in place, and then saved. */
  record: ClusterRecord;
  saveRecord(): Promise<void>;
  spec: Spec;
  resolved: Resolved;
  /** The subnets come IPv4 first. */
  network: { id: string; name: string; mtu: number; shared?: boolean; subnets: { id: string; cidr: string }[] };
  externalNetworkID?: string;
  /** `url` is the one that users get, and `provider` that of its load balancer. */
  endpoint: { privateHost: string; url: string; port: number; provider?: string };
  /** The id of the server that last restored the cluster, while that exists. */
  restorer?: string;
  options: ApplyOptions;
  env: Environment;
  clock: Clock;
  signal?: AbortSignal;
  heartbeat?(): Promise<void>;
  onWait(reason: string): void;
  /** Called while an object waits for an earlier add-on. It may throw to end the wait. */
  onBlocked?(): Promise<void>;
}

/** What is known of a cluster without asking its Kubernetes. */
export type ClusterView = Pick<
  AddonContext,
  "os" | "record" | "spec" | "network" | "externalNetworkID" | "endpoint" | "clock"
>;
