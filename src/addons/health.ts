import type { Status } from "../cluster/results.ts";
import type { KubeObject } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { ailmentOf } from "./catalog/health.ts";
import { type Entry, type Reference, readInventory } from "./inventory.ts";
import { describe, groupOf, keyOf, observe } from "./references.ts";

export interface Report {
  name: string;
  ailments: { text: string; object?: KubeObject }[];
}

/** How each installed add-on is doing now. */
export async function addonHealth(kubernetes: Kubernetes): Promise<Status["addons"]> {
  const { addons } = await readInventory(kubernetes);
  return (await checkUp(kubernetes, addons)).map(({ name, ailments }, index) => {
    const faults = [
      ...(addons[index]?.hash ? [] : ["its last apply did not finish"]),
      ...ailments.map(({ text }) => text),
    ];
    return { name, healthy: faults.length === 0, detail: faults.join("; ") || "healthy" };
  });
}

export async function checkUp(kubernetes: Kubernetes, entries: readonly Entry[]): Promise<Report[]> {
  const watched = ({ objects }: Entry): Reference[] => objects.filter(hasHealth);
  const live = await observe(kubernetes, entries.flatMap(watched));
  return entries.map((entry) => ({
    name: entry.name,
    ailments: watched(entry).flatMap((reference) => {
      const object = live.get(keyOf(reference));
      const ailment = object ? ailmentOf(object) : reference.passing ? undefined : "is missing";
      return ailment ? [{ text: `${describe(reference)} ${ailment}`, object }] : [];
    }),
  }));
}

/** Workloads and custom resources. The rest is well once it is applied, and not worth a request in each round. */
function hasHealth(reference: Reference): boolean {
  const isCustom = /\./.test(groupOf(reference)) && !groupOf(reference).endsWith(".k8s.io");
  return isCustom || ["Deployment", "DaemonSet", "StatefulSet", "Job", "Pod", "APIService"].includes(reference.kind);
}
