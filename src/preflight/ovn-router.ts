// Octavia's OVN provider puts a balancer on the router that is its subnet's gateway. Without one the balancer turns
// ACTIVE, but nothing answers ARP for its address, not even to a server on the same subnet.

import { error, note, warning } from "../base/problems.ts";
import type { Resolved } from "../blueprint/resolved.ts";
import type { OpenStack } from "../openstack/connect.ts";
import type { Subnet } from "../openstack/neutron.ts";
import { isOVN } from "../resources/listener.ts";
import { checkForRouters, INTERFACE_OWNERS } from "../resources/router.ts";
import { providerForServices } from "./endpoint.ts";
import { isForeign } from "./network.ts";
import type { Inquiry } from "./refs.ts";

const NEED = "Octavia's OVN provider needs a Neutron router as the subnet's gateway";

interface RouterQuestion extends Pick<Resolved, "spec" | "network" | "endpoint"> {
  /** The IPv4 subnet that Davit has made, if any. */
  ownSubnet?: Subnet;
  hasMachines: boolean;
  /** The run ends before it calls the endpoint, so the router may come later. */
  stopsEarly: boolean;
}

interface Lack {
  text: string;
  /** False where Neutron would hide the router. */
  isCertain: boolean;
  /** How to get the router, where the user can. */
  remedy?: string;
}

/** For a cluster that has not come up. */
export async function checkRouterForOVN({ os, problems }: Inquiry, question: RouterQuestion): Promise<void> {
  const lack = await findLack(os, question);
  if (!lack) return;
  const silence = `${lack.isCertain ? "will" : "may"} not answer: ${NEED}, and ${lack.text}.`;
  const advise = (other: string): string => (lack.remedy ? `${lack.remedy}. Or ${other}.` : `Without one, ${other}.`);
  if (isOVN(question.endpoint.provider)) {
    const first = question.hasMachines ? "destroy the cluster and " : "";
    const hint = advise(`${first}choose another spec.endpoint.type or spec.endpoint.loadBalancer.provider`);
    const report = lack.isCertain && !question.stopsEarly ? error : warning;
    problems.push(report("router-missing", `The endpoint ${silence}`, { hint, path: ["spec", "endpoint", "type"] }));
  } else if (await servicesUseOVN(os, question.spec)) {
    const details = { hint: advise("use NodePorts"), path: ["spec", "addons", "cloudController"] };
    problems.push(note("router-missing", `LoadBalancer Services ${silence}`, details));
  }
}

/** Those that Davit can see: on another project's network, only this project's routers. */
export async function listRouted({ neutron }: OpenStack, subnets: readonly Subnet[]): Promise<Subnet[]> {
  const ports = await neutron.ports.list({
    network_id: [...new Set(subnets.map(({ network_id }) => network_id))],
    device_owner: INTERFACE_OWNERS,
  });
  const addresses = ports.flatMap((port) => port.fixed_ips);
  // On a subnet without a gateway, the provider takes any router.
  return subnets.filter(({ id, gateway_ip }) =>
    addresses.some(({ subnet_id, ip_address }) => subnet_id === id && ip_address === (gateway_ip ?? ip_address)),
  );
}

async function servicesUseOVN(os: OpenStack, spec: Resolved["spec"]): Promise<boolean> {
  const own = spec.addons.cloudConfig.loadBalancer;
  const elsewhere = own.enabled === "false" || own["subnet-id"] || own["network-id"];
  if (elsewhere || spec.addons.cloudController === "none" || !os.has("load-balancer")) return false;
  // The add-ons report an outage of Octavia, in a run that gets as far as them.
  return isOVN(providerForServices(spec, await os.octavia.providers().catch(() => [])));
}

async function findLack(os: OpenStack, { spec, network, ownSubnet }: RouterQuestion): Promise<Lack | undefined> {
  const { existing } = network;
  const isIsolated = !spec.network.existing && spec.network.externalNetwork === false;
  if (!existing && !isIsolated) return undefined;
  const subnet = existing?.subnets[0] ?? ownSubnet;
  if (subnet && (await listRouted(os, [subnet])).length > 0) return undefined;
  if (existing && isForeign(os, existing.network))
    return { text: `Davit sees none on ${existing.network.name}, which belongs to another project`, isCertain: false };
  const text = subnet
    ? `the subnet ${subnet.name || subnet.id} has none`
    : "Davit makes none when externalNetwork is false";
  const remedy = subnet
    ? "Add the subnet to a router"
    : "Apply with --until prerequisites, and add the subnet to a router";
  return { text, isCertain: true, remedy: (await checkForRouters({ os })) ? remedy : undefined };
}
