import type { OpenStack } from "../../openstack/connect.ts";
import { usualProvider } from "../../preflight/endpoint.ts";
import { listRouted } from "../../preflight/ovn-router.ts";
import { ifPermitted, inquiry } from "../../preflight/refs.ts";
import { isOVN } from "../../resources/listener.ts";

/** What a cloud offers a new cluster. */
export type Survey = Awaited<ReturnType<typeof survey>>;

/** Only reads. What the user may not see counts as not offered. */
export async function survey(os: OpenStack) {
  const asking = inquiry(os);
  const [images, flavors, zones, networks, subnets, extensions, balancers, compute, network] = await Promise.all([
    os.glance.images.list(),
    os.nova.flavors.list(),
    ifPermitted(asking, "zones", () => os.nova.zones()),
    os.neutron.networks.list(),
    os.neutron.subnets.list({ ip_version: 4 }),
    os.neutron.extensions(),
    os.has("load-balancer") &&
      ifPermitted(asking, "load balancers", () => os.octavia.loadBalancers.list({ name: "davit-init" })),
    ifPermitted(asking, "Nova's quota", () => os.nova.limits()),
    ifPermitted(asking, "Neutron's quota", () => os.neutron.quota()),
  ]);
  const needsRouter = balancers && isOVN(usualProvider(await os.octavia.providers()));
  return {
    projectID: os.project.id,
    images: images.filter(({ status }) => status === "active"),
    flavors,
    zones: zones?.filter(({ available }) => available).map(({ name }) => name) ?? [],
    networks,
    subnets,
    /** Neutron's. */
    extensions,
    /** Whether this user may use Octavia. */
    loadBalancers: Boolean(balancers),
    /** The only subnets on which a balancer is known to answer, where that takes a router. */
    balancedSubnets: needsRouter ? await listRouted(os, subnets) : undefined,
    /** Nova's and Neutron's together. */
    quota: { ...compute, ...network },
  };
}
