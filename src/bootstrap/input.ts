import { hostPort } from "../base/addresses.ts";
import type { Spec } from "../spec/cluster.ts";
import type { Pool } from "../spec/pools.ts";
import type { ClusterKeys } from "../store/record.ts";

/** What all machines of a cluster are told. */
export interface ClusterFacts {
  id: string;
  /** Safe as a DNS label. */
  name: string;
  spec: Spec;
  keys: ClusterKeys;
  /** Where nodes find the API: the private address, or with type external the host. */
  endpointHost: string;
  floatingIP?: string;
  /** Where they find it instead, in a cluster that came from Cluster API. */
  nodeHost?: string;
  verifiesKubelets?: boolean;
  /** The ranges of the nodes' subnets, IPv4 first. */
  subnets: string[];
}

/** The host and port at which nodes call the API. */
export function apiAddressOf({ spec, endpointHost, nodeHost = endpointHost }: ClusterFacts): string {
  return hostPort(nodeHost, spec.endpoint.port);
}

/** What one machine is told. */
export interface MachineFacts {
  /** The name of the server, the host and the Node. */
  name: string;
  /** Every file has its `content`. One that also has `contentFrom` was read from there, and is secret. */
  pool: Pool;
  /** `restore` waits for an etcd snapshot, and then does as `init`. */
  task: "init" | "join" | "restore";
  /** What its user data holds to prove who it is, a join token or a certificate, is derived from this. */
  tokenLabel: string;
  /** The addresses of its first port, IPv4 first. */
  addresses: string[];
  volumes: { id: string; mountPath: string }[];
}

/** When a machine needs its parcel: before the user's commands and the install, only for kubeadm, or never. */
export type ParcelTime = "first" | "last" | "none";
