import { type CloudResources, listResources } from "../../cluster/cloud-resources.ts";
import type { ClusterConnection } from "../../cluster/connection.ts";
import { type ClusterReport, type Lens, type ObservedMachine, sightingsOf } from "../../cluster/machines.ts";
import { readyControlPlanes } from "../../kubernetes/control-plane.ts";
import { listNodes } from "../../kubernetes/nodes.ts";
import type { Cloud } from "../../resources/scope.ts";
import { server } from "../../resources/server.ts";
import type { Fleet } from "../../rollout/fleet.ts";
import type { Spec } from "../../spec/cluster.ts";

/** The machines at one moment. */
export interface Observation {
  cloud: CloudResources;
  sightings: ObservedMachine[];
  fleet: Fleet;
}

export function lensOf(clusterName: string, spec: Spec, pools: Lens["pools"]): Lens {
  return { clusterName, pools, needsReady: spec.addons.cni !== "none" || spec.addons.manifests.length > 0 };
}

/** Takes the cloud from its latest listings, and asks Kubernetes and etcd if there is a link. */
export async function observe(
  cache: Cloud,
  lens: Lens,
  link?: ClusterConnection,
  notReadyCutoff = -Infinity,
): Promise<Observation> {
  const report = link && (await askCluster(link));
  if (report) await confirmLosses(cache, report, lens);
  const cloud = await listResources(cache);
  const sightings = sightingsOf(cloud, report, lens);
  const ours = new Set(sightings.map(({ member }) => member));
  const foreignMembers = report?.members.filter((member) => !ours.has(member)) ?? [];
  const machines = sightings.map(({ machine }) => machine);
  return { cloud, sightings, fleet: { machines, foreignMembers, online: report !== undefined, notReadyCutoff } };
}

async function askCluster({ kubernetes, etcd }: ClusterConnection): Promise<ClusterReport> {
  const [nodes, ready] = await Promise.all([listNodes(kubernetes), readyControlPlanes(kubernetes)]);
  const controlPlane = nodes.filter(
    ({ name, labels }) => ready.has(name) || "node-role.kubernetes.io/control-plane" in labels,
  );
  return { nodes, readyControlPlanes: ready, members: await etcd.members(controlPlane.map(({ name }) => name)) };
}

/** A Node whose server is in no listing has lost it only if Nova says so of that very server. */
async function confirmLosses(cache: Cloud, report: ClusterReport, lens: Lens): Promise<void> {
  const { servers } = cache.context;
  const unexplained = sightingsOf(await listResources(cache), report, lens)
    .flatMap(({ standing, node }) => (standing ? [] : (node?.providerID?.split("/").at(-1) ?? [])))
    .filter((id) => !servers.has(id));
  for (const id of unexplained) servers.set(id, "seen");
  if (unexplained.length > 0) await cache.poll(server);
}
