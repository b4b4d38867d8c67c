// Why an object is being deleted. The API server deletes all objects with their CRD, which asks for no destroy.
import type { Metadata } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { CRD } from "./names.ts";

type Times = Pick<Metadata, "creationTimestamp" | "deletionTimestamp">;

/** Reads the CRD anew: its own mark is set before any object's, which a cache might show in another order. */
export async function checkDeletedWithCRD(api: Kubernetes, object: Times): Promise<boolean> {
  const crd = await api.get<{ metadata: Metadata }>(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${CRD}`);
  return isDeletedWithCRD(object, crd?.metadata);
}

/** A CRD that was forced away leaves its half-deleted objects in etcd, and they come back with the next CRD. */
export function isDeletedWithCRD({ deletionTimestamp }: Times, crd: Times | undefined): boolean {
  if (!deletionTimestamp) return false;
  if (!crd || crd.deletionTimestamp) return true;
  return Date.parse(deletionTimestamp) <= Date.parse(crd.creationTimestamp);
}
