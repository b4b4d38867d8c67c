import type { ResourceCache } from "../engine/cache.ts";
import type { Get, Input, Wanted } from "../engine/graph.ts";
import type { Kind, Resource } from "../engine/kind.ts";
import type { OpenStack } from "../openstack/connect.ts";
import type { OpenStackError } from "../openstack/errors.ts";
import type { Server } from "../openstack/nova.ts";

/** One cluster's view of a cloud, for one run. */
export interface Scope {
  os: OpenStack;
  id: string;
  /** How the names of the cluster's servers start. */
  prefix: string;
  /** The name under which its cloud controller and CSI driver mark what they make. */
  cloudName: string;
  /** The name that the file gives the cloud controller instead. Other clusters may have it too. */
  givenName?: string;
  /** The ids of the balancers and groups with that name that its ports have shown to be this cluster's. */
  inherited?: Set<string>;
  /** The ids of its claims' volumes, for as long as they may lack `cloudName`. */
  claims?: string[];
  /** The endpoint's port, by the files that are known. */
  apiPorts?: number[];
  /** What it may have beyond the usual kinds. Each costs a listing. */
  uses: { volumes: boolean; borrowed: boolean; anything: boolean };
  /** It is known to have a load balancer, so a refusal to list them is no sign that it has none. */
  hasBalancer?: boolean;
  /** The kinds that could not be listed because their service is down, by name. Nothing is known of them. */
  unlisted?: ReadonlyMap<string, OpenStackError>;
  /** Servers seen in this run, and whether the run has deleted them or found them gone. */
  servers: Map<string, "seen" | "deleted" | "gone">;
  /** Set while listings of servers ask only for what has changed since this one. */
  followed?: { servers: Server[]; newest: number; rounds: number };
}

export type Cloud = ResourceCache<Scope>;
export type CloudKind<Spec = unknown, Live extends Resource = Resource> = Kind<Scope, Spec, Live>;
export type CloudWanted<Live extends Resource = Resource> = Wanted<Scope, Live>;
export type CloudInput<Value> = Input<Scope, Value>;
export type CloudGet = Get<Scope>;
