// A snapshot brings back the Nodes and the autoscaler of its own day. The cloud is not in the snapshot, so it tells
// whether there has been a restore since, and when.

import { META } from "../resources/marker.ts";
import type { Instance } from "../resources/server.ts";
import { splitName } from "./names.ts";

/** The server that last restored the cluster, unless it has been replaced since. */
export function lastRestorer(servers: readonly Instance[]): Instance | undefined {
  const numberOf = ({ name }: Instance): number => splitName(name)?.number ?? 0;
  return servers
    .filter(({ metadata, deleting }) => metadata[META.task] === "restore" && !deleting)
    .sort((a, b) => numberOf(b) - numberOf(a))[0];
}

/** When that server was made. With no restore it is NaN, which no time comes before. */
export function restoreTime(servers: readonly Instance[]): number {
  return Date.parse(lastRestorer(servers)?.created ?? "");
}
