// One term as leader: watches the objects and runs their reconciliations.
import { SECOND } from "../base/clock.ts";
import { link } from "../base/node20.ts";
import { poll } from "../base/poll.ts";
import { messageOf } from "../base/problems.ts";
import { connectKubernetes } from "../kubernetes/connect.ts";
import { Changes } from "./changes.ts";
import { Clouds } from "./clouds.ts";
import type { Term } from "./election.ts";
import type { Health } from "./health.ts";
import type { Metrics } from "./metrics.ts";
import { clustersPath } from "./names.ts";
import type { DavitCluster } from "./object.ts";
import { reconcile } from "./reconcile.ts";
import type { Manager } from "./reconciliation.ts";
import { type Requeue, Scheduler } from "./scheduler.ts";
import { Slots } from "./slots.ts";

/** After SIGTERM, for requests under way to end and for the clouds' leases to be given back. */
const GRACE = 10 * SECOND;
const WATCH_AGAIN = 5 * SECOND;

export interface Replica extends Pick<Manager, "access" | "settings" | "env" | "allowHost" | "log"> {
  health: Health;
  metrics: Metrics;
}

/** Returns when the term is lost or `stop` aborts, and nothing of it runs any more. */
export async function lead(replica: Replica, term: Term, stop: AbortSignal): Promise<void> {
  const { settings, env, allowHost, metrics } = replica;
  const { clock } = replica.access;
  // Reconciliations stop first. Their connections outlive them by the grace, but never outlive the term.
  const working = link([stop, term.lost]);
  const connections = link([term.lost]);

  const guarded = { clock, signal: connections.signal, beforeWrite: term.assert };
  const access = { ...replica.access, ...guarded };
  const { requestsPerSecond, concurrency, watchNamespace } = settings;
  const manager: Manager = {
    ...replica,
    access,
    api: connectKubernetes(access),
    holder: `operator-${term.installation.slice(0, 8)}`,
    clouds: new Clouds({ ...guarded, env, allowHost, requestsPerSecond, onRequest: (trace) => metrics.request(trace) }),
    slots: new Slots(concurrency),
  };
  metrics.leading(manager.slots);
  const scheduler = new Scheduler(clock, working.signal, (key, turn) => measuredReconcile(manager, metrics, key, turn));
  const scopes = watchNamespace.length > 0 ? [...new Set(watchNamespace)] : [undefined];
  await Promise.all(
    scopes.map((scope) => follow(manager, replica.health, clustersPath(scope), scheduler, working.signal)),
  );

  await Promise.race([scheduler.stopped(), clock.sleep(GRACE, connections.signal).catch(() => {})]);
  connections.abort(new Error("The operator is stopping."));
  await scheduler.stopped();
  await Promise.all([manager.api.close(), manager.clouds.close()]);
  metrics.leading(undefined);
  working.release();
  connections.release();
}

async function follow(
  { api }: Manager,
  health: Health,
  path: string,
  scheduler: Scheduler,
  signal: AbortSignal,
): Promise<void> {
  const changes = new Changes();
  await poll({ clock: api.clock, signal }, { every: WATCH_AGAIN }, async () => {
    try {
      for await (const event of api.watch<DavitCluster>(path, { signal })) {
        health.report(path);
        for (const { key, interrupt } of changes.of(event)) scheduler.wake(key, { interrupt });
      }
    } catch (thrown) {
      health.report(path, thrown);
    }
    return signal.aborted;
  }).catch((thrown) => {
    if (!signal.aborted) throw thrown;
  });
  health.report(path);
}

async function measuredReconcile(
  manager: Manager,
  metrics: Metrics,
  key: string,
  turn: Parameters<typeof reconcile>[2],
): Promise<Requeue> {
  const { api, log } = manager;
  const [namespace = "", name = ""] = key.split("/");
  const start = api.clock.now();
  let result: Parameters<Metrics["reconciled"]>[0] = "failure";
  try {
    const { status, ...next } = await reconcile(manager, { namespace, name }, turn);
    metrics.cluster({ namespace, name }, status);
    if (!next.failed) result = "success";
    return next;
  } catch (thrown) {
    if (turn.signal.aborted) result = "interrupted";
    else log.error({ cluster: key }, messageOf(thrown));
    return { failed: true };
  } finally {
    const milliseconds = api.clock.now() - start;
    metrics.reconciled(result, milliseconds);
    log.debug({ cluster: key, result, milliseconds }, "A reconciliation has ended.");
  }
}
