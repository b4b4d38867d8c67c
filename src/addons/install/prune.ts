// Decides what becomes of the objects that the file no longer lists. What holds data is released: it stays as it is,
// and Davit forgets it.
import type { KubeObject } from "../../kubernetes/api.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { inStages } from "../catalog/manifests.ts";
import type { Reference } from "./inventory.ts";
import { apiGroupOf, isCustom, keyOf, type Live, readObject } from "./references.ts";

const PRUNE = "davit.dev/prune";
const HOLD_DATA = [
  "Namespace",
  "CustomResourceDefinition",
  "PersistentVolumeClaim",
  "PersistentVolume",
  "VolumeSnapshot",
  "VolumeSnapshotContent",
];

export interface Pruned {
  reference: Reference;
  /** Why it is released. Not set: it is deleted. */
  released?: string;
}

export function asksToStay({ metadata: { annotations, labels } }: KubeObject): boolean {
  const flux = "kustomize.toolkit.fluxcd.io/prune";
  return (
    annotations?.[PRUNE] === "false" ||
    annotations?.["helm.sh/resource-policy"] === "keep" ||
    [annotations?.[flux], labels?.[flux]].includes("disabled")
  );
}

/** The candidates that are still there and not wanted, in the order of deleting: users first. It only reads. */
export async function planPruning(
  kubernetes: Kubernetes,
  candidates: readonly Reference[],
  wanted: readonly Reference[],
  live: Live,
): Promise<Pruned[]> {
  const keys = new Set(wanted.map(keyOf));
  const found = candidates.flatMap((reference) => {
    const object = live.get(keyOf(reference));
    return object && !keys.has(keyOf(reference)) ? [{ reference, object }] : [];
  });
  const owners = found.some(({ reference }) => isCustom(reference)) ? await findStorageOwners(kubernetes) : new Set();
  const judged = found.map((each) => ({ ...each, released: whyReleased(each.reference, each.object, owners) }));
  const staying = [...wanted, ...judged.filter(({ released }) => released).map(({ reference }) => reference)];
  const leaving = judged.map(({ reference, object, released }) => ({
    reference,
    released: released ?? (staying.some((each) => needs(each, object)) ? "a remaining object needs it" : undefined),
  }));
  return inStages(leaving, ({ reference }) => reference.kind)
    .flat()
    .reverse();
}

function whyReleased(reference: Reference, object: KubeObject, storageOwners: Set<unknown>): string | undefined {
  const { annotations, finalizers, uid } = object.metadata;
  if (reference.adopted) return "it was there before Davit";
  if (annotations?.[PRUNE] === "true" && !asksToStay(object)) return undefined;
  if (reference.keep || asksToStay(object)) return "it is marked to be kept";
  if (HOLD_DATA.includes(object.kind)) return "it may hold data";
  const policy = Object(object.spec).persistentVolumeClaimRetentionPolicy;
  if (policy?.whenDeleted === "Delete" || (isCustom(reference) && storageOwners.has(uid))) {
    return "its claims would be deleted with it";
  }
  // A finalizer is how an operator gets to drop a database, empty a bucket or uninstall a release.
  if (isCustom(reference) && Object(finalizers).length > 0) return "its operator may delete data with it";
  return undefined;
}

/** Whether an object has the other as its namespace or its CRD. */
function needs(reference: Reference, { kind, metadata, spec }: KubeObject): boolean {
  if (kind === "Namespace") return reference.namespace === metadata.name;
  const { group, names } = Object(spec);
  return kind === "CustomResourceDefinition" && reference.kind === names?.kind && apiGroupOf(reference) === group;
}

/** The uids of the objects that own a claim or a StatefulSet, themselves or through others. */
async function findStorageOwners(kubernetes: Kubernetes): Promise<Set<unknown>> {
  const owners = new Set<unknown>();
  async function climb({ metadata: { namespace, ownerReferences = [] } }: KubeObject): Promise<void> {
    for (const { uid, ...owner } of ownerReferences as (Reference & { uid: string })[]) {
      // A pod's claim is scratch space.
      if (owners.has(uid) || owner.kind === "Pod") continue;
      owners.add(uid);
      const found = await readObject(kubernetes, { ...owner, namespace });
      if (found) await climb(found);
    }
  }
  for (const path of ["/api/v1/persistentvolumeclaims", "/apis/apps/v1/statefulsets"]) {
    for (const object of await kubernetes.list(path)) await climb(object);
  }
  return owners;
}
