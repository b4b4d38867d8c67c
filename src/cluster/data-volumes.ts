import type { Volume } from "../openstack/cinder.ts";
import { META } from "../resources/marker.ts";
import type { Change } from "./results.ts";

/** A machine's row stands for its volumes too, so it names those that hold data. */
export function withDataVolumes(change: Change, volumes: readonly Volume[]): Change {
  const names = volumes
    .map(({ metadata, name, size }) => `${metadata[META.name] ?? name} (${size} GiB)`)
    .filter((name) => name.startsWith(`${change.name}.volume-`))
    .sort();
  if (!change.destructive || names.length === 0) return change;
  const deletes = `deletes the data volume${names.length > 1 ? "s" : ""} ${names.join(", ")}`;
  return { ...change, summary: change.summary ? `${change.summary}; ${deletes}` : deletes };
}
