import { overlap } from "../base/addresses.ts";
import { listed } from "../base/listed.ts";
import { error, fieldName, note, type Problem, warning } from "../base/problems.ts";
import type { ResolvedNetwork } from "../blueprint/resolved.ts";
import type { OpenStack } from "../openstack/connect.ts";
import type { Network, Subnet } from "../openstack/neutron.ts";
import { checkForRouters, INTERFACE_OWNERS } from "../resources/router.ts";
import type { Spec } from "../spec/cluster.ts";
import type { Ref } from "../spec/fields.ts";
import type { ClusterRecord } from "../store/record.ts";
import { type Catalogue, checkExtension, type Inquiry, pickOne, resolveRef } from "./refs.ts";

const at = (field: string): string[] => ["spec", "network", field];

export function networks({ os }: Inquiry): Catalogue<Network> {
  return { subject: "network", list: (query) => os.neutron.networks.list(query) };
}

/** `pinned` is set once the cluster has its network: what the cloud offers by then no longer changes the choice. */
export async function resolveNetwork(
  inquiry: Inquiry,
  spec: Spec,
  pinned?: ClusterRecord["pinned"],
): Promise<ResolvedNetwork> {
  const { existing: ref, cidrs = [], mtu } = spec.network;
  const existing = ref && (await resolveExistingNetwork(inquiry, spec, ref));
  if (ref && !existing) return { cidrs: [] };
  if (mtu) await checkExtension(inquiry, "net-mtu-writable", at("mtu"), "Remove it.");

  const external = pinned
    ? await resolvePinnedExternal(inquiry, pinned.externalNetworkID)
    : await chooseExternal(inquiry, spec, existing || undefined);
  if (!existing && external && !pinned && spec.network.dns.length === 0) inquiry.problems.push(dnsAssumed());
  if (!existing) return { cidrs, external };
  const shared = await askIfShared(inquiry.os, existing.network);
  return { existing, external, shared, cidrs: existing.subnets.map(({ cidr }) => cidr) };
}

/** Neutron keeps some rights on a network, and the sight of others' ports on it, to its owner and administrators. */
export function isForeign({ project, roles }: OpenStack, network: Network): boolean {
  return network.project_id !== project.id && !roles.includes("admin");
}

/** Neutron shows `shared` to those who are let in, and not to an owner who has let in only some. */
export async function askIfShared({ neutron, project }: OpenStack, network: Network): Promise<boolean> {
  if (network.shared || network["router:external"] || network.project_id !== project.id) return true;
  if (!(await neutron.extensions()).has("rbac-policies")) return false;
  return (await neutron.sharedWith(network.id)).some((other) => other !== project.id);
}

/** The API does not show whether Neutron has a resolver for a subnet that names none. By default dnsmasq has not. */
function dnsAssumed(): Problem {
  return note("dns-assumed", "The file names no name server, so the machines get the cloud's default, if it has one.", {
    hint: "Without a name server, machines cannot fetch packages or images. If in doubt, set spec.network.dns.",
    path: at("dns"),
  });
}

async function resolveExistingNetwork(inquiry: Inquiry, spec: Spec, ref: Ref): Promise<ResolvedNetwork["existing"]> {
  const network = await resolveRef(inquiry, networks(inquiry), ref, at("existing"));
  if (!network) return undefined;
  const all = await inquiry.os.neutron.subnets.list({ network_id: network.id });
  const families = spec.kubernetes.podCIDRs.length > 1 ? [4, 6] : [4];
  const named = spec.network.subnets.map((each, index) =>
    pickOne(inquiry, "subnet", each, all, [...at("subnets"), index]),
  );
  if (named.includes(undefined)) return undefined;
  const subnets =
    named.length > 0
      ? all.filter((each) => named.includes(each))
      : all.filter((each) => families.includes(each.ip_version));

  const count = (family: number): number => subnets.filter((each) => each.ip_version === family).length;
  const wrong = [4, 6].find((family) => count(family) > 1 || (families.includes(family) && count(family) === 0));
  if (wrong) {
    const message = `The cluster needs one IPv${wrong} subnet on the network ${network.name}, and has ${count(wrong)} to choose from.`;
    const hint = `Choose with spec.network.subnets. It has: ${listed(all.map(({ name, id, cidr }) => `${name || id} (${cidr})`)) || "none that this project can see"}.`;
    inquiry.problems.push(error("subnet-ambiguous", message, { hint, path: at("subnets") }));
    return undefined;
  }
  checkExisting(inquiry, spec, network, subnets);
  return { network, subnets: subnets.toSorted((a, b) => a.ip_version - b.ip_version) };
}

function checkExisting({ problems }: Inquiry, spec: Spec, network: Network, subnets: Subnet[]): void {
  for (const field of ["podCIDRs", "serviceCIDRs"] as const) {
    const path = ["spec", "kubernetes", field];
    for (const subnet of subnets.filter(({ cidr }) => spec.kubernetes[field].some((range) => overlap(range, cidr)))) {
      const message = `${fieldName(path)} overlaps the subnet ${subnet.name} (${subnet.cidr}).`;
      problems.push(
        error("range-conflict", message, { hint: "Choose a range that the nodes' network does not use.", path }),
      );
    }
  }
  if (network.port_security_enabled !== false) return;
  const report = spec.endpoint.allowedCIDRs ? error : warning;
  problems.push(
    report(
      "port-security-off",
      `The network ${network.name} has port security off, so no security group protects the machines.`,
      {
        hint: "Turn port security on for the network, or use another network. Otherwise allowedCIDRs cannot be enforced.",
        path: at("existing"),
      },
    ),
  );
}

/** A pinned network's name is only for showing, so a connection that serves many plans asks for it once. */
const pinnedNames = new WeakMap<object, Map<string, string>>();

async function resolvePinnedExternal({ os }: Inquiry, id: string | undefined): Promise<ResolvedNetwork["external"]> {
  if (id === undefined) return undefined;
  const names = pinnedNames.get(os.neutron) ?? new Map<string, string>();
  const name = names.get(id) ?? (await os.neutron.networks.get(id))?.name ?? id;
  pinnedNames.set(os.neutron, names.set(id, name));
  return { id, name };
}

async function chooseExternal(
  inquiry: Inquiry,
  spec: Spec,
  existing: ResolvedNetwork["existing"],
): Promise<Network | undefined> {
  const { externalNetwork: ref } = spec.network;
  const path = at("externalNetwork");
  if (ref === false) return undefined;
  if (ref && !(await checkExtension(inquiry, "router", path, "Set it to false."))) return undefined;
  if (!(await checkForRouters(inquiry))) {
    if (!existing)
      await checkExtension(
        inquiry,
        "router",
        at("cidrs"),
        "Use a network that the cloud offers, with spec.network.existing.",
      );
    return undefined;
  }
  const all = (await inquiry.os.neutron.networks.list({ "router:external": true })).filter(
    (each) => each["router:external"],
  );
  if (ref) return pickOne(inquiry, "external-network", ref, all, path);
  if (existing) {
    const routed = await listGateways(inquiry, existing.network);
    return all.find(({ id }) => routed.includes(id));
  }
  if (all.length === 1) return all[0];

  const inUse = all.length > 1 ? await listGateways(inquiry) : [];
  const likely = [all.filter(({ id }) => inUse.includes(id)), all.filter((each) => each.is_default)];
  const chosen = likely.find((each) => each.length === 1)?.[0];
  if (chosen) return chosen;
  const hint =
    all.length > 0
      ? `Set spec.network.externalNetwork to one of: ${listed(all.map(({ name }) => name))}.`
      : "Use spec.network.existing, or set spec.network.externalNetwork to false for a network without external access.";
  const code = all.length > 0 ? "external-network-ambiguous" : "external-network-not-found";
  inquiry.problems.push(
    error(code, `The cloud has ${all.length || "no"} external networks, and the file names none.`, { hint, path }),
  );
  return undefined;
}

/** The external networks of the project's routers, or of those on one network. */
async function listGateways({ os }: Inquiry, network?: Network): Promise<string[]> {
  const ports = network && (await os.neutron.ports.list({ network_id: network.id, device_owner: INTERFACE_OWNERS }));
  const routers = await os.neutron.routers.list(
    ports ? { id: ports.map((port) => port.device_id) } : { project_id: os.project.id },
  );
  return routers.flatMap((router) => router.external_gateway_info?.network_id ?? []);
}
