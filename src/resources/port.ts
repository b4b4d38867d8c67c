import { singleAddress } from "../base/addresses.ts";
import { failure } from "../base/problems.ts";
import { compare, type Difference, type Resource } from "../engine/kind.ts";
import { OpenStackError } from "../openstack/errors.ts";
import type { Port } from "../openstack/neutron.ts";
import { inUseFirst, marker, owned, roleOf } from "./marker.ts";
import { withTags } from "./tags.ts";

const ROLES = ["endpoint", "machine", "extra", "trunk"] as const;

export interface PortGroups {
  securityGroups: string[];
  /** Those that Davit has added before. They go, unless they are wanted. */
  formerGroups?: string[];
  /** For the plan, by id. */
  groupNames?: Record<string, string>;
}

export interface PortSpec extends PortGroups {
  name: string;
  /** `machine` is a machine's first port. */
  role: (typeof ROLES)[number];
  networkID: string;
  /** None: any. */
  subnetIDs: string[];
  /** The address in the first subnet. */
  address?: string;
  addressPairs: string[];
  formerPairs?: string[];
  portSecurity?: boolean;
  vnicType?: string;
}

export const port = withTags<PortSpec, Port>("ports", {
  name: "port",
  deleteAfter: ["server", "trunk", "loadBalancer", "serviceLoadBalancer", "floatingIP", "borrowedFloatingIP"],
  async list({ context }) {
    return inUseFirst(await context.os.neutron.ports.list(owned(context, ROLES)), (each) => each.device_id);
  },
  key: (live) => (roleOf(live) === "endpoint" ? "endpoint" : live.name),
  diff(spec, live) {
    const { allowed_address_pairs } = withOurs(spec, live);
    return [
      ...compare("network", live.network_id, spec.networkID, true),
      ...(spec.address ? compare("address", addressesOf(live)[0], spec.address, true) : []),
      ...compareGroups(spec, live),
      ...compare("addressPairs", pairsOf(live), pairsOf({ allowed_address_pairs })),
    ];
  },
  standIn: plannedPort,
  createMany: ({ context: { os, id } }, specs) =>
    os.neutron.ports
      .createMany(specs.map((spec) => ({ ...body(spec), description: marker(id, spec.role) })))
      .catch((thrown) => explainRefusal(thrown, specs)),
  // With the revision, a group that the cloud controller adds in the same moment is not lost.
  update: ({ context: { os } }, spec, live) =>
    os.neutron.ports
      .update(live.id, changedOnly(withOurs(spec, live), live), { revision: live.revision_number })
      .catch((thrown) => explainRefusal(thrown, [spec])),
  delete: ({ context: { os } }, live) => os.neutron.ports.delete(live.id),
});

export function plannedPort({ address, subnetIDs }: PortSpec, { id }: Resource): Partial<Port> {
  return { fixed_ips: [{ subnet_id: subnetIDs[0] ?? "", ip_address: address ?? id }] };
}

/** IPv4 first, whatever order Neutron lists them in. */
export function addressesOf({ fixed_ips }: Pick<Port, "fixed_ips">): string[] {
  return inUseFirst(fixed_ips, (ip) => !ip.ip_address.includes(":")).map((ip) => ip.ip_address);
}

type Permissions = Pick<Port, "security_groups" | "allowed_address_pairs">;

function pairsOf({ allowed_address_pairs }: Pick<Port, "allowed_address_pairs">): string[] {
  return allowed_address_pairs.map((pair) => pair.ip_address);
}

/** Neutron replaces these lists whole, and what others have added to them stays. */
function withOurs(spec: PortSpec, live: Port): Permissions {
  const [wanted, former] = [spec.addressPairs.map(singleAddress), spec.formerPairs?.map(singleAddress) ?? []];
  // Davit names no MAC address, so a pair with another than the port's is someone else's.
  const kept = live.allowed_address_pairs.filter(({ ip_address, mac_address = live.mac_address }) => {
    const address = singleAddress(ip_address);
    return wanted.includes(address) || !former.includes(address) || mac_address !== live.mac_address;
  });
  const present = pairsOf(live).map(singleAddress);
  const missing = spec.addressPairs.filter((address) => !present.includes(singleAddress(address)));
  return {
    security_groups: mergeGroups(spec, live),
    allowed_address_pairs: [...kept, ...missing.map((ip_address) => ({ ip_address }))],
  };
}

export function mergeGroups({ securityGroups, formerGroups = [] }: PortGroups, live: Port): string[] {
  const kept = live.security_groups.filter((id) => securityGroups.includes(id) || !formerGroups.includes(id));
  return [...new Set([...kept, ...securityGroups])];
}

export function compareGroups(spec: PortGroups, live: Port): Difference[] {
  const [from, to] = [live.security_groups, mergeGroups(spec, live)];
  const named = (ids: string[]): string | undefined =>
    ids.map((id) => spec.groupNames?.[id] || id).join(", ") || undefined;
  return from.join() === to.join() ? [] : [{ field: "securityGroups", from: named(from), to: named(to) }];
}

/** Naming address pairs at all takes a right that not every project has. */
function changedOnly({ security_groups, allowed_address_pairs }: Permissions, live: Port): Partial<Permissions> {
  return {
    ...(security_groups.join() !== live.security_groups.join() && { security_groups }),
    ...(pairsOf({ allowed_address_pairs }).join() !== pairsOf(live).join() && { allowed_address_pairs }),
  };
}

function body(spec: PortSpec): object {
  const fixed = spec.subnetIDs.map((subnet_id, index) => ({ subnet_id, ip_address: index ? undefined : spec.address }));
  return {
    name: spec.name,
    network_id: spec.networkID,
    fixed_ips: fixed.length > 0 ? fixed : undefined,
    security_groups: spec.securityGroups,
    allowed_address_pairs: spec.addressPairs.length
      ? spec.addressPairs.map((ip_address) => ({ ip_address }))
      : undefined,
    port_security_enabled: spec.portSecurity,
    "binding:vnic_type": spec.vnicType,
  };
}

export const OWNER_ONLY_HINT =
  "Only a network's owner may choose addresses or set address pairs on it. Use endpoint.type loadBalancer or node " +
  "with no fixedIP, an external endpoint, or a network of your own project; or ask the cloud's operator for the right.";

function explainRefusal(thrown: unknown, specs: PortSpec[]): never {
  const special = specs.find((spec) => spec.addressPairs.length > 0 || spec.address);
  if (!special || !(thrown instanceof OpenStackError) || thrown.status !== 403) throw thrown;
  const what = special.address
    ? `the address ${special.address}`
    : `the address pair ${special.addressPairs.join(", ")}`;
  throw failure("address-forbidden", `Neutron forbids ${what} on the port ${special.name}.`, {
    hint: OWNER_ONLY_HINT,
    path: ["spec", "endpoint"],
    cause: thrown,
  });
}
