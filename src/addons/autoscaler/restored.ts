// A snapshot brings back the provider of its own day. The cloud is not in the snapshot, so the provider is told which
// server last restored the cluster, and stands still when it sees another.

import { splitName } from "../../blueprint/names.ts";
import { META } from "../../resources/marker.ts";
import type { Instance } from "../../resources/server.ts";

/** Its id, unless that machine has been replaced since. */
export function lastRestorer(servers: readonly Instance[]): string | undefined {
  const numberOf = ({ name }: Instance): number => splitName(name)?.number ?? 0;
  return servers
    .filter(({ metadata, deleting }) => metadata[META.task] === "restore" && !deleting)
    .sort((a, b) => numberOf(b) - numberOf(a))[0]?.id;
}
