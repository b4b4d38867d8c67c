// Lists a cluster's servers. A long rollout would read all of them thousands of times, so it asks only for what changed.
import { SECOND } from "../base/clock.ts";
import type { Server } from "../openstack/nova.ts";
import { clusterTag } from "./marker.ts";
import type { Scope } from "./scope.ts";

/** Nova's services stamp their changes by several clocks. */
const OVERLAP = 15 * SECOND;
/** Changes do not show a renamed server, a cell that goes down, or new metadata. */
const WHOLE_EVERY = 50;

/** It may include servers of others. */
export async function listServers({ os, id, prefix, followed }: Scope): Promise<Server[]> {
  const isWhole = !followed?.newest || ++followed.rounds % WHOLE_EVERY === 0;
  const whole = (await os.nova.supports("2.52")) ? { tags: clusterTag(id) } : { name: prefix };
  // Changes go by name, since a deleted server has no tags.
  const query = isWhole ? whole : { name: prefix, "changes-since": new Date(followed.newest - OVERLAP).toISOString() };
  const listed = await os.nova.servers.list(query);
  if (!followed) return listed;
  const ids = new Set(listed.map((each) => each.id));
  const unchanged = isWhole ? [] : followed.servers.filter((each) => !ids.has(each.id));
  followed.servers = [...listed.filter(({ status }) => !status.endsWith("DELETED")), ...unchanged];
  followed.newest = listed.reduce(
    (newest, { updated = "" }) => Math.max(newest, Date.parse(updated) || 0),
    followed.newest,
  );
  return followed.servers;
}

/** `work` must not rest on metadata that it writes to a standing server. */
export async function followingServers(scope: Scope, work: () => Promise<void>): Promise<void> {
  scope.followed = { servers: [], newest: 0, rounds: 0 };
  try {
    await work();
  } finally {
    scope.followed = undefined;
  }
}
