// The backup before a destroy. A destroy needs no Kubernetes, so the API is asked once and briefly.

import { DavitError, warning } from "../base/problems.ts";
import type { Context } from "../cluster/context.ts";
import { appliedSource } from "../cluster/existing.ts";
import { isStale, staleStore } from "../cluster/generation.ts";
import { observe } from "../cluster/observe.ts";
import type { Locked, Task } from "../cluster/task.ts";
import { META } from "../resources/marker.ts";
import { server } from "../resources/server.ts";
import { CONTROL_PLANE, poolsOf } from "../spec/pools.ts";
import { backupTasks } from "./backup.ts";
import type { DestroyPlanner } from "./teardown.ts";

export const backupBeforeDestroy: DestroyPlanner = async ({ anchor, record, cache }, context) => {
  const { name, options } = context;
  if (!record || (anchor && anchor.phase !== "initialised") || options.backup === false) return [];
  const mayAnswer = (await cache.current(server)).some(
    ({ metadata, status, deleting }) => metadata[META.pool] === CONTROL_PLANE && status !== "SHUTOFF" && !deleting,
  );
  if (!mayAnswer) return [];
  const { spec } = record.cluster;
  const expected = { name, spec, pools: poolsOf(spec) };
  const known = { source: appliedSource(context, record), expected, anchor, record, cache };
  const observed = await observe(context, known, "once").catch((thrown) => {
    if (thrown instanceof DavitError) return thrown;
    throw thrown;
  });
  if (observed instanceof DavitError) return [notTaken(observed.message)];
  if ("reason" in observed.api) return [notTaken(`Kubernetes does not answer: ${observed.api.reason}`)];
  if (isStale(record, anchor)) return [refuseOlderRecord(context)];
  const wish = { occasion: { before: "destroy" as const, subject: observed.machines[0]?.machine.name ?? "" } };
  return backupTasks(context, observed, wish, {
    summary: `stays in the store, for \`davit restore ${name}\``,
    required: true,
  });
};

/** A restore would bring the cluster back as it once was, perhaps open to more addresses. */
function refuseOlderRecord(context: Context): Task<Locked> {
  const stale = staleStore(context);
  const hint = `${stale.hint} To destroy it with no backup, add --no-backup.`;
  return { changes: [], problems: [{ ...stale, hint }], run: async () => {} };
}

function notTaken(why: string): Task<Locked> {
  const hint = "Earlier backups are kept. `davit backups list` shows them.";
  const problem = warning("backup-not-taken", `No backup is taken first. ${why.replace(/\.$/, "")}.`, { hint });
  return { changes: [], problems: [problem], run: async () => {} };
}
