import type { Resource } from "../engine/kind.ts";
import type { Image } from "../openstack/glance.ts";
import type { Network, Port, Subnet } from "../openstack/neutron.ts";
import type { Flavor } from "../openstack/nova.ts";
import type { Address } from "../resources/floating-ip.ts";
import type { Tags } from "../resources/tags.ts";
import type { Spec } from "../spec/cluster.ts";
import type { Pool } from "../spec/pools.ts";
import type { CloudEntries, ClusterKeys } from "../store/record.ts";
import type { Shape, ShapeValues } from "./shape.ts";

/** A pool whose files have been read. */
export interface ShapedPool extends Pool {
  settings: ShapeValues;
  shape: Shape;
  /** The rest of `autoscaling.flavors`. Each has its `launch` when the pool has. */
  otherFlavors?: { flavor: string; shape: Shape; launch?: Launch }[];
}

/** What it takes to make a server. A ref that preflight could not resolve is left out. */
export interface Launch {
  image?: Image;
  flavor?: Flavor;
  /** In GiB, if it boots from a volume. */
  rootSize?: number;
  /** Cinder's zones. */
  volumeZones: string[];
}

export interface ResolvedPool extends ShapedPool {
  /** Only for a pool that gets new machines, from this run or from the autoscaler's provider. */
  launch?: Launch;
  /** For an autoscaled pool that names no zone: the cloud's, if it has only one. */
  onlyZone?: string;
  /** The names of its `securityGroups`, by id. */
  groups: Record<string, string>;
  /** What Davit has put on its ports and servers, and the file no longer has. */
  former?: CloudEntries;
  extraNetworks: (NonNullable<Pool["networks"]>[number] & { networkID: string; subnetIDs: string[] })[];
}

export interface ResolvedNetwork {
  /** The ranges of the nodes' subnets, IPv4 first. */
  cidrs: string[];
  existing?: { network: Network; subnets: Subnet[] };
  /** Other projects can have ports on it, so an address in its subnets is no sign of the cluster's own. */
  shared?: boolean;
  /** Set if the nodes' network is, or will be, routed to it. */
  external?: Resource;
}

export interface ResolvedEndpoint {
  existingPort?: Port;
  /** The address to reserve: the file's, or the one that the cluster has always had. */
  address?: string;
  /** `attached` is the user's and was on the port already; `borrowed` is the user's for Davit to attach. */
  floating: { type: "none" } | { type: "own"; former?: string } | { type: "borrowed" | "attached"; address: Address };
  provider: string;
  /** Octavia's. */
  flavorID?: string;
}

/** A cluster file with every ref replaced by what it names. */
export interface Resolved {
  id: string;
  name: string;
  spec: Spec;
  keys: ClusterKeys;
  tags: Tags;
  network: ResolvedNetwork;
  endpoint: ResolvedEndpoint;
  pools: ResolvedPool[];
  /** New API servers check the kubelets' certificates, which they can once every machine has a signed one. */
  verifiesKubelets?: boolean;
  /** Both as in the record, for a cluster that came from Cluster API. */
  nodeHost?: string;
  adopted?: Record<string, string>;
  /** Only when the bastion has to be made. */
  bastion?: Launch;
  /** The hashes that the bastion has, unless it has to be made. */
  bastionShape: Shape;
  /** The control plane stays open to Services, since no worker has taken over yet. */
  keepNodePorts?: boolean;
  /** Octavia is down, so the balancer stays as it is. */
  leaveBalancer?: boolean;
}
