// What a file may leave to the cloud, and Cluster API must be told by name: the balancer's flavor and provider.

import type { Octavia } from "../../../openstack/octavia.ts";
import { usualProvider } from "../../../preflight/endpoint.ts";
import type { Cluster, Spec } from "../../../spec/cluster.ts";
import { balancerFlavorOf } from "../../../spec/network.ts";
import { isUUID } from "../names.ts";
import { needsProvider } from "./exposure.ts";

function flavorID({ endpoint }: Spec): string | undefined {
  const ref = endpoint.type === "loadBalancer" ? balancerFlavorOf(endpoint) : undefined;
  return typeof ref === "string" ? (isUUID(ref) ? ref : undefined) : ref?.id;
}

/** A flavor belongs to one provider, which only an administrator can look up. */
const lacksProvider = (spec: Spec): boolean => needsProvider(spec) && !balancerFlavorOf(spec.endpoint);

export const needsNames = (spec: Spec): boolean => lacksProvider(spec) || flavorID(spec) !== undefined;

/** With the name of a flavor that is given by id, and the provider that `apply` would choose. */
export async function withNames(cluster: Cluster, octavia: Octavia): Promise<Cluster> {
  const named = structuredClone(cluster);
  const { loadBalancer } = named.spec.endpoint;
  if (lacksProvider(cluster.spec)) loadBalancer.provider = usualProvider(await octavia.providers()) || undefined;
  const id = flavorID(cluster.spec);
  const found = id && (await octavia.flavors()).find((each) => each.id === id && each.enabled);
  if (found) Object.assign(loadBalancer, { flavor: { name: found.name }, flavorID: undefined });
  return named;
}
