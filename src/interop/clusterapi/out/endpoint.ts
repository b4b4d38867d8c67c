import { isIPv4 } from "node:net";
import ipaddr from "ipaddr.js";
import type { Topology } from "../../../cluster/results.ts";
import type { Spec } from "../../../spec/cluster.ts";

/** How the endpoint comes about under Cluster API, which reserves no port. */
export interface Endpoint {
  /** Whether the cluster is to stand on the network that `apply --until prerequisites` made or found. */
  prepared: boolean;
  /** Whether a control-plane machine must know the private address beforehand. */
  needsAddress: boolean;
  address?: string;
  /** Whether the address was picked here, and must be kept out of the subnet's pool. */
  picked: boolean;
  /** As Cluster API is to have it: an address, on, off, or left to its default. */
  floatingIP?: string | boolean;
  /** What `controlPlaneEndpoint` says, if it is not left to the provider. */
  host?: string;
  /** Names and addresses that the certificate needs beside the endpoint's own. */
  names: string[];
}

/** Whether the file wants no floating IP. The provider does not know that a bastion makes that the default. */
export function isPrivate({ endpoint: { floatingIP }, network, bastion }: Spec): boolean {
  return floatingIP === false || network.externalNetwork === false || (floatingIP === "auto" && bastion !== undefined);
}

export function exportEndpoint(spec: Spec, prerequisites?: Topology): Endpoint {
  const { endpoint, network } = spec;
  const { type, fixedIP, existingPort, host } = endpoint;
  const wanted = isPrivate(spec) ? false : endpoint.floatingIP;
  const floatingIP = wanted === "auto" ? undefined : wanted;
  if (type === "external") {
    return {
      prepared: Boolean(prerequisites?.network?.id),
      needsAddress: false,
      picked: false,
      floatingIP: false,
      host,
      names: [],
    };
  }

  const needsAddress = type === "vip" || (type === "node" && floatingIP === false);
  // Only a VIP can use Davit's port. Anything else that wants a fixed address would find it taken there.
  const prepared = Boolean(prerequisites?.network?.id) && (type === "vip" || !(needsAddress || fixedIP));
  const reserved = type === "vip" && prepared ? prerequisites?.endpoint : undefined;
  const named = type === "vip" && typeof existingPort === "string" && isIPv4(existingPort) ? existingPort : undefined;
  const known = reserved?.privateIP ?? fixedIP ?? named;
  const [range] = network.cidrs ?? [];
  const address = known ?? (needsAddress && range ? lastAddress(range) : undefined);
  const common = { prepared, needsAddress, address, picked: address !== known };
  if (type !== "vip") return { ...common, floatingIP, names: host ? [host] : [] };

  // The provider would move a floating IP to a machine, so it is told only the address that is on the VIP's port.
  const published = reserved?.floatingIP ?? (named && typeof floatingIP === "string" ? floatingIP : undefined);
  const names = [host, published && address].filter((name) => name !== undefined);
  return { ...common, floatingIP: false, host: published, names };
}

function lastAddress(range: string): string {
  return shift(ipaddr.IPv4.broadcastAddressFromCIDR(range).toString(), -1);
}

/** What Neutron may hand out, so that nothing else takes the endpoint's address. */
export function poolsAround(range: string, address: string): { start: string; end: string }[] {
  const first = shift(ipaddr.IPv4.networkAddressFromCIDR(range).toString(), 2);
  const last = lastAddress(range);
  return [
    ...(address === first ? [] : [{ start: first, end: shift(address, -1) }]),
    ...(address === last ? [] : [{ start: shift(address, 1), end: last }]),
  ];
}

function shift(address: string, by: number): string {
  const bytes = Buffer.from(ipaddr.IPv4.parse(address).octets);
  bytes.writeUInt32BE(bytes.readUInt32BE() + by);
  return bytes.join(".");
}
