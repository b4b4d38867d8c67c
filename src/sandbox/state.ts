// The whole simulated cloud as plain JSON. Fields carry their names on the wire; what a real cloud would not show
// sits under `hidden`. Nothing is indexed, so a test may change any record or list in place.

import type { ApplicationCredential, Token, User } from "./keystone/records.ts";
import type {
  FloatingIP,
  Network,
  Port,
  Router,
  SecurityGroup,
  SecurityGroupRule,
  Subnet,
  Trunk,
} from "./neutron/records.ts";
import type { Flavor, Keypair, Server, ServerGroup } from "./nova/records.ts";
import type { HealthMonitor, Listener, LoadBalancer, Member, Pool } from "./octavia/records.ts";
import type { GENEROUS_QUOTAS } from "./profiles.ts";

export interface State {
  format: 1;
  projects: { id: string; name: string }[];
  users: User[];
  applicationCredentials: ApplicationCredential[];
  tokens: Token[];
  /** Limits by project id; -1 is no limit. */
  quotas: Record<string, Quotas>;
  hosts: { name: string; zone: string }[];
  flavors: Flavor[];
  keypairs: Keypair[];
  serverGroups: ServerGroup[];
  servers: Server[];
  /** Nova remembers these, each with the place in `servers` that it left. */
  deletedServers: { server: Server; index: number }[];
  images: Image[];
  volumes: Volume[];
  networks: Network[];
  subnets: Subnet[];
  routers: Router[];
  ports: Port[];
  securityGroups: SecurityGroup[];
  securityGroupRules: SecurityGroupRule[];
  floatingIPs: FloatingIP[];
  trunks: Trunk[];
  loadBalancers: LoadBalancer[];
  listeners: Listener[];
  pools: Pool[];
  members: Member[];
  healthMonitors: HealthMonitor[];
  /** Work that the cloud has accepted and not finished, earliest first. */
  pending: Job[];
  /** Belongs to the simulated clusters, which may keep any JSON here. */
  kubernetes?: unknown;
}

export interface Job {
  at: number;
  action:
    | "server.boot"
    | "server.fail"
    | "server.start"
    | "server.stop"
    | "server.detach"
    | "server.delete"
    | "volume.create"
    | "volume.delete"
    | "balancer.activate"
    | "balancer.fail"
    | "balancer.delete"
    | "member.delete";
  id: string;
  /** Why a server fails, and whether it loses its ports. */
  message?: string;
  detachPorts?: boolean;
  /** The port that a server gives up. */
  port?: string;
  /** A delete that a cloud with soft deletion carries out at once. */
  force?: boolean;
}

export type Quotas = typeof GENEROUS_QUOTAS;

export interface Image {
  id: string;
  name: string;
  status: string;
  visibility: string;
  owner: string;
  os_hidden: boolean;
  min_disk: number;
  min_ram: number;
  size: number;
  tags: string[];
  created_at: string;
  updated_at: string;
  [property: string]: unknown;
}

export interface Volume {
  id: string;
  name: string | null;
  description: string | null;
  size: number;
  status: string;
  availability_zone: string;
  volume_type: string;
  bootable: "true" | "false";
  metadata: Record<string, string>;
  attachments: { id: string; attachment_id: string; volume_id: string; server_id: string; device: string }[];
  volume_image_metadata?: { image_id: string; image_name: string };
  user_id: string;
  created_at: string;
  updated_at: string;
  "os-vol-tenant-attr:tenant_id": string;
  hidden: { delete_on_termination: boolean; snapshots?: { id: string; name: string | null }[] };
}
