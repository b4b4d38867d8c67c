// Rebuilds the control plane from a backup: one machine takes the snapshot, and the others join it afterwards.

import { SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { watched } from "../base/stream.ts";
import { createLabel } from "../bootstrap/labels.ts";
import type { ClusterConnection } from "../cluster/connection.ts";
import type { Decide } from "../cluster/decide.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import { type Observed, observe } from "../cluster/observe.ts";
import type { ClusterReader, Planner } from "../cluster/task.ts";
import { sendSnapshot } from "../kubernetes/restore.ts";
import type { Machine, PoolTarget } from "../rollout/fleet.ts";
import { checkOlderPools } from "../rollout/guards.ts";
import type { Intents } from "../rollout/intents.ts";
import type { Backup } from "../store/backup-format.ts";
import { awaitKubernetes } from "./await-api.ts";
import { BootWatch } from "./boot-watch.ts";
import { prepareDelivery } from "./deliver-parcel.ts";
import { JoinTokens } from "./join-tokens.ts";
import { approveAndRefresh } from "./kubelet-certificates.ts";
import { laterIntents } from "./rejoin.ts";
import { rolloutChanges } from "./rollout.ts";
import { checkStoppable, controlPlaneServers, replaceControlPlane, standbysOf } from "./standby.ts";
import { rebootServers, withoutNodes } from "./unknown-workers.ts";

/** This plan makes one machine. Preflight also covers those that the next plan makes. */
export function decideRestore(backup: Backup): Decide {
  return (observed, targets) => {
    const [target] = targets;
    if (!target) throw new Error("A cluster has no control plane");
    const reason = `the control plane goes back to ${new Date(backup.takenAt).toISOString()}`;
    const leaving = controlPlaneServers(observed).map(({ machine: { name } }) => ({ name, reason }));
    const founder = founderOf(target, backup);
    const { name, pool, role, zone } = founder;
    const intents: Intents = { leaving, adding: [{ name, pool, role, zone, task: "restore" }] };
    const later = laterIntents(observed, targets, founder);
    const whole = { leaving: [...leaving, ...later.leaving], adding: [...intents.adding, ...later.adding] };
    return {
      intents,
      problems: checkOlderPools(targets, whole).filter(({ severity }) => severity === "error"),
      stages: [
        { intents, mostInControlPlane: standbysOf(target, observed).length + 1 },
        { intents: whole, mostInControlPlane: target.replicas },
      ],
    };
  };
}

function founderOf({ name: pool, role, stem, zones, lastNumber }: PoolTarget, { record }: Backup): Machine {
  // Past every name that the snapshot may hold a Node for: a machine is numbered at most one past the last.
  const number = Math.max(lastNumber, (record.retired[pool] ?? 0) + record.cluster.spec.controlPlane.replicas + 1) + 1;
  const state = { server: "running" as const, booted: true, init: false, outdated: [] };
  return { name: `${stem}-${number}`, pool, role, number, zone: zones?.[0], ...state };
}

/** Apart from the plan, which must not treat the new machine as one that joins a running cluster. */
export async function askOldControlPlane({ context, observed }: ClusterReader): Promise<Observed> {
  return controlPlaneServers(observed).length > 0 ? observe(context, observed, "patiently") : observed;
}

export function bootFromSnapshot(backup: Backup): Planner {
  return async (desired, observed, read) => {
    const [target] = desired.targets;
    const standbys = target ? standbysOf(target, await read.once(askOldControlPlane)) : [];
    const resting = new Set(standbys.map(({ machine }) => machine.name));
    const changes = rolloutChanges(desired, observed).map((change) => {
      const when = resting.has(change.name) ? "stopped first, and deleted once the new machine answers" : "goes first";
      return change.destructive
        ? { ...change, summary: [when, ...(change.summary ? [change.summary] : [])].join("; ") }
        : change;
    });
    return [{ changes, problems: checkStoppable(standbys), run: (cluster) => rebuild(cluster, backup, resting) }];
  };
}

async function rebuild(cluster: LockedCluster, backup: Backup, resting: ReadonlySet<string>): Promise<void> {
  if (cluster.observed.anchor?.phase !== "initialised") await cluster.lease.mark({ phase: "initialised" });
  await replaceControlPlane(cluster, resting, () => boot(cluster, backup, resting));
  await approveAndRefresh(cluster);
  await new JoinTokens(cluster).reopenAfterRestore(cluster.state);
  await rebootServers(cluster, withoutNodes(cluster.state.machines));
}

async function boot(cluster: LockedCluster, { snapshot }: Backup, resting: ReadonlySet<string>): Promise<void> {
  const { adding } = cluster.desired.intents;
  await cluster.converge({ resting, planned: adding.map((each) => ({ ...each, tokenLabel: createLabel(each.name) })) });
  await cluster.refresh();
  const connection = await cluster.connect();
  const founder = adding[0]?.name ?? "";
  await deliver(cluster, connection, founder, snapshot);
  await awaitKubernetes(cluster, connection, founder);
}

async function deliver(
  cluster: LockedCluster,
  connection: ClusterConnection,
  founder: string,
  stored: Backup["snapshot"],
): Promise<void> {
  const { context } = cluster;
  const { signal, timeline, options, heartbeat } = context;
  const { server, route, etcdClient } = connection;
  const deliverParcel = await prepareDelivery(cluster, connection, founder);
  const watch = new BootWatch(cluster);
  const etcdCA = cluster.desired.record.keys.etcdCA.public;
  const snapshot = { ...stored, read: () => watched(stored.read(), heartbeat) };
  const delivery = { server, route, etcdCA, ...etcdClient, snapshot, signal, allowHost: options.http?.allowHost };
  await timeline.span({ title: `send the snapshot to ${founder}` }, () =>
    poll(context, { every: 2 * SECOND }, async () => {
      await deliverParcel();
      if (await sendSnapshot({ ...delivery, beforeWrite: heartbeat })) return true;
      // If only the reply was lost, the machine has gone on without us.
      return (await watch.check([founder]))[0]?.done;
    }),
  );
}
