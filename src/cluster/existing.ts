// Observes a cluster as it was last applied, for the calls that need no file.

import type { ResolvedNetwork } from "../blueprint/resolved.ts";
import { askIfShared } from "../preflight/network.ts";
import type { Anchor } from "../resources/anchor.ts";
import { balancerPort } from "../resources/balancer-port.ts";
import { loadBalancer } from "../resources/load-balancer.ts";
import { roleOf } from "../resources/marker.ts";
import { volume } from "../resources/volume.ts";
import { poolsOf } from "../spec/pools.ts";
import type { ClusterSource } from "../spec/source.ts";
import type { ClusterRecord } from "../store/record.ts";
import { type CloudResources, listResources } from "./cloud-resources.ts";
import type { Context } from "./context.ts";
import { cacheOf, explainNotFound, type Identity, identify, keysMissing, lastSource } from "./identity.ts";
import { observeMachines } from "./machine-state.ts";
import { type Asking, type Observed, observe } from "./observe.ts";
import { surveyDespiteOutages } from "./outages.ts";

/** Without its record, only the cloud can be asked. */
export type Existing = Omit<Observed, "record" | "source"> & Partial<Pick<Observed, "record" | "source">>;

export async function observeExisting(context: Context, identity: Identity, asking: Asking = "no"): Promise<Existing> {
  const { name } = context;
  const { anchor, record } = identity;
  if (record) return observeApplied(context, { anchor, record }, asking);
  const cache = cacheOf(context, anchor?.id ?? "", []);
  const expected = { name, pools: [] };
  return { anchor, cache, expected, api: { state: "notAsked" }, ...(await observeMachines(cache, expected)) };
}

export async function observeApplied(
  context: Context,
  { anchor, record }: { anchor?: Anchor; record: ClusterRecord },
  asking: Asking = "no",
): Promise<Observed> {
  const { spec } = record.cluster;
  const expected = { name: context.name, spec, pools: poolsOf(spec), adopted: record.adopted };
  const cache = cacheOf(context, record.id, [spec]);
  // All listings start together. Any other failure comes again from the cache.
  await Promise.allSettled([surveyDespiteOutages(cache, [loadBalancer, balancerPort, volume]), listResources(cache)]);
  return observe(context, { source: appliedSource(context, record), expected, anchor, record, cache }, asking);
}

/** The file as it was last applied, with the relative paths of the file at hand if there is one. */
export function appliedSource({ source }: Context, record: ClusterRecord): ClusterSource {
  return { ...lastSource(record), ...(source && { directory: source.directory }) };
}

/** The cluster must exist. A record that cannot be read counts as none. */
export async function identifyExisting(context: Context): Promise<Identity & { anchor: Anchor }> {
  const { anchor, ...rest } = await identify(context, { forgiving: true });
  if (!anchor) throw await explainNotFound(context);
  return { ...rest, anchor };
}

/** The cluster must exist, and the store must hold its keys. */
export async function identifyWithKeys(
  context: Context,
): Promise<Identity & { anchor: Anchor; record: ClusterRecord }> {
  const { anchor, record, claims } = await identify(context);
  if (!anchor) throw await explainNotFound(context);
  if (!record) throw keysMissing(context);
  return { anchor, record, claims };
}

/** The network that the cluster is on, found from what it holds rather than from the file. */
export async function readNetwork(
  { os }: Context,
  cloud: CloudResources,
  record?: ClusterRecord,
): Promise<ResolvedNetwork> {
  const externalID = record?.pinned.externalNetworkID ?? cloud.router?.external_gateway_info?.network_id;
  const external = externalID ? await os.neutron.networks.get(externalID) : undefined;
  const port = cloud.ports.find((each) => roleOf(each) === "machine") ?? cloud.endpointPort;
  if (cloud.network || !port) return { external, cidrs: cloud.subnets.map(({ cidr }) => cidr) };
  const [network, found] = await Promise.all([
    os.neutron.networks.get(port.network_id),
    os.neutron.subnets.list({ id: port.fixed_ips.map((ip) => ip.subnet_id) }),
  ]);
  const subnets = found.toSorted((a, b) => a.ip_version - b.ip_version);
  const shared = network && (await askIfShared(os, network));
  return { external, shared, existing: network && { network, subnets }, cidrs: subnets.map(({ cidr }) => cidr) };
}
