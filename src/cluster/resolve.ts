// Puts preflight's questions to the cloud, for the change at hand.

import { hasErrors } from "../base/problems.ts";
import { bastionName } from "../blueprint/names.ts";
import type { Resolved, ShapedPool } from "../blueprint/resolved.ts";
import { groupUses } from "../blueprint/server-groups.ts";
import { bastionSettings, type Shape, shapeOf } from "../blueprint/shape.ts";
import type { ResourceStep } from "../engine/diff.ts";
import { resolveAutoscaling } from "../preflight/autoscaling.ts";
import { checkCapabilities } from "../preflight/capabilities.ts";
import { type Demand, demandOf, highestDemand, type PoolChange, peakGrowth } from "../preflight/demand.ts";
import { resolveEndpoint } from "../preflight/endpoint.ts";
import { checkExposure } from "../preflight/exposure.ts";
import { checkImage } from "../preflight/images.ts";
import { checkAddressHandover, checkImmutable, checkSameGround } from "../preflight/immutable.ts";
import { resolveNetwork } from "../preflight/network.ts";
import { checkRouterForOVN } from "../preflight/ovn-router.ts";
import { checkServerGroups, resolveBastion, resolvePool } from "../preflight/pools.ts";
import { checkAddresses, checkGroupSizes, checkQuota, type QuotaUse } from "../preflight/quota.ts";
import type { Inquiry } from "../preflight/refs.ts";
import { checkUserData } from "../preflight/user-data.ts";
import { META } from "../resources/marker.ts";
import type { Scope } from "../resources/scope.ts";
import type { Intents } from "../rollout/intents.ts";
import { hasAutoscaling } from "../spec/pools.ts";
import { withFormerEntries } from "./added.ts";
import type { Milestone } from "./decide.ts";
import { hasherOf } from "./drift.ts";
import type { ObservedMachine } from "./machines.ts";
import { isInitialised, type Observed } from "./observe.ts";
import { needsNodePorts } from "./traffic.ts";

interface Request {
  pools: ShapedPool[];
  intents: Intents;
  thorough: boolean;
  /** The run ends before Kubernetes is asked. */
  stopsEarly: boolean;
}

export async function resolveCluster(
  inquiry: Inquiry,
  observed: Observed,
  { pools: shaped, intents, thorough, stopsEarly }: Request,
): Promise<Resolved> {
  const { source, record, cloud, api } = observed;
  const hasMachines = api.state !== "absent";
  const { spec } = source.cluster;
  const { id, name, keys } = record;
  const pinned = hasMachines ? record.pinned : undefined;
  inquiry.problems.push(
    ...checkImmutable(spec, record, {
      hasMachines,
      hasNetwork: cloud.ports.length + cloud.subnets.length > 0,
    }),
  );

  const network = resolveNetwork(inquiry, spec, pinned);
  const [controlPlane] = shaped;
  const held = [cloud.endpointPort, cloud.floatingIP].flatMap((each) => each?.id ?? []);
  const standingBastion = shapeOfGoodBastion(observed);
  const [endpoint, pools, bastion] = await Promise.all([
    network.then((resolved) =>
      resolveEndpoint(inquiry, { id, spec, network: resolved, pinned, balancer: cloud.balancer, held }),
    ),
    Promise.all(
      shaped.map(async (pool) =>
        withFormerEntries(inquiry, observed, await resolveOnePool(inquiry, observed, pool, intents, thorough)),
      ),
    ),
    spec.bastion && !spec.bastion.host && controlPlane && !standingBastion
      ? resolveBastion(inquiry, spec.bastion, controlPlane)
      : undefined,
    checkServerGroups(inquiry, groupUses(record, shaped), cloud.groups),
  ]);
  if (hasMachines) inquiry.problems.push(...checkSameGround(await network, endpoint, cloud));
  else inquiry.problems.push(...checkAddressHandover(endpoint, cloud));
  inquiry.problems.push(...checkExposure({ spec, network: await network, endpoint }));
  if (!isInitialised(observed)) {
    const [ownSubnet] = cloud.subnets;
    await checkRouterForOVN(inquiry, { spec, network: await network, endpoint, ownSubnet, hasMachines, stopsEarly });
  }
  await checkCapabilities(inquiry, {
    spec,
    applied: hasMachines ? record.cluster.spec : undefined,
    provider: endpoint.provider,
  });
  const tags = { wanted: spec.tags, former: record.cluster.spec.tags };
  // Only a run that can see the workers become Ready plans to close them.
  const keepNodePorts = isInitialised(observed) && api.state !== "up" && needsNodePorts(observed);
  const verifiesKubelets = canVerifyKubelets(observed);
  return {
    id,
    name,
    spec,
    keys,
    tags,
    verifiesKubelets,
    nodeHost: record.pinned.nodeHost,
    adopted: record.adopted,
    network: await network,
    endpoint,
    pools,
    bastion,
    bastionShape: standingBastion ?? shapeOf(hasherOf(observed), bastionSettings(spec)),
    keepNodePorts,
    leaveBalancer: observed.cache.context.unlisted?.has("loadBalancer"),
  };
}

/** An API server that refused an older kubelet would cut Davit off from the etcd behind it, in the middle of a rollout. */
export function canVerifyKubelets({ source, machines }: Observed): boolean {
  const isUnsigned = ({ machine }: ObservedMachine): boolean => machine.outdated.includes("signedKubeletCertificates");
  return source.cluster.spec.kubernetes.signedKubeletCertificates && !machines.some(isUnsigned);
}

async function resolveOnePool(
  inquiry: Inquiry,
  { machines, source }: Observed,
  pool: ShapedPool,
  intents: Intents,
  thorough: boolean,
): Promise<Resolved["pools"][number]> {
  const own = machines.filter(({ machine, standing }) => machine.pool === pool.name && standing);
  const onSameRef = own.findLast(({ machine }) => !machine.outdated.includes("image"));
  const pinnedImageID = onSameRef?.standing?.server.metadata[META.image];
  const needed = own.length === 0 || intents.adding.some((each) => each.pool === pool.name);
  if (pool.autoscaling)
    return resolveAutoscaling(inquiry, await resolvePool(inquiry, pool, { launching: true, pinnedImageID }));
  const isTended = pool.role === "workers" && hasAutoscaling(source.cluster.spec);
  if (needed || !(thorough || isTended)) return resolvePool(inquiry, pool, { launching: needed, pinnedImageID });

  // No machine is to be made, so what would stop one is only a warning.
  const aside: Inquiry = { ...inquiry, problems: [] };
  const launchable = await resolvePool(aside, pool, { launching: true, pinnedImageID });
  inquiry.problems.unshift(
    ...aside.problems.map((each) => (each.severity === "error" ? { ...each, severity: "warning" as const } : each)),
  );
  // The autoscaler's provider replaces the dead workers of every pool.
  if (isTended && !hasErrors(aside.problems)) return launchable;
  return resolvePool(inquiry, pool, { launching: false });
}

/** Not set if a bastion would have to be made. */
function shapeOfGoodBastion({ expected, record, cloud }: Observed): Shape | undefined {
  const live = cloud.servers.find(({ name }) => name === bastionName(record.name));
  if (!live || live.status === "ERROR" || expected.driftOf?.(live).settings.some(({ changed }) => changed))
    return undefined;
  return Object.fromEntries(Object.entries(live.metadata).filter(([key]) => key.startsWith(META.shape)));
}

type Load = Milestone & { steps: ResourceStep<Scope>[] };

/** Whether the cloud can take the change at each of its stages, surge included. */
export async function checkCapacity(
  inquiry: Inquiry,
  observed: Observed,
  resolved: Resolved,
  loads: Load[],
): Promise<QuotaUse[]> {
  const { cloud } = observed;
  const stages = loads.map((load) => measure(observed, resolved, load));
  const demand = highestDemand(stages.map((each) => each.demand));
  const changes = stages
    .flatMap((each) => each.pools)
    .sort((a, b) => peakGrowth(b) - peakGrowth(a) || b.adding - a.adding);
  const pools = resolved.pools.flatMap((pool) => changes.find((each) => each.pool === pool) ?? []);
  for (const { pool, adding } of pools)
    if (adding > 0 || pool.autoscaling) inquiry.problems.push(...checkImage(pool), ...checkUserData(resolved, pool));

  const [quota] = await Promise.all([
    checkQuota(inquiry, demand),
    checkGroupSizes(inquiry, resolved, pools, cloud.groups),
    checkAddresses(inquiry, resolved, demand.get("Subnet addresses")?.peak ?? 0, cloud.ports.length),
  ]);
  return quota;
}

function measure(
  { anchor, cloud, machines: existing }: Observed,
  resolved: Resolved,
  { intents, steps, mostInControlPlane }: Load,
): { pools: PoolChange[]; demand: Demand } {
  const leavingNames = new Set(intents.leaving.map(({ name }) => name));
  const pools = resolved.pools.map((pool): PoolChange => {
    const own = existing.filter(({ machine, standing }) => machine.pool === pool.name && standing);
    const adding = intents.adding.filter((each) => each.pool === pool.name).length;
    const leaving = own
      .filter(({ machine }) => leavingNames.has(machine.name))
      .map(({ standing }) => ({
        ...standing?.server.size,
        gigabytes: (standing?.volumes ?? []).reduce((sum, { size }) => sum + size, 0),
      }));
    return {
      pool,
      adding,
      leaving,
      now: own.length,
      most: pool.role === "controlPlane" ? mostInControlPlane : undefined,
    };
  });
  const adding = new Set(intents.adding.map(({ name }) => name));
  const machines = new Set([...leavingNames, ...adding]);
  const demand = demandOf({ resolved, steps, pools, machines, needsAnchor: !anchor, parts: cloud, adding });
  return { pools, demand };
}
