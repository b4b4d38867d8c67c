// Names for objects in a cluster, and finding them there.
import type { Change } from "../../cluster/results.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { ignoring } from "../../kubernetes/errors.ts";
import type { Edit } from "./drift.ts";
import type { Reference } from "./inventory.ts";

/** On every object of an add-on, so that one list per kind finds them all. */
export const LABEL = "davit.dev/addon";

/** It also tells, to an inventory that has forgotten, whether the object was there before Davit. */
export function labelFor({ adopted }: Pick<Reference, "adopted">): string {
  return adopted ? "adopted" : "made";
}

export type Live = ReadonlyMap<string, KubeObject>;

export function referenceTo({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): Reference {
  return { apiVersion, kind, namespace, name };
}

export function apiGroupOf({ apiVersion }: Reference): string {
  return apiVersion.includes("/") ? (apiVersion.split("/")[0] ?? "") : "";
}

/** The same for one object in any version of its API. */
export function keyOf(reference: Reference): string {
  return [apiGroupOf(reference), reference.kind, reference.namespace, reference.name].join("/");
}

export function describe({ kind, namespace, name }: Reference): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

/** Whether its kind is none of Kubernetes's own. */
export function isCustom(reference: Reference): boolean {
  return apiGroupOf(reference).includes(".") && !apiGroupOf(reference).endsWith(".k8s.io");
}

/** Edits by hand, as a plan shows them. */
export function editRows(reference: Reference, edits: readonly Edit[]): NonNullable<Change["fields"]> {
  return edits.map(({ field, how }) => ({
    field: `${describe(reference)} ${field}`,
    from: how,
    to: how === "added" ? "removed" : "put back",
  }));
}

export async function readObject(kubernetes: Kubernetes, reference: Reference): Promise<KubeObject | undefined> {
  const path = await findPath(kubernetes, reference);
  return path ? kubernetes.get(path) : undefined;
}

/** Undefined if the cluster does not have the kind. */
export function findPath(
  kubernetes: Kubernetes,
  { apiVersion, kind, name, namespace }: Reference,
): Promise<string | undefined> {
  return kubernetes.findPath({ apiVersion, kind, metadata: { name, namespace } }).catch(ignoring(404));
}

/** Where all objects of a kind are listed, and whether each has a namespace. */
async function findCollection(
  kubernetes: Kubernetes,
  reference: Reference,
): Promise<{ path: string; namespaced: boolean } | undefined> {
  const sample = await findPath(kubernetes, { ...reference, namespace: "_", name: "_" });
  if (!sample) return undefined;
  return {
    path: sample.replace("/namespaces/_/", "/").replace(/\/_$/, ""),
    namespaced: sample.includes("/namespaces/_/"),
  };
}

/** With a namespace exactly if its kind has them. A kind that the cluster lacks so far is taken to have them. */
export async function resolveScope(
  kubernetes: Kubernetes,
  reference: Reference,
  fallback = "default",
): Promise<Reference> {
  const { namespaced = true } = (await findCollection(kubernetes, reference)) ?? {};
  return { ...reference, namespace: namespaced ? reference.namespace || fallback : undefined };
}

/** The add-ons' objects of these kinds, by key. One that is being deleted counts as gone. */
export async function listLive(kubernetes: Kubernetes, references: readonly Reference[]): Promise<Live> {
  const kinds = new Map(references.map((each) => [`${each.apiVersion} ${each.kind}`, each]));
  const lists = [...kinds.values()].map(async (reference) => {
    const path = (await findCollection(kubernetes, reference))?.path;
    const items = path ? await kubernetes.list(path, { labelSelector: LABEL }).catch(ignoring(404)) : undefined;
    // The items of a list do not say what they are.
    return (items ?? []).map((item) => ({ ...item, apiVersion: reference.apiVersion, kind: reference.kind }));
  });
  const objects = (await Promise.all(lists)).flat().filter(({ metadata }) => !metadata.deletionTimestamp);
  return new Map(objects.map((object) => [keyOf(referenceTo(object)), object]));
}

/** Deletes what it owns too, which a Job by default would not. */
export async function deleteObject(kubernetes: Kubernetes, reference: Reference): Promise<void> {
  const path = await findPath(kubernetes, reference);
  const query = { propagationPolicy: "Background" };
  if (path) await kubernetes.request({ method: "DELETE", path, query }).catch(ignoring(404));
}
