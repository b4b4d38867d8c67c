import ipaddr from "ipaddr.js";
import { familyOf, shifted, span } from "../base/addresses.ts";
import { compare } from "../engine/kind.ts";
import type { Subnet } from "../openstack/neutron.ts";
import { inUseFirst, marker, owned, roleOf } from "./marker.ts";
import { network } from "./network.ts";
import { withTags } from "./tags.ts";

// Only with stateful DHCP does Neutron let a port choose its IPv6 address, and take any prefix length.
const IPV6 = { ipv6_address_mode: "dhcpv6-stateful", ipv6_ra_mode: "dhcpv6-stateful" };

interface SubnetSpec {
  name: string;
  networkID: string;
  cidr: string;
  dns: string[];
  /** An IPv4 address that only a port which asks for it may get. Neutron's DHCP and metadata ports draw theirs first. */
  reserved?: string;
}

export const subnet = withTags<SubnetSpec, Subnet>("subnets", {
  name: "subnet",
  holdsData: true,
  deleteAfter: ["port", "routerInterface"],
  async list({ context }, read) {
    const found = await context.os.neutron.subnets.list(owned(context, ["ipv4", "ipv6"]));
    if (new Set(found.map((each) => each.network_id)).size < 2) return found;
    const [chosen] = await read(network);
    return inUseFirst(found, (each) => each.network_id === chosen?.id);
  },
  key: roleOf,
  diff: ({ dns }, live) => compare("dns", live.dns_nameservers, dns),
  create: ({ context: { os, id } }, { name, networkID, cidr, dns, reserved }) =>
    os.neutron.subnets.create({
      name,
      description: marker(id, `ipv${familyOf(cidr)}`),
      network_id: networkID,
      cidr,
      ip_version: familyOf(cidr),
      dns_nameservers: dns,
      ...(reserved && { allocation_pools: poolsAround(reserved, cidr) }),
      ...(familyOf(cidr) === 6 && IPV6),
    }),
  update: ({ context: { os } }, { dns }, live) => os.neutron.subnets.update(live.id, { dns_nameservers: dns }),
  delete: ({ context: { os } }, live) => os.neutron.subnets.delete(live.id),
});

/** Neutron's default pool, which begins after the gateway, without one address. */
function poolsAround(address: string, cidr: string): Subnet["allocation_pools"] {
  const first = shifted(ipaddr.IPv4.networkAddressFromCIDR(cidr).toString(), 2);
  const last = shifted(ipaddr.IPv4.broadcastAddressFromCIDR(cidr).toString(), -1);
  return [
    { start: first, end: shifted(address, -1) },
    { start: shifted(address, 1), end: last },
  ].filter(({ start, end }) => span(start, end) > 0);
}
