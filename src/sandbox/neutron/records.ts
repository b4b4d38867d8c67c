import type { z } from "zod";
import type { newNetwork } from "./networks.ts";
import type { newRule } from "./rules.ts";
import type { newSubnet } from "./subnets.ts";
import type { newTrunk } from "./trunks.ts";

export interface NeutronRecord {
  id: string;
  project_id: string;
  description: string | null;
  tags: string[];
  revision_number: number;
  created_at: string;
  updated_at: string;
}

/** What a request to make one may set, with every default filled in. */
type Stored<Schema> = NeutronRecord & Required<Omit<z.output<Schema>, "description">>;

export type Network = Stored<typeof newNetwork> & { status: string; is_default?: boolean };

export type Subnet = Stored<typeof newSubnet> & {
  /** The search for a free address goes on from here, so that one just given back is not the next one out. */
  hidden?: { last_address: string };
};

export interface FixedIP {
  subnet_id: string;
  ip_address: string;
}

/** Its interfaces are the ports with its `device_id` and the `device_owner` network:router_interface. */
export interface Router extends NeutronRecord {
  name: string;
  status: string;
  admin_state_up: boolean;
  external_gateway_info: { network_id: string; enable_snat: boolean; external_fixed_ips: FixedIP[] } | null;
  routes: { destination: string; nexthop: string }[];
}

export interface Port extends NeutronRecord {
  name: string;
  network_id: string;
  status: string;
  admin_state_up: boolean;
  mac_address: string;
  fixed_ips: FixedIP[];
  device_id: string;
  device_owner: string;
  security_groups: string[];
  allowed_address_pairs: { ip_address: string; mac_address: string }[];
  port_security_enabled: boolean;
  "binding:vnic_type": string;
}

export interface SecurityGroup extends NeutronRecord {
  name: string;
  stateful: boolean;
  shared: boolean;
}

/** Its protocol is a name or a number, as it was sent. */
export type SecurityGroupRule = Stored<typeof newRule>;

export interface FloatingIP extends NeutronRecord {
  floating_ip_address: string;
  floating_network_id: string;
  status: string;
  port_id: string | null;
  fixed_ip_address: string | null;
  router_id: string | null;
}

export type Trunk = Stored<typeof newTrunk> & { status: string };
