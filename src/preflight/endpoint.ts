import { contains } from "../base/addresses.ts";
import { error, fieldName, warning } from "../base/problems.ts";
import { didYouMean } from "../base/suggest.ts";
import type { ResolvedEndpoint, ResolvedNetwork } from "../blueprint/resolved.ts";
import type { Port } from "../openstack/neutron.ts";
import type { LoadBalancer } from "../openstack/octavia.ts";
import { isOVN } from "../resources/listener.ts";
import { listBalancers } from "../resources/load-balancer.ts";
import { marker } from "../resources/marker.ts";
import { addressesOf, OWNER_ONLY_HINT } from "../resources/port.ts";
import type { Spec } from "../spec/cluster.ts";
import { balancerFlavorOf } from "../spec/network.ts";
import type { ClusterRecord } from "../store/record.ts";
import { resolveBalancerFlavor } from "./balancer-flavor.ts";
import { chooseFloating } from "./floating-ip.ts";
import { isForeign } from "./network.ts";
import { checkExtension, type Inquiry, ifPermitted } from "./refs.ts";
import { resolveReservedPort } from "./reserved-port.ts";

const at = (...fields: string[]): string[] => ["spec", "endpoint", ...fields];

export interface EndpointQuestion {
  id: string;
  spec: Spec;
  network: ResolvedNetwork;
  /** Set once a machine has been told the endpoint. */
  pinned?: ClusterRecord["pinned"];
  balancer?: LoadBalancer;
  /** The ids of the port and the floating IP that the cluster has. In the plan of an adoption they are not yet marked. */
  held?: readonly string[];
}

export async function resolveEndpoint(inquiry: Inquiry, question: EndpointQuestion): Promise<ResolvedEndpoint> {
  const { spec, pinned } = question;
  const { type, existingPort: ref, fixedIP } = spec.endpoint;
  if (type === "external") return { floating: { type: "none" }, provider: "" };
  const [existingPort, provider, flavorID] = await Promise.all([
    ref && question.network.existing ? resolveReservedPort(inquiry, question, ref) : undefined,
    type === "loadBalancer" ? (pinned?.loadBalancerProvider ?? chooseProvider(inquiry, spec)) : "",
    resolveBalancerFlavor(inquiry, spec, pinned && question.balancer),
    pinned ? undefined : checkRights(inquiry, question),
  ]);
  if (isOVN(provider)) checkFitsOVN(inquiry, spec);
  if (fixedIP && !pinned) await checkFixedIP(inquiry, question, fixedIP, provider);
  const floating = await chooseFloating(inquiry, question, existingPort);
  return { existingPort, provider, flavorID, floating, address: ref ? undefined : (fixedIP ?? pinned?.endpointIP) };
}

async function chooseProvider(inquiry: Inquiry, spec: Spec): Promise<string> {
  const { os, problems } = inquiry;
  const otherwise = "Set spec.endpoint.type to vip, node or external";
  if (!os.has("load-balancer")) {
    problems.push(
      error("service-missing", "The cloud has no Octavia for the endpoint's load balancer.", {
        hint: `${otherwise}.`,
        path: at("type"),
      }),
    );
    return "";
  }
  const quiet = { ...inquiry, problems: [] };
  const [allowed, providers] = await Promise.all([
    ifPermitted(quiet, "load balancers", () => os.octavia.loadBalancers.list({ name: "davit-preflight" })),
    os.octavia.providers(),
  ]);
  if (!allowed) {
    const hint = `${otherwise}, or ask for the role load-balancer_member.`;
    problems.push(
      error("role-missing", `Octavia does not let ${os.user.name} use load balancers.`, { hint, path: at("type") }),
    );
  }
  const { provider } = spec.endpoint.loadBalancer;
  if (provider && providers.length > 0 && !providers.includes(provider)) {
    const details = { hint: didYouMean(provider, providers), path: at("loadBalancer", "provider") };
    problems.push(error("provider-not-found", `Octavia has no provider "${provider}".`, details));
  }
  const usual = usualProvider(providers);
  // A flavor belongs to one provider, and Octavia refuses any other name with it, even an alias.
  return provider ?? (balancerFlavorOf(spec.endpoint) && !isOVN(usual) ? "" : usual);
}

/** An amphora under any of its names, or else OVN. The list's order means nothing, so empty leaves it to the cloud. */
export function usualProvider(providers: readonly string[]): string {
  return ["amphora", "amphorav2", "octavia", "ovn"].find((each) => providers.includes(each)) ?? "";
}

export function providerForServices({ addons, endpoint }: Spec, offered: readonly string[]): string {
  return addons.cloudConfig.loadBalancer["lb-provider"] ?? endpoint.loadBalancer.provider ?? usualProvider(offered);
}

function checkFitsOVN({ problems }: Inquiry, { endpoint: { existingPort, loadBalancer } }: Spec): void {
  const refuse = (path: string[], advice: string): void => {
    const hint = `${advice}, or use another provider or endpoint.type.`;
    problems.push(
      error("provider-unsupported", `Octavia's OVN provider cannot take ${fieldName(path)}.`, { hint, path }),
    );
  };
  if (existingPort) refuse(at("existingPort"), "OVN creates its own port, so free the address and name it in fixedIP");
  for (const key of ["flavor", "flavorID", "zone"] as const)
    if (loadBalancer[key]) refuse(at("loadBalancer", key), "Remove it");
}

async function checkRights(inquiry: Inquiry, { spec, network }: EndpointQuestion): Promise<void> {
  const { type, fixedIP } = spec.endpoint;
  const existing = network.existing?.network;
  if (type === "vip" && existing?.port_security_enabled !== false) {
    await checkExtension(inquiry, "allowed-address-pairs", at("type"), "Set it to loadBalancer, node or external.");
  }
  if (existing && isForeign(inquiry.os, existing) && (type === "vip" || fixedIP)) {
    const what = type === "vip" ? "the address pairs that a VIP needs" : "a chosen address";
    const message = `The network ${existing.name} belongs to another project, where Neutron normally forbids ${what}.`;
    inquiry.problems.push(
      warning("network-foreign", message, { hint: OWNER_ONLY_HINT, path: at(type === "vip" ? "type" : "fixedIP") }),
    );
  }
}

async function checkFixedIP(
  { os, problems }: Inquiry,
  { id, network }: EndpointQuestion,
  address: string,
  provider: string,
): Promise<void> {
  const [subnet] = network.existing?.subnets ?? [];
  if (!subnet) return;
  const path = at("fixedIP");
  if (!contains(subnet.cidr, address)) {
    problems.push(
      error("address-outside-subnet", `${address} is not in the subnet ${subnet.name}.`, {
        hint: `Choose one in ${subnet.cidr}.`,
        path,
      }),
    );
    return;
  }
  const ports = await os.neutron.ports.list({ network_id: subnet.network_id, fixed_ips: `ip_address=${address}` });
  const description = marker(id, "endpoint");
  const balancers = isOVN(provider) && ports.length > 0 ? await listBalancers({ os }, { description }) : [];
  const isOurs = (port: Port): boolean =>
    isOVN(provider) ? balancers.some((each) => each.vip_port_id === port.id) : port.description === description;
  const holder = ports.find((port) => addressesOf(port).includes(address) && !isOurs(port));
  if (!holder && address !== subnet.gateway_ip) return;
  const hint =
    "If it was reserved for this cluster, name it in spec.endpoint.existingPort instead. Otherwise choose another.";
  problems.push(
    error(
      "address-in-use",
      `${address} is held by ${holder ? `the port ${holder.name || holder.id}` : "the gateway"}.`,
      { hint, path },
    ),
  );
}
