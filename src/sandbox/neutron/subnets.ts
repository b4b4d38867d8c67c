import { z } from "zod";
import { canonical, canonicalCIDR, overlap, rangeOf, toAddress, toNumber, versionOf } from "../addresses.ts";
import { byId, discard } from "../cloud.ts";
import { refuse } from "../http/api.ts";
import { allocate } from "./allocation.ts";
import {
  type Actor,
  add,
  address,
  asAdmin,
  cidr,
  find,
  forbid,
  invalid,
  type Kind,
  named,
  newRecord,
  owns,
  parse,
  renamed,
  revise,
  routesSchema,
  uuid,
} from "./kind.ts";
import { DHCP, isServicePort, METADATA, networks } from "./networks.ts";
import { ports } from "./ports.ts";
import type { Port, Subnet } from "./records.ts";

const mode = z.enum(["slaac", "dhcpv6-stateful", "dhcpv6-stateless"], "is not a valid mode").nullable().default(null);
const pools = z.array(z.strictObject({ start: address, end: address }));
const nameservers = z.array(address).max(5, "exceeds the limit of 5 nameservers");

export const newSubnet = z.strictObject({
  ...named,
  network_id: uuid,
  ip_version: z.literal([4, 6], "is not in [4, 6]"),
  cidr,
  gateway_ip: address.nullish(),
  enable_dhcp: z.boolean().default(true),
  allocation_pools: pools.optional(),
  dns_nameservers: nameservers.default([]),
  host_routes: routesSchema.default([]),
  ipv6_address_mode: mode,
  ipv6_ra_mode: mode,
});
const updateSchema = z
  .strictObject({
    ...renamed,
    gateway_ip: address.nullable(),
    enable_dhcp: z.boolean(),
    allocation_pools: pools,
    dns_nameservers: nameservers,
    host_routes: routesSchema,
  })
  .partial();

export const isOn = (port: Port, subnet: string): boolean =>
  port.fixed_ips.some(({ subnet_id }) => subnet_id === subnet);

export const subnets: Kind<Subnet> = {
  key: "subnet",
  filters: [
    "name",
    "network_id",
    "cidr",
    "ip_version",
    "gateway_ip",
    "enable_dhcp",
    "ipv6_address_mode",
    "ipv6_ra_mode",
  ],
  specialFilters: {
    shared: (values, state) => (subnet) =>
      byId(state.networks, subnet.network_id)?.shared === /true/i.test(values.join()),
  },
  records: (state) => state.subnets,
  notFound: (id) => refuse(404, `Subnet ${id} could not be found.`, "SubnetNotFound"),
  // The subnets of an external network stay unseen unless it is shared too.
  shared(actor, subnet) {
    const network = byId(actor.state.networks, subnet.network_id);
    return network !== undefined && (network.shared || owns(actor, network));
  },
  derived: () => ({ subnetpool_id: null, service_types: [] }),

  create(actor, body) {
    const fields = parse(newSubnet, body);
    const network = find(actor, networks, fields.network_id);
    if (!owns(actor, network)) forbid("rule:create_subnet");
    const range = canonicalCIDR(fields.cidr);
    checkRange(actor, { ...fields, cidr: range });
    const { first, version } = rangeOf(range);
    const usual = toAddress(version === 4 ? first + 1n : first, version);
    const gateway_ip = fields.gateway_ip === undefined ? usual : fields.gateway_ip && canonical(fields.gateway_ip);
    const allocation_pools = fields.allocation_pools ?? defaultPools(range, gateway_ip);
    const subnet = { ...newRecord(actor), ...fields, cidr: range, gateway_ip, allocation_pools, revision_number: 0 };
    checkPools(subnet);
    add(actor.state.subnets, subnet);
    revise(actor.cloud, network);
    if (subnet.enable_dhcp && version === 4 && allocation_pools.length > 0)
      serve(asAdmin(actor.cloud, network.project_id), subnet);
    return subnet;
  },

  update({ cloud }, subnet, body) {
    const changes = parse(updateSchema, body);
    checkPools({ ...subnet, ...changes });
    revise(cloud, subnet, changes);
  },

  remove({ state }, { id }) {
    // Addresses that hosts give themselves do not hold a subnet.
    const automatic = /slaac|stateless/.test(byId(state.subnets, id)?.ipv6_address_mode ?? "");
    const holds = (port: Port): boolean =>
      automatic ? port.device_owner === "network:router_interface" : !isServicePort(port);
    const users = state.ports.filter((port) => isOn(port, id));
    if (users.some(holds)) {
      refuse(
        409,
        `Unable to complete operation on subnet ${id}: One or more ports have an IP allocation from this subnet.`,
        "SubnetInUse",
      );
    }
    discard(state.ports, (port) => port.device_owner === DHCP && isOn(port, id));
    for (const port of users) discard(port.fixed_ips, ({ subnet_id }) => subnet_id === id);
    discard(state.subnets, (subnet) => subnet.id === id);
  },
};

/** Takes the subnet's first address, for the network's metadata port or else for a DHCP port. */
function serve(owner: Actor, { id, network_id }: Subnet): void {
  const metadata = owner.state.ports.find((port) => port.network_id === network_id && port.device_owner === METADATA);
  if (metadata) {
    metadata.fixed_ips.push(...allocate(owner.state, metadata, [{ subnet_id: id }]));
    return;
  }
  const dhcp = { network_id, device_owner: DHCP, device_id: `dhcp-${network_id}`, fixed_ips: [{ subnet_id: id }] };
  ports.create(owner, dhcp).status = "ACTIVE";
}

function checkRange({ state }: Actor, fields: z.infer<typeof newSubnet>): void {
  const { cidr, ip_version, network_id, ipv6_address_mode, ipv6_ra_mode } = fields;
  if (versionOf(cidr) !== ip_version) invalid(`cidr '${cidr}' does not match the ip_version '${ip_version}'`);
  const ipv6Mode = ipv6_address_mode ?? ipv6_ra_mode;
  if (ipv6Mode && ip_version === 4) invalid("ipv6_ra_mode and ipv6_address_mode are not valid when ip_version is 4");
  if (ipv6Mode && !fields.enable_dhcp)
    invalid("ipv6_ra_mode or ipv6_address_mode cannot be set when enable_dhcp is set to False");
  if (ipv6Mode && ipv6Mode !== "dhcpv6-stateful" && !cidr.endsWith("/64")) {
    invalid(
      `Invalid CIDR ${cidr} for IPv6 address mode. OpenStack uses the EUI-64 address format, which requires the prefix to be /64`,
    );
  }
  if (state.subnets.some((other) => other.network_id === network_id && overlap(other.cidr, cidr))) {
    invalid(`Requested subnet with cidr: ${cidr} for network: ${network_id} overlaps with another subnet`);
  }
}

function defaultPools(cidr: string, gateway: string | null): Subnet["allocation_pools"] {
  const { first, last, version } = rangeOf(cidr);
  const [low, high] = [first + 1n, version === 4 ? last - 1n : last];
  const gap = gateway && overlap(cidr, gateway) ? toNumber(gateway) : first;
  const spans: [bigint, bigint][] = [
    [low, gap - 1n],
    [gap + 1n, high],
  ];
  return spans
    .filter(([start, end]) => start <= end)
    .map(([start, end]) => ({ start: toAddress(start, version), end: toAddress(end, version) }));
}

function checkPools({ cidr, gateway_ip, allocation_pools }: Subnet): void {
  for (const { start, end } of allocation_pools) {
    if (!overlap(cidr, start) || !overlap(cidr, end)) {
      refuse(
        400,
        `The allocation pool ${start}-${end} spans beyond the subnet cidr ${cidr}.`,
        "OutOfBoundsAllocationPool",
      );
    }
    if (toNumber(start) > toNumber(end))
      refuse(400, `The allocation pool ${start}-${end} is not valid.`, "InvalidAllocationPool");
    if (gateway_ip && toNumber(start) <= toNumber(gateway_ip) && toNumber(gateway_ip) <= toNumber(end)) {
      refuse(
        409,
        `Gateway ip ${gateway_ip} conflicts with allocation pool ${start}-${end}.`,
        "GatewayConflictWithAllocationPools",
      );
    }
  }
}
