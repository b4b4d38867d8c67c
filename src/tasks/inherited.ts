// An adopted cluster's controllers mark what they make with a name that other clusters may have too. Only its claims
// and its ports tell what is the cluster's, and a destroy ends both, so it first gives those things the cluster's mark.

import { DavitError, type Problem, warning } from "../base/problems.ts";
import { plainChange } from "../cluster/changes.ts";
import { listResources } from "../cluster/cloud-resources.ts";
import { connectCluster } from "../cluster/connection.ts";
import type { Context } from "../cluster/context.ts";
import { appliedSource } from "../cluster/existing.ts";
import type { Identity } from "../cluster/identity.ts";
import type { Locked, Task } from "../cluster/task.ts";
import { all } from "../engine/delete.ts";
import type { Metadata } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import type { Volume } from "../openstack/cinder.ts";
import { CSI_CLUSTER, persistentVolume, serviceSecurityGroup } from "../resources/cluster-made.ts";
import type { Cloud, CloudKind } from "../resources/scope.ts";
import type { ClusterRecord } from "../store/record.ts";
import { writeRecord } from "../store/records.ts";

const PROVISIONERS = ["cinder.csi.openstack.org", "kubernetes.io/cinder"];

interface CinderVolume {
  metadata: Metadata;
  spec?: { csi?: { volumeHandle?: string }; cinder?: { volumeID?: string } };
}

/** Notes the volumes of an adopted cluster's claims in the cache's scope. */
export async function findClaims(context: Context, { anchor, record }: Identity, cache: Cloud): Promise<Problem[]> {
  if (!record?.adopted) return [];
  if (anchor?.destroying) cache.context.claims = record.unmarkedVolumes;
  const doubts = anchor?.destroying ? [] : await askForClaims(context, record, cache);
  if (cache.context.claims && !cache.context.unlisted?.has(persistentVolume.name)) await cache.poll(persistentVolume);
  return doubts;
}

/** It asks Kubernetes once and briefly. */
async function askForClaims(context: Context, record: ClusterRecord, cache: Cloud): Promise<Problem[]> {
  try {
    const cloud = await listResources(cache);
    const connection = await connectCluster(context, { source: appliedSource(context, record), record, cloud });
    const probe = await connection?.kubernetes.probe();
    if (!connection || !probe?.up) return [claimsUnknown(probe && !probe.up ? probe.reason : "it has no address")];
    cache.context.claims = await listProvisioned(connection.kubernetes);
  } catch (thrown) {
    if (thrown instanceof DavitError) return [claimsUnknown(thrown.message)];
    throw thrown;
  }
  return [];
}

function claimsUnknown(reason: string): Problem {
  const message = `The volumes that the cluster's own CSI driver made are kept, since Kubernetes does not say which they are: ${reason.replace(/\.$/, "")}.`;
  const hint = "Destroy from where the API can be reached, or delete those volumes by hand later.";
  return warning("volumes-kept", message, { hint });
}

/** A PersistentVolume that someone wrote by hand stands for a volume of that person's. */
async function listProvisioned(k: Kubernetes): Promise<string[]> {
  return (await k.list<CinderVolume>("/api/v1/persistentvolumes"))
    .filter(({ metadata }) => PROVISIONERS.includes(metadata.annotations?.["pv.kubernetes.io/provisioned-by"] ?? ""))
    .flatMap(({ spec }) => spec?.csi?.volumeHandle ?? spec?.cinder?.volumeID ?? []);
}

export async function markInherited(
  { cache, kinds, record }: Identity & { cache: Cloud; kinds: CloudKind[] },
  { store }: Context,
): Promise<Task<Locked>[]> {
  const { os, cloudName, claims = [], unlisted } = cache.context;
  const ending = ` in cluster ${cloudName}`;
  const groups = (await cache.current(serviceSecurityGroup)).filter(({ description }) => !description.endsWith(ending));
  const isUnmarked = ({ id, metadata }: Volume): boolean => claims.includes(id) && metadata[CSI_CLUSTER] !== cloudName;
  // All else that is marked has a row for its deletion.
  const kept = kinds.includes(persistentVolume) ? [] : await cache.current(persistentVolume);
  const summary = "is kept, and marked so that --delete-volumes finds it later";
  const changes = kept
    .filter(isUnmarked)
    .map(({ id, name }) => plainChange("update", persistentVolume.name, name || id, "addons", { summary }));
  async function run(): Promise<void> {
    const unmarkedVolumes = claims.length > 0 && unlisted?.has(persistentVolume.name) ? claims : undefined;
    const volumes = claims.length > 0 && !unmarkedVolumes ? await os.cinder.volumes.list() : [];
    await all<unknown>([
      ...volumes.filter(isUnmarked).map(({ id }) => os.cinder.volumes.setMetadata(id, { [CSI_CLUSTER]: cloudName })),
      ...groups.map(({ id, description }) =>
        os.neutron.securityGroups.update(id, { description: description.replace(/ in cluster \S+$/, ending) }),
      ),
    ]);
    // Kubernetes will be gone by the time that Cinder is back.
    if (record && (unmarkedVolumes || record.unmarkedVolumes)) await writeRecord(store, { ...record, unmarkedVolumes });
    cache.context.claims = undefined;
  }
  return [{ changes, run }];
}
