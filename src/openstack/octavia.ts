import { z } from "zod";
import { type Body, type Collection, collection, under } from "./collection.ts";
import { flag, id, limit, list, nullable, optional, text, timestamp } from "./fields.ts";
import { once, path, type Service } from "./service.ts";

const state = { id, name: text, provisioning_status: text, operating_status: text };
const common = {
  ...state,
  project_id: text,
  admin_state_up: flag(true),
  tags: list(z.string()),
  created_at: timestamp,
};
const references = list(z.object({ id }));

const loadBalancer = z.object({
  ...common,
  description: text,
  provider: text,
  /** Empty until the provider has allocated it, like `vip_port_id`. */
  vip_address: text,
  vip_port_id: text,
  vip_subnet_id: text,
  vip_network_id: text,
  flavor_id: nullable(z.string()),
  availability_zone: nullable(z.string()),
  listeners: references,
  pools: references,
});

const listener = z.object({
  ...common,
  description: text,
  protocol: z.string(),
  protocol_port: z.number(),
  default_pool_id: nullable(z.string()),
  loadbalancers: references,
  allowed_cidrs: list(z.string()),
  connection_limit: optional(z.number()),
  timeout_client_data: optional(z.number()),
  timeout_member_data: optional(z.number()),
  timeout_member_connect: optional(z.number()),
});

const pool = z.object({
  ...common,
  description: text,
  protocol: z.string(),
  lb_algorithm: z.string(),
  healthmonitor_id: nullable(z.string()),
  loadbalancers: references,
  listeners: references,
  members: references,
});

const member = z.object({
  ...common,
  address: z.string(),
  protocol_port: z.number(),
  subnet_id: nullable(z.string()),
  weight: optional(z.number()),
  backup: flag(false),
  monitor_address: nullable(z.string()),
  monitor_port: nullable(z.number()),
});

const healthMonitor = z.object({
  ...common,
  type: z.string(),
  delay: z.number(),
  timeout: z.number(),
  max_retries: z.number(),
  max_retries_down: optional(z.number()),
  http_method: optional(z.string()),
  url_path: optional(z.string()),
  expected_codes: optional(z.string()),
  pools: references,
});

const flavor = z.object({ id, name: text, enabled: flag(true) });

const memberStatus = z.object({ ...state, address: text, protocol_port: z.number() });
const poolStatus = z.object({
  ...state,
  health_monitor: optional(z.object({ ...state, id: text, type: text })),
  members: list(memberStatus),
});
const statusTree = z.object({ ...state, listeners: list(z.object({ ...state, pools: list(poolStatus) })) });

export type LoadBalancer = z.output<typeof loadBalancer>;
export type Listener = z.output<typeof listener>;
export type BalancerPool = z.output<typeof pool>;
export type Member = z.output<typeof member>;
export type HealthMonitor = z.output<typeof healthMonitor>;

/** A write makes the whole balancer PENDING for a while, and until it is ACTIVE again any other gets 409. */
export interface Octavia {
  /** `create` takes `listeners` with their `default_pool` in full; `delete` takes `{ cascade: true }`. */
  loadBalancers: Collection<LoadBalancer, "additional_vips" | "vip_qos_policy_id" | "vip_sg_ids"> & {
    /** The balancer's listeners, pools and members with their states, in one request. */
    statuses(id: string): Promise<z.output<typeof statusTree> | undefined>;
  };
  listeners: Collection<Listener, "loadbalancer_id" | "default_pool">;
  pools: Collection<BalancerPool, "loadbalancer_id" | "listener_id" | "healthmonitor">;
  healthMonitors: Collection<HealthMonitor, "pool_id">;
  members(poolID: string): Collection<Member>;
  /** Replaces the pool's members, which are matched by address and port. */
  setMembers(poolID: string, members: readonly Body<Member>[]): Promise<void>;
  /** Their names, asked for once; none if the cloud does not tell. */
  providers(): Promise<string[]>;
  /** The N of its newest API version, 2.N, if it tells. */
  version(): Promise<number | undefined>;
  /** All of them, asked for once. */
  flavors(): Promise<z.output<typeof flavor>[]>;
  /** Limits only, by `load_balancer`, `listener`, `pool`, `member` and `health_monitor`: Octavia tells no usage. */
  quota(): Promise<Partial<Record<string, number>>>;
}

const statuses = under("statuses", under("loadbalancer", statusTree));
const providerList = under("providers", z.array(under("name", z.string())));
const versions = under("versions", z.array(under("id", z.string()))).catch([]);
const quota = under("quota", z.record(z.string(), limit.catch(Infinity))).transform(
  ({ loadbalancer, healthmonitor, ...rest }) => ({
    load_balancer: loadbalancer,
    health_monitor: healthmonitor,
    ...rest,
  }),
);

export function octavia(service: Service, projectID: string): Octavia {
  const of = <T extends { id: string }>(one: string, schema: z.ZodType<T>, parent = ""): Collection<T, string> =>
    collection(service, { path: `${parent}/${one}s`, one, schema, exact: ["id", "name", "description", "project_id"] });
  const optionally = { allow: [403, 404] };

  return {
    loadBalancers: {
      ...of("loadbalancer", loadBalancer),
      statuses: async (id) => service.find(statuses, { path: path`/loadbalancers/${id}/status` }),
    },
    listeners: of("listener", listener),
    pools: of("pool", pool),
    healthMonitors: of("healthmonitor", healthMonitor),
    members: (poolID) => of("member", member, path`/pools/${poolID}`),
    setMembers: async (poolID, members) =>
      service.write({ method: "PUT", path: path`/pools/${poolID}/members`, json: { members } }),
    providers: once(async () => (await service.find(providerList, { path: "/providers", ...optionally })) ?? []),
    async version() {
      const root = service.with({ url: () => service.url.replace(/\/v2(\.0)?\/lbaas$/, "") });
      const ids = (await root.find(versions, { path: "/", allow: [300, 403, 404] })) ?? [];
      const minors = ids.flatMap((each) => /^v2\.(\d+)$/.exec(each)?.[1] ?? []).map(Number);
      return minors.length > 0 ? Math.max(...minors) : undefined;
    },
    flavors: once(() => of("flavor", flavor).list()),
    quota: async () => (await service.find(quota, { path: path`/quotas/${projectID}`, ...optionally })) ?? {},
  };
}
