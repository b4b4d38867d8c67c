import { listReadyControlPlanes } from "../kubernetes/control-plane.ts";
import type { NodeWatch } from "../kubernetes/node-watch.ts";
import { listNodes } from "../kubernetes/nodes.ts";
import type { Cloud } from "../resources/scope.ts";
import { server } from "../resources/server.ts";
import type { Fleet } from "../rollout/fleet.ts";
import { type CloudResources, listResources } from "./cloud-resources.ts";
import type { ClusterConnection } from "./connection.ts";
import { type ClusterReport, type Expected, joinMachines, type ObservedMachine } from "./machines.ts";

/** The machines at one moment. */
export interface MachineState {
  cloud: CloudResources;
  machines: ObservedMachine[];
  fleet: Fleet;
}

/** Takes the cloud from its latest listings, and asks Kubernetes and etcd if there is a connection. */
export async function observeMachines(
  cache: Cloud,
  expected: Expected,
  connection?: ClusterConnection,
  notReadyCutoff = -Infinity,
  watch?: NodeWatch,
): Promise<MachineState> {
  const report = connection && (await askCluster(connection, watch));
  let cloud = await listResources(cache);
  let machines = joinMachines(cloud, report, expected);
  if (await confirmLosses(cache, machines)) {
    cloud = await listResources(cache);
    machines = joinMachines(cloud, report, expected);
  }
  const ours = new Set(machines.map(({ member }) => member));
  const fleet = {
    machines: machines.map(({ machine }) => machine),
    foreignMembers: report?.members.filter((member) => !ours.has(member)) ?? [],
    online: report !== undefined,
    notReadyCutoff,
  };
  return { cloud, machines, fleet };
}

async function askCluster({ kubernetes, etcd }: ClusterConnection, watch?: NodeWatch): Promise<ClusterReport> {
  const [nodes, ready] = await Promise.all([
    watch?.read() ?? listNodes(kubernetes),
    listReadyControlPlanes(kubernetes),
  ]);
  const controlPlane = nodes.filter(
    ({ name, labels }) => ready.has(name) || "node-role.kubernetes.io/control-plane" in labels,
  );
  return { nodes, readyControlPlanes: ready, members: await etcd.members(controlPlane.map(({ name }) => name)) };
}

/** A Node whose server is in no listing has lost it only if Nova says so of that very server. True if it was asked. */
async function confirmLosses(cache: Cloud, machines: ObservedMachine[]): Promise<boolean> {
  const { servers } = cache.context;
  const unexplained = machines
    .flatMap(({ standing, node }) => (standing ? [] : (node?.providerID?.split("/").at(-1) ?? [])))
    .filter((id) => !servers.has(id));
  for (const id of unexplained) servers.set(id, "seen");
  if (unexplained.length > 0) await cache.poll(server);
  return unexplained.length > 0;
}
