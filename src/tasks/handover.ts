// Services pass between the control plane and the workers, when the first worker comes and when the last one goes.

import { SECOND } from "../base/clock.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { MachineState } from "../cluster/machine-state.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Planner } from "../cluster/task.ts";
import { controlPlaneServes, needsNodePorts } from "../cluster/traffic.ts";
import { belongsToNode, cordon } from "../kubernetes/drain.ts";
import type { Pod } from "../kubernetes/pods.ts";
import { listServices, reachesLocally } from "../kubernetes/services.ts";
import { hasWorkers } from "../spec/pools.ts";
import { drainNode, planEvictions, readPodsOn } from "./drain.ts";
import { approveAndRefresh } from "./kubelet-certificates.ts";
import { syncNodes } from "./sync-nodes.ts";

/** For the cloud controller to change the members of the Services' balancers. */
const CATCH_UP = 60 * SECOND;

/** A Service with the traffic policy Local cannot reach pods on a node that its balancer has dropped. */
export const moveLocalEndpoints: Planner = async ({ resolved }, observed, read) => {
  const { api } = observed;
  if (api.state !== "up" || !hasWorkers(resolved.spec) || !controlPlaneServes(observed)) return [];
  const services = await listServices(api.connection.kubernetes);
  const mustMove = (pod: Pod): boolean => !belongsToNode(pod) && services.some((each) => reachesLocally(each, pod));
  const onEach = await Promise.all(
    controlPlaneOf(observed).map(async (seen) => ({
      seen,
      pods: (await readPodsOn(read, seen.machine.name)).filter(mustMove),
      why: "Services move to the workers, which evicts",
    })),
  );
  const evictions = onEach.filter(({ pods }) => pods.length > 0);

  async function run(cluster: LockedCluster): Promise<void> {
    await awaitBalancers(cluster);
    const nodes = controlPlaneOf(cluster.state);
    // All are cordoned first, or the pods would move from one to the next. The new labels lift that.
    for (const { machine } of nodes) await cordon(cluster.kubernetes, machine.name);
    for (const seen of nodes) await drainNode(cluster, seen, mustMove);
  }
  return evictions.length > 0 ? [{ ...planEvictions(read, evictions), run }] : [];
};

function controlPlaneOf({ machines }: MachineState): ObservedMachine[] {
  return machines.filter(({ machine }) => machine.role === "controlPlane");
}

/** It follows the label that turns the balancers to the workers. Its rows are among the cloud's. */
export const closeNodePorts: Planner = ({ resolved }, observed) => {
  if (!observed.fleet.online || !hasWorkers(resolved.spec) || !needsNodePorts(observed)) return [];
  async function run(cluster: LockedCluster): Promise<void> {
    await awaitBalancers(cluster);
    await approveAndRefresh(cluster);
    await cluster.converge();
  }
  return [{ changes: [], run }];
};

/** Before workers are drained, the nodes that are to take their pods and traffic must be open to them. */
export async function prepareTakeover(cluster: LockedCluster): Promise<void> {
  await syncNodes(cluster);
  if (hasWorkers(cluster.desired.resolved.spec) || controlPlaneServes(cluster.state)) return;
  await awaitBalancers(cluster);
}

async function awaitBalancers({ context, kubernetes, lease }: LockedCluster): Promise<void> {
  const services = await listServices(kubernetes);
  if (!services.some(({ spec }) => spec?.type === "LoadBalancer")) return;
  await lease.keep();
  await context.timeline.span({ title: "await the load balancers of Services" }, () =>
    context.clock.sleep(CATCH_UP, context.signal),
  );
}
