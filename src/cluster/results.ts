// What the lifecycle calls return. With --json the command line prints these as they are.

import type { Problem } from "../base/problems.ts";
import type { Span } from "../engine/timeline.ts";
import type { QuotaUse } from "../preflight/quota.ts";
import type { Spec } from "../spec/cluster.ts";

export type { ProgressEvent, Span } from "../engine/timeline.ts";
export type { QuotaUse } from "../preflight/quota.ts";

export type Action = "create" | "update" | "replace" | "delete";
export type Purpose = "cluster" | "network" | "security" | "endpoint" | "bastion" | "machines" | "addons";
export type Stage = "prerequisites" | "servers" | "ready";

export interface Change {
  action: Action;
  /** Such as `network`, `loadBalancer`, `machine` or `addon`. */
  kind: string;
  name: string;
  purpose: Purpose;
  /** Whether it ends a machine, or removes something that may hold data or an address. */
  destructive: boolean;
  /** A few words on what it is: a range, a flavor and a zone. */
  summary?: string;
  /** Why it is replaced or deleted. */
  reason?: string;
  fields?: FieldChange[];
  /** What restarts on a machine that is updated in place, such as `kubelet`. */
  restarts?: string[];
}

/** A secret's value is never in one. */
export interface FieldChange {
  field: string;
  from?: string;
  to?: string;
  /** For text, in place of the two: the hunks of a unified diff. */
  diff?: string;
}

export interface EndpointStatus {
  type: Spec["endpoint"]["type"];
  privateIP: string | null;
  floatingIP: string | null;
  portID: string | null;
  url: string | null;
}

export interface MachineStatus {
  name: string;
  pool: string;
  /** The server's id. */
  id: string | null;
  /** Nova's status, or GONE. */
  state: string;
  zone: string | null;
  address: string | null;
  version: string | null;
  /** The server group's name. */
  serverGroup: string | null;
  node: "Ready" | "NotReady" | "Absent" | "Unknown";
  /** Only on the control plane. */
  etcd?: "leader" | "member" | "learner" | "unhealthy" | "absent" | "unknown";
  /** Only on a control-plane machine that does not renew its certificates, as those of Davit 0.1.0: when they expire. */
  certificatesExpire?: string;
  /** What is wrong with it, and the likely cause. */
  fault?: string;
  /** What to do about the fault. */
  remedy?: string;
  /** These three are set only in a status. */
  flavor?: string;
  image?: string;
  created?: string;
}

/** What a cluster is made of. In a plan it includes what is yet to be made, with null for what is not known. */
export interface Topology {
  endpoint: EndpointStatus;
  machines: MachineStatus[];
  network: { id: string | null; name: string; subnets: { id: string | null; cidr: string }[]; shared?: boolean } | null;
  router: { id: string | null; name: string } | null;
  externalNetwork: { id: string; name: string } | null;
  loadBalancer: { id: string | null; name: string; provider: string; state: string | null } | null;
  bastion: { id: string | null; name: string; address: string | null } | null;
  serverGroups: { id: string | null; name: string; policy: string; pools: string[] }[];
}

interface Result {
  name: string;
  problems: Problem[];
}

export interface Plan extends Result, Topology {
  changes: Change[];
  quota: QuotaUse[];
  /** Stands for the rows, the file and all that the file names. */
  hash: string;
}

export interface Outcome extends Plan {
  /** False when there was nothing to do, or the plan was not approved. */
  applied: boolean;
  timeline: Span[];
}

export interface Status extends Result, Topology {
  id: string;
  healthy: boolean;
  protect: boolean;
  addons: { name: string; healthy: boolean; detail: string }[];
  /** Whose credential the cluster uses for the cloud. */
  credentialOwner: string | null;
  /** The newest in the store. `age` is in milliseconds. */
  lastBackup: { entry: string; takenAt: string; age: number } | null;
  /** When the certificate authorities end. Not set when the store is lost. */
  authoritiesExpire?: string;
}

export interface ClusterSummary {
  name: string;
  id: string;
  initialised: boolean;
  /** A destroy has begun, and has not ended. */
  halfDestroyed: boolean;
  protect: boolean;
  controlPlane: number;
  workers: number;
  version: string | null;
  /** Whether this store holds its keys. */
  inStore: boolean;
}
