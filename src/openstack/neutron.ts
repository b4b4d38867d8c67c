import { z } from "zod";
import { type Body, type Collection, collection, under } from "./collection.ts";
import { OpenStackError } from "./errors.ts";
import { flag, id, limit, list, nullable, optional, type Quota, text, timestamp } from "./fields.ts";
import { once, path, type Service } from "./service.ts";

const common = {
  id,
  description: text,
  project_id: text,
  tenant_id: optional(z.string()),
  revision_number: optional(z.number()),
  created_at: timestamp,
};
const tagged = { ...common, tags: list(z.string()) };
const named = { ...tagged, name: text };
const fixedIP = z.object({ subnet_id: text, ip_address: text });
const route = z.object({ destination: z.string(), nexthop: z.string() });

const network = z.object({
  ...named,
  status: text,
  admin_state_up: flag(true),
  shared: flag(false),
  "router:external": flag(false),
  is_default: flag(false),
  subnets: list(z.string()),
  mtu: optional(z.number()),
  port_security_enabled: optional(z.boolean()),
  availability_zone_hints: list(z.string()),
});

const subnet = z.object({
  ...named,
  network_id: id,
  cidr: z.string(),
  ip_version: z.number(),
  gateway_ip: nullable(z.string()),
  enable_dhcp: flag(true),
  dns_nameservers: list(z.string()),
  allocation_pools: list(z.object({ start: z.string(), end: z.string() })),
  host_routes: list(route),
  ipv6_address_mode: nullable(z.string()),
  ipv6_ra_mode: nullable(z.string()),
  subnetpool_id: nullable(z.string()),
});

const router = z.object({
  ...named,
  status: text,
  admin_state_up: flag(true),
  external_gateway_info: nullable(
    z.object({ network_id: text, enable_snat: optional(z.boolean()), external_fixed_ips: list(fixedIP) }),
  ),
  routes: list(route),
  availability_zone_hints: list(z.string()),
});

const port = z.object({
  ...named,
  network_id: id,
  status: text,
  admin_state_up: flag(true),
  mac_address: text,
  fixed_ips: list(fixedIP),
  device_id: text,
  device_owner: text,
  security_groups: list(z.string()),
  allowed_address_pairs: list(z.object({ ip_address: z.string(), mac_address: optional(z.string()) })),
  port_security_enabled: optional(z.boolean()),
  "binding:vnic_type": optional(z.string()),
  qos_policy_id: optional(z.string()),
});

const securityGroupRule = z.object({
  ...common,
  security_group_id: id,
  direction: z.enum(["ingress", "egress"]),
  ethertype: z.string(),
  protocol: nullable(z.coerce.string()),
  port_range_min: nullable(z.number()),
  port_range_max: nullable(z.number()),
  remote_ip_prefix: nullable(z.string()),
  remote_group_id: nullable(z.string()),
  remote_address_group_id: optional(z.string()),
});

const securityGroup = z.object({
  ...named,
  stateful: flag(true),
  security_group_rules: list(securityGroupRule),
});

const floatingIP = z.object({
  ...tagged,
  status: text,
  floating_ip_address: z.string(),
  floating_network_id: id,
  port_id: nullable(z.string()),
  fixed_ip_address: nullable(z.string()),
  router_id: nullable(z.string()),
});

const trunk = z.object({
  ...named,
  status: text,
  admin_state_up: flag(true),
  port_id: id,
  sub_ports: list(z.object({ port_id: id, segmentation_type: text, segmentation_id: optional(z.number()) })),
});

export type Network = z.output<typeof network>;
export type Subnet = z.output<typeof subnet>;
export type Router = z.output<typeof router>;
export type Port = z.output<typeof port>;
export type SecurityGroup = z.output<typeof securityGroup>;
export type SecurityGroupRule = z.output<typeof securityGroupRule>;
export type FloatingIP = z.output<typeof floatingIP>;
export type Trunk = z.output<typeof trunk>;

interface BulkCollection<T, Extra extends string = never> extends Collection<T, Extra> {
  /** One request, all or nothing; or one by one where the cloud has no bulk. Rules must share their group. */
  createMany(bodies: readonly Body<T, Extra>[]): Promise<T[]>;
}

type RouterInterface = { subnet_id: string } | { port_id: string };

const TAGGABLE = {
  networks: "networks",
  subnets: "subnets",
  routers: "routers",
  ports: "ports",
  securityGroups: "security-groups",
  floatingIPs: "floatingips",
  trunks: "trunks",
} as const;

export interface Neutron {
  networks: BulkCollection<Network>;
  subnets: BulkCollection<Subnet, "prefixlen" | "use_default_subnetpool">;
  routers: BulkCollection<Router> & {
    /** Succeeds too if the router is on that subnet already. */
    addInterface(id: string, to: RouterInterface): Promise<void>;
    /** Succeeds too if the interface or the router is gone already. */
    removeInterface(id: string, from: RouterInterface): Promise<void>;
  };
  ports: BulkCollection<Port, "binding:profile" | "binding:host_id" | "propagate_uplink_status">;
  securityGroups: BulkCollection<SecurityGroup>;
  securityGroupRules: BulkCollection<SecurityGroupRule>;
  floatingIPs: BulkCollection<FloatingIP, "subnet_id">;
  trunks: BulkCollection<Trunk>;
  /** The projects that a network of this project is shared with. */
  sharedWith(networkID: string): Promise<string[]>;
  /** Replaces all tags. */
  setTags(collection: keyof typeof TAGGABLE, id: string, tags: readonly string[]): Promise<void>;
  /** The aliases, asked for once. */
  extensions(): Promise<ReadonlySet<string>>;
  /** By `network`, `subnet`, `port`, `router`, `floatingip`, `security_group`, `security_group_rule` and `trunk`. */
  quota(): Promise<Quota>;
}

const extensionList = under("extensions", z.array(z.object({ alias: z.string() })));
const rbacPolicies = under("rbac_policies", z.array(z.object({ target_tenant: text })));
const usage = z
  .object({ limit, used: z.number(), reserved: z.number().default(0) })
  .transform(({ limit, used, reserved }) => ({ limit, used: used + reserved }));
const quotaDetails = under("quota", z.record(z.string(), usage.optional().catch(undefined)));

/** With OVN, Neutron says that the subnet overlaps with itself. */
const ALREADY_ATTACHED = /already has a port on subnet|of subnet (\S+) overlaps with cidr \S+ of subnet \1/i;

export function neutron(service: Service, projectID: string): Neutron {
  const changeInterface = (id: string, action: string, json: RouterInterface, allow: number[]): Promise<void> =>
    service.write({ method: "PUT", path: path`/routers/${id}/${action}`, json, allow });

  return {
    networks: bulk(service, "network", network),
    subnets: bulk(service, "subnet", subnet),
    routers: {
      ...bulk(service, "router", router),
      async addInterface(id, to) {
        await changeInterface(id, "add_router_interface", to, []).catch((thrown) => {
          if (!isBadRequest(thrown, ALREADY_ATTACHED)) throw thrown;
        });
      },
      removeInterface: async (id, from) => changeInterface(id, "remove_router_interface", from, [404]),
    },
    ports: bulk(service, "port", port),
    securityGroups: bulk(service, "security_group", securityGroup),
    securityGroupRules: bulk(service, "security_group_rule", securityGroupRule),
    floatingIPs: bulk(service, "floatingip", floatingIP),
    trunks: bulk(service, "trunk", trunk),
    async sharedWith(networkID) {
      const query = { object_type: "network", object_id: networkID };
      const policies = await service.find(rbacPolicies, { path: "/rbac-policies", query, allow: [403, 404] });
      return (policies ?? []).map(({ target_tenant }) => target_tenant);
    },
    setTags: async (kind, id, tags) =>
      service.write({ method: "PUT", path: path`/${TAGGABLE[kind]}/${id}/tags`, json: { tags } }),
    extensions: once(async () => {
      const found = await service.json(extensionList, { path: "/extensions" });
      return new Set(found.map(({ alias }) => alias));
    }),
    async quota() {
      const request = { path: path`/quotas/${projectID}/details.json`, allow: [403, 404] };
      const details = await service.find(quotaDetails, { ...request, dispensable: true }).catch((thrown) => {
        if (!(thrown instanceof OpenStackError)) throw thrown;
        // It is always 500 where a plugin such as VPNaaS is installed but not enabled (bug 2155846).
        // Any other outage is waited out as usual.
        return thrown.status === 500 ? undefined : service.find(quotaDetails, request);
      });
      return details ?? {};
    },
  };
}

const EXACT = ["id", "name", "description", "project_id", "network_id", "device_id", "port_id", "security_group_id"];

function bulk<T extends { id: string; project_id: string; tenant_id?: string }>(
  service: Service,
  one: string,
  fields: z.ZodType<T>,
): BulkCollection<T, string> {
  const many = `${one}s`;
  const at = `/${many.replaceAll("_", "-")}`;
  const schema = fields.transform((item) => ({ ...item, project_id: item.project_id || (item.tenant_id ?? "") }));
  // 70 ids keep a request line under the 4 KiB that uWSGI takes by default.
  const single = collection<T, string>(service, { path: at, one, schema, exact: EXACT, valuesPerRequest: 70 });

  async function createMany(bodies: readonly Body<T, string>[]): Promise<T[]> {
    if (bodies.length > 1) {
      try {
        return await service.json(under(many, z.array(schema)), { method: "POST", path: at, json: { [many]: bodies } });
      } catch (thrown) {
        if (!isBadRequest(thrown, /bulk.*not supported/i)) throw thrown;
      }
    }
    const made: T[] = [];
    for (const body of bodies) made.push(await single.create(body));
    return made;
  }
  return { ...single, createMany };
}

function isBadRequest(thrown: unknown, saying: RegExp): boolean {
  return thrown instanceof OpenStackError && thrown.status === 400 && saying.test(thrown.message);
}
