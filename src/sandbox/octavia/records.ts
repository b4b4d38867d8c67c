import type { NewListener, NewMember, NewMonitor, NewPool } from "./schemas.ts";

/** `operating_status` is worked out when it is read, from the members that answer. */
export interface OctaviaRecord {
  id: string;
  name: string;
  project_id: string;
  provisioning_status: string;
  admin_state_up: boolean;
  tags: string[];
  created_at: string;
  updated_at: string | null;
}

export interface LoadBalancer extends OctaviaRecord {
  description: string;
  provider: string;
  vip_address: string;
  vip_port_id: string;
  vip_subnet_id: string;
  vip_network_id: string;
  flavor_id: string | null;
  availability_zone: string | null;
  hidden: {
    /** Whether Octavia made the VIP port, and so deletes it. */
    owns_port: boolean;
    /** Where members see an amphora's traffic come from. Null under OVN, which keeps the client's address. */
    source_address: string | null;
  };
}

/** What a request may set, with every default filled in. */
type Stored<Request, Nested extends string = never> = OctaviaRecord & Required<Omit<Request, Nested>>;
type HTTPOption = "http_method" | "url_path" | "expected_codes";

// The wire has lists such as `loadbalancers: [{ id }]` in place of the `*_id` links of these records.
export type Listener = Stored<NewListener, "default_pool"> & { loadbalancer_id: string };
export type Pool = Stored<NewPool, "members" | "healthmonitor"> & { loadbalancer_id: string };
export type Member = Stored<NewMember> & { pool_id: string };
export type HealthMonitor = Stored<NewMonitor, HTTPOption> & Record<HTTPOption, string | null> & { pool_id: string };
