import type { LoadBalancer } from "../openstack/octavia.ts";
import type { Spec } from "../spec/cluster.ts";
import { balancerFlavorOf } from "../spec/network.ts";
import { type Inquiry, resolveRef } from "./refs.ts";

/** Its id. A balancer that is `standing` keeps its own, also when it is made again after the cloud has retired the name. */
export async function resolveBalancerFlavor(
  inquiry: Inquiry,
  { endpoint }: Spec,
  standing?: LoadBalancer,
): Promise<string | undefined> {
  const { os } = inquiry;
  const ref = balancerFlavorOf(endpoint);
  if (!ref || endpoint.type !== "loadBalancer" || !os.has("load-balancer")) return undefined;
  if (typeof ref === "object" && ref.id) return ref.id;
  if (standing?.flavor_id) return standing.flavor_id;
  const catalogue = {
    subject: "flavor",
    list: async () => (await os.octavia.flavors()).filter(({ enabled }) => enabled),
  } as const;
  return (await resolveRef(inquiry, catalogue, ref, ["spec", "endpoint", "loadBalancer", "flavor"]))?.id;
}
