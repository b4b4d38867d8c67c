import type { KubeObject } from "../../kubernetes/api.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { workloadFault } from "../catalog/health.ts";
import type { Entry, Reference } from "./inventory.ts";
import { describe, isCustom, keyOf, listLive } from "./references.ts";

export interface HealthReport {
  name: string;
  faults: { text: string; object?: KubeObject }[];
}

export async function checkHealth(kubernetes: Kubernetes, entries: readonly Entry[]): Promise<HealthReport[]> {
  const watched = ({ objects }: Entry): Reference[] => objects.filter(hasHealth);
  const live = await listLive(kubernetes, entries.flatMap(watched));
  return entries.map((entry) => ({
    name: entry.name,
    faults: watched(entry).flatMap((reference) => {
      const object = live.get(keyOf(reference));
      const fault = object ? workloadFault(object) : reference.passing ? undefined : "is missing";
      return fault ? [{ text: `${describe(reference)} ${fault}`, object }] : [];
    }),
  }));
}

/** Workloads and custom resources. The rest is well once it is applied, and not worth a request in each round. */
function hasHealth(reference: Reference): boolean {
  return (
    isCustom(reference) ||
    ["Deployment", "DaemonSet", "StatefulSet", "Job", "Pod", "APIService"].includes(reference.kind)
  );
}
