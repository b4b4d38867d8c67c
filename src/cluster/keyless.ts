// Stands in for what a plan with no store cannot know: the record, and the health of the machines.

import type { Node } from "../kubernetes/nodes.ts";
import { resolveEndpoint } from "../preflight/endpoint.ts";
import { resolveNetwork } from "../preflight/network.ts";
import { inquiry } from "../preflight/refs.ts";
import type { Anchor } from "../resources/anchor.ts";
import type { ClusterSource } from "../spec/source.ts";
import { listResources } from "./cloud-resources.ts";
import type { Context } from "./context.ts";
import { cacheOf, createRecord } from "./identity.ts";
import type { ObservedMachine } from "./machines.ts";
import type { Observed } from "./observe.ts";

/** A record as the cloud suggests it. Its keys are thrown away, and its file is taken to be the one at hand. */
export async function guessRecord(
  context: Context,
  source: ClusterSource,
  anchor: Anchor,
): Promise<Pick<Observed, "record" | "cache">> {
  const { id, generation, protect } = anchor;
  const { spec } = source.cluster;
  const cache = cacheOf(context, id, []);
  cache.context.hasBalancer = spec.endpoint.type === "loadBalancer";
  // What a new cluster would choose fills in for what the cloud does not show. Its objections do not apply.
  const quiet = inquiry(context.os);
  const [fresh, cloud, network] = await Promise.all([
    createRecord(context, source),
    listResources(cache),
    resolveNetwork(quiet, spec),
  ]);
  const { floating, provider } = await resolveEndpoint(quiet, { id, spec, network });
  const address = cloud.floatingIP ?? cloud.bastionIP;
  const asksForAddress = spec.endpoint.floatingIP !== "auto" || spec.endpoint.existingPort !== undefined;
  const pinned = {
    ...fresh.pinned,
    externalNetworkID:
      cloud.router?.external_gateway_info?.network_id ?? address?.floating_network_id ?? network.external?.id,
    loadBalancerProvider: cloud.balancer?.provider ?? provider,
    hasFloatingIP: cloud.floatingIP !== undefined || (asksForAddress && floating.type !== "none"),
    floatingIP: "address" in floating ? floating.address.name : undefined,
  };
  const cluster = { ...source.cluster, spec: { ...spec, protect } };
  return { cache, record: { ...fresh, id, generation, pinned, cluster } };
}

/** Takes every server that has booted to have joined, and every one that runs to be healthy. */
export function assumeHealthy(observed: Observed, nodes: Node[] = []): Observed {
  const machines = observed.machines.map((seen): ObservedMachine => {
    const { name, role, server } = seen.machine;
    if (!seen.machine.booted || server === "building" || server === "deleting") return seen;
    const node = { ready: server === "running" || server === "busy", since: 0, leaving: false };
    const member = role === "controlPlane" ? { healthy: node.ready, learner: false } : undefined;
    return { ...seen, node: nodes.find((each) => each.name === name), machine: { ...seen.machine, node, member } };
  });
  return {
    ...observed,
    machines,
    fleet: { ...observed.fleet, online: true, machines: machines.map(({ machine }) => machine) },
  };
}
