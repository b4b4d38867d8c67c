import { groupBy } from "../base/node20.ts";
import type { Volume } from "../openstack/cinder.ts";
import { META, machineOf } from "../resources/marker.ts";
import type { Change } from "./results.ts";

/** A machine's row stands for its volumes too, so it names those that hold data. */
export function withDataVolumes(changes: readonly Change[], volumes: readonly Volume[]): Change[] {
  const all = volumes.map(({ metadata, name, size }) => `${metadata[META.name] ?? name} (${size} GiB)`).sort();
  const byMachine = groupBy(all, machineOf);
  return changes.map((change) => {
    const names = byMachine.get(change.name)?.filter((name) => name.startsWith(`${change.name}.volume-`)) ?? [];
    if (!change.destructive || names.length === 0) return change;
    const deletes = `deletes the data volume${names.length > 1 ? "s" : ""} ${names.join(", ")}`;
    return { ...change, summary: change.summary ? `${change.summary}; ${deletes}` : deletes };
  });
}
