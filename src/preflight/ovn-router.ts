// Octavia's OVN provider puts a balancer on the router that is its subnet's gateway. Without one the balancer turns
// ACTIVE, but nothing answers ARP for its address, not even to a server on the same subnet.

import { error, note, warning } from "../base/problems.ts";
import type { Resolved, ResolvedNetwork } from "../blueprint/resolved.ts";
import type { OpenStack } from "../openstack/connect.ts";
import type { Subnet } from "../openstack/neutron.ts";
import { isOVN } from "../resources/listener.ts";
import { addressesOf } from "../resources/port.ts";
import { INTERFACE_OWNERS } from "../resources/router.ts";
import { providerForServices } from "./endpoint.ts";
import type { Inquiry } from "./refs.ts";

const NEED = "Octavia's OVN provider needs a Neutron router as the subnet's gateway";

/** For a cluster that has not come up. */
export async function checkRouterForOVN(
  { os, problems }: Inquiry,
  { spec, network, endpoint }: Pick<Resolved, "spec" | "network" | "endpoint">,
): Promise<void> {
  const lack = await findLack(os, network);
  if (!lack) return;
  if (isOVN(endpoint.provider)) {
    const hint = "Add such a router, or choose another spec.endpoint.loadBalancer.provider or spec.endpoint.type.";
    const message = `The endpoint ${lack.isCertain ? "would" : "may"} not answer: ${NEED}, and ${lack.text}.`;
    const report = lack.isCertain ? error : warning;
    problems.push(report("router-missing", message, { hint, path: ["spec", "endpoint", "type"] }));
  } else if (await servicesUseOVN(os, spec)) {
    const message = `LoadBalancer Services ${lack.isCertain ? "will" : "may"} not answer: ${NEED}, and ${lack.text}.`;
    const hint = "Add such a router, or use NodePorts.";
    problems.push(note("router-missing", message, { hint, path: ["spec", "addons", "cloudController"] }));
  }
}

/** Those that Davit can see: on another project's network, only this project's routers. */
export async function listRouted({ neutron }: OpenStack, subnets: readonly Subnet[]): Promise<Subnet[]> {
  const ports = await neutron.ports.list({
    network_id: [...new Set(subnets.map(({ network_id }) => network_id))],
    device_owner: INTERFACE_OWNERS,
  });
  return subnets.filter(({ network_id, gateway_ip }) =>
    ports.some((port) => port.network_id === network_id && addressesOf(port).some((each) => each === gateway_ip)),
  );
}

async function servicesUseOVN(os: OpenStack, spec: Resolved["spec"]): Promise<boolean> {
  const own = spec.addons.cloudConfig.loadBalancer;
  const elsewhere = own.enabled === "false" || own["subnet-id"] || own["network-id"];
  if (elsewhere || spec.addons.cloudController === "none" || !os.has("load-balancer")) return false;
  // The add-ons report an outage of Octavia, in a run that gets as far as them.
  return isOVN(providerForServices(spec, await os.octavia.providers().catch(() => [])));
}

async function findLack(
  os: OpenStack,
  { existing, external, cidrs }: ResolvedNetwork,
): Promise<{ text: string; isCertain: boolean } | undefined> {
  const [subnet] = existing?.subnets ?? [];
  if (!existing || !subnet) {
    // The user may join a router of their own to Davit's subnet, after `--until prerequisites`.
    const text = "Davit makes none for a network without an external network";
    return external || cidrs.length === 0 ? undefined : { text, isCertain: false };
  }
  if ((await listRouted(os, [subnet])).length > 0) return undefined;
  const { name, project_id } = existing.network;
  return project_id === os.project.id || os.roles.includes("admin")
    ? { text: `the subnet ${subnet.name || subnet.id} has none`, isCertain: true }
    : { text: `Davit sees none on ${name}, which belongs to another project`, isCertain: false };
}
