// The Secrets and ConfigMaps that the operator keeps beside an object.
import { isDeepStrictEqual } from "node:util";
import { failure } from "../base/problems.ts";
import type { Metadata } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { ignoring } from "../kubernetes/errors.ts";
import { MANAGED_BY, type Named, OPERATOR } from "./names.ts";
import type { ClusterObject } from "./object.ts";

export interface OwnedName extends Named {
  resource: "secrets" | "configmaps";
}

export interface Owned {
  metadata: Metadata & { finalizers?: string[] };
  data?: Record<string, string>;
}

interface Content {
  data: Record<string, string>;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
}

const collectionOf = ({ namespace, resource }: OwnedName): string => `/api/v1/namespaces/${namespace}/${resource}`;
const pathOf = (place: OwnedName): string => `${collectionOf(place)}/${place.name}`;
const isOurs = ({ metadata }: Owned): boolean => metadata.labels?.[MANAGED_BY] === OPERATOR;

/** Undefined if there is none, or it is someone else's. */
export async function readOwned(api: Kubernetes, place: OwnedName): Promise<Owned | undefined> {
  const found = await api.get<Owned>(pathOf(place));
  return found && isOurs(found) ? found : undefined;
}

/** Writes only if the data differs, and keeps the labels and annotations that others have added. */
export async function writeOwned(
  { api, reference }: ClusterObject,
  place: OwnedName,
  { data, labels, annotations, finalizers }: Content,
): Promise<void> {
  const found = await api.get<Owned>(pathOf(place));
  if (found && !isOurs(found)) {
    throw failure("name-taken", `${place.resource}/${place.name} exists, and the operator did not create it.`, {
      hint: "Delete or rename it.",
    });
  }
  const ownerReferences = [{ ...reference, controller: true }];
  if (isDeepStrictEqual([found?.data, found?.metadata.ownerReferences], [data, ownerReferences])) return;
  const metadata = {
    finalizers,
    ...found?.metadata,
    name: place.name,
    labels: { ...found?.metadata.labels, ...labels, [MANAGED_BY]: OPERATOR },
    annotations: { ...found?.metadata.annotations, ...annotations },
    ownerReferences,
  };
  if (found) await api.request({ method: "PUT", path: pathOf(place), body: { ...found, metadata, data } });
  else await api.create(collectionOf(place), { metadata, data });
}

export async function removeOwned(api: Kubernetes, place: OwnedName, finalizer?: string): Promise<void> {
  const found = await readOwned(api, place);
  if (!found) return;
  const { finalizers = [] } = found.metadata;
  if (finalizer && finalizers.includes(finalizer)) {
    const metadata = { ...found.metadata, finalizers: finalizers.filter((each) => each !== finalizer) };
    await api.request({ method: "PUT", path: pathOf(place), body: { ...found, metadata } }).catch(ignoring(404));
  }
  await api.remove(pathOf(place));
}
