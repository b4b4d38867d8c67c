import { API_VERSION, KIND } from "../spec/cluster.ts";

export const [GROUP = "", VERSION = ""] = API_VERSION.split("/");
export const SINGULAR = KIND.toLowerCase();
export const PLURAL = `${SINGULAR}s`;
export const CRD = `${PLURAL}.${GROUP}`;
export const OPERATOR = "davit-operator";

export const FINALIZER = `${GROUP}/finalizer`;
/** The annotation that names the hash of an approved plan. */
export const APPROVE = `${GROUP}/approve`;
/** The label on all that the operator makes. It overwrites and deletes nothing that lacks it. */
export const MANAGED_BY = "app.kubernetes.io/managed-by";
/** The label of a namespace that the API server refuses to delete. */
export const PROTECTED = `${GROUP}/protected`;
/** The annotations with which Flux and Argo CD leave an object that has left the repository. */
export const NEVER_PRUNED = {
  "kustomize.toolkit.fluxcd.io/prune": "disabled",
  "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
};

export interface Named {
  namespace: string;
  name: string;
}

export function objectKey({ namespace, name }: Named): string {
  return `${namespace}/${name}`;
}

export function clustersPath(namespace?: string): string {
  return `/apis/${API_VERSION}${namespace ? `/namespaces/${namespace}` : ""}/${PLURAL}`;
}
