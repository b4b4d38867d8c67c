// The machine that starts a cluster need not wait until the cloud has built all the others.

import { listResources } from "../cluster/cloud-resources.ts";
import { endpointOf } from "../cluster/connection.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Planner } from "../cluster/task.ts";
import { all } from "../engine/delete.ts";
import { stateOf } from "../engine/kind.ts";
import { loadBalancer } from "../resources/load-balancer.ts";
import { server } from "../resources/server.ts";
import { type Deliver, prepareDelivery } from "./deliver-parcel.ts";
import { firstBoot } from "./rollout.ts";

/** `awaitAPI` delivers the parcel if this has not. */
export const firstBootWithParcel: Planner = async (desired, observed, read) => {
  const tasks = await firstBoot(desired, observed, read);
  const { bastion } = desired.resolved.spec;
  // Nothing may go through Davit's own bastion until its host key is pinned, which comes after the first boot.
  if (bastion && !bastion.host) return tasks;
  return tasks.map((task) => ({
    ...task,
    async run(cluster) {
      const boot = task.run(cluster);
      await all<unknown>([boot, deliverDuring(cluster, Promise.allSettled([boot]))]);
    },
  }));
};

/** Tries after each listing of servers that the boot makes anyway. */
async function deliverDuring(cluster: LockedCluster, boot: Promise<unknown>): Promise<void> {
  const { cache } = cluster.observed;
  let deliver: Deliver | undefined;
  while (await Promise.race([boot.then(() => false), cache.nextListing(server).then(() => true)])) {
    deliver ??= await prepareIfReachable(cluster);
    if (await deliver?.()) return;
  }
}

async function prepareIfReachable(cluster: LockedCluster): Promise<Deliver | undefined> {
  const cloud = await listResources(cluster.observed.cache);
  const { type, url } = endpointOf(cloud, cluster.desired.record);
  const balancing = type !== "loadBalancer" || (cloud.balancer && stateOf(loadBalancer, cloud.balancer) === "ready");
  if (!url || !balancing) return undefined;
  const { machines } = (await cluster.refresh()).fleet;
  const founder = machines.find(({ init }) => init);
  if (founder?.server !== "running" || !machines.some((each) => each.server === "building")) return undefined;
  await cluster.pinAddresses();
  return prepareDelivery(cluster, await cluster.connect(), founder.name);
}
