import type { Metadata } from "./api.ts";
import type { Kubernetes } from "./connect.ts";
import type { Pod } from "./pods.ts";

export interface ServiceObject {
  metadata: Metadata;
  spec?: { type?: string; selector?: Record<string, string>; externalTrafficPolicy?: string };
}

export function listServices(k: Kubernetes): Promise<ServiceObject[]> {
  return k.list<ServiceObject>("/api/v1/services");
}

/** Whether traffic from outside comes to the pod through this Service, and only by way of the pod's own node. */
export function reachesLocally({ metadata, spec }: ServiceObject, pod: Pod): boolean {
  if (spec?.externalTrafficPolicy !== "Local" || !spec.selector || metadata.namespace !== pod.metadata.namespace)
    return false;
  return Object.entries(spec.selector).every(([key, value]) => pod.metadata.labels?.[key] === value);
}
