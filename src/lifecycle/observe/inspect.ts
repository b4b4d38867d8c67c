// Opens a cluster that exists, for the calls that change nothing.

import type { ClusterView } from "../../addons/context.ts";
import type { ResolvedNetwork } from "../../blueprint/resolved.ts";
import { type CloudResources, listResources } from "../../cluster/cloud-resources.ts";
import type { Whereabouts } from "../../cluster/connection.ts";
import { type Context, type Target, withContext } from "../../cluster/context.ts";
import { cacheOf, type Identity, identify, keysMissing, lastSource, notFound } from "../../cluster/identity.ts";
import type { Lens } from "../../cluster/machines.ts";
import type { Options } from "../../cluster/options.ts";
import type { Environment } from "../../openstack/config.ts";
import type { Anchor } from "../../resources/anchor.ts";
import { roleOf } from "../../resources/marker.ts";
import type { Cloud } from "../../resources/scope.ts";
import { poolsOf } from "../../spec/pools.ts";
import type { ClusterSource } from "../../spec/source.ts";
import type { ClusterRecord } from "../../store/record.ts";
import { lensOf } from "./observe.ts";
import { withAddresses } from "./situation.ts";
import { clusterView } from "./view.ts";

export interface Opened extends Pick<Identity, "unreadable"> {
  anchor: Anchor;
  cache: Cloud;
  cloud: CloudResources;
  lens: Lens;
  /** Not set when the store is lost. */
  where?: Whereabouts;
}

export async function openCluster(context: Context, { forgiving = false } = {}): Promise<Opened> {
  const { anchor, record, unreadable } = await identify(context, { forgiving });
  if (!anchor) throw await notFound(context);
  const cache = cacheOf(context, anchor.id, record ? [record.cluster.spec] : []);
  const cloud = await listResources(cache);
  const where = record && { record: withAddresses(record, cloud), cloud, source: sourceOf(context, record) };
  return { anchor, cache, cloud, where, unreadable, lens: lensFor(context.name, record) };
}

export function lensFor(clusterName: string, record?: ClusterRecord): Lens {
  const spec = record?.cluster.spec;
  return spec ? lensOf(clusterName, spec, poolsOf(spec)) : { clusterName, pools: [], needsReady: true };
}

/** What was applied, with the relative paths of the file at hand if there is one. */
function sourceOf({ source }: Context, record: ClusterRecord): ClusterSource {
  return { ...lastSource(record), ...(source && { directory: source.directory }) };
}

export async function openWithKeys(context: Context): Promise<Opened & { where: Whereabouts }> {
  const { where, ...opened } = await openCluster(context);
  if (!where) throw keysMissing(context);
  return { ...opened, where };
}

/** The network that the cluster is on, found from what it holds rather than from the file. */
export async function networkOf(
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
  return { external, existing: network && { network, subnets }, cidrs: subnets.map(({ cidr }) => cidr) };
}

type Inspected = ClusterView & { source: ClusterSource; options: Options; env: Environment };

/** Runs `work` on a cluster as the file at hand describes it, or else as it was last applied. */
export function inspect<Value>(
  target: Target,
  options: Options,
  work: (cluster: Inspected) => Promise<Value>,
): Promise<Value> {
  return withContext(target, options, async (context) => {
    const { where, cloud } = await openWithKeys(context);
    const source = context.source ?? where.source;
    const record = { ...where.record, cluster: source.cluster };
    return work({
      ...clusterView(context, record, await networkOf(context, cloud, record), cloud),
      source,
      options,
      env: context.env,
    });
  });
}
