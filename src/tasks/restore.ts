// Rebuilds the control plane from a backup: one machine takes the snapshot, and the others join it afterwards.

import { SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { watched } from "../base/stream.ts";
import { createLabel } from "../bootstrap/labels.ts";
import type { ClusterConnection } from "../cluster/connection.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Planner } from "../cluster/task.ts";
import { sendSnapshot } from "../kubernetes/restore.ts";
import type { PoolTarget } from "../rollout/fleet.ts";
import type { Intents } from "../rollout/intents.ts";
import type { Backup } from "../store/backup-format.ts";
import { awaitKubernetes } from "./await-api.ts";
import { BootWatch } from "./boot-watch.ts";
import { prepareDelivery } from "./deliver-parcel.ts";
import { JoinTokens } from "./join-tokens.ts";
import { approveAndRefresh } from "./kubelet-certificates.ts";
import { rolloutChanges } from "./rollout.ts";
import { replaceControlPlane } from "./standby.ts";

export function restoreIntents({ fleet }: Observed, [target]: PoolTarget[], backup: Backup): Intents {
  const leaving = fleet.machines
    .filter(({ role, server }) => role === "controlPlane" && server !== "gone")
    .map(({ name }) => ({ name, reason: `the control plane goes back to ${new Date(backup.takenAt).toISOString()}` }));
  if (!target) return { leaving, adding: [] };
  // Past every name that the snapshot may hold a Node for: a machine is numbered at most one past the last.
  const { retired, cluster } = backup.record;
  const number = Math.max(target.lastNumber, (retired[target.name] ?? 0) + cluster.spec.controlPlane.replicas + 1) + 1;
  return {
    leaving,
    adding: [
      {
        name: `${target.stem}-${number}`,
        pool: target.name,
        role: target.role,
        zone: target.zones?.[0],
        task: "restore",
      },
    ],
  };
}

export function bootFromSnapshot(backup: Backup): Planner {
  return (desired, observed) => [
    { changes: rolloutChanges(desired, observed), run: (cluster) => rebuild(cluster, backup) },
  ];
}

async function rebuild(cluster: LockedCluster, backup: Backup): Promise<void> {
  if (cluster.observed.anchor?.phase !== "initialised") await cluster.lease.mark({ phase: "initialised" });
  await replaceControlPlane(cluster, (resting) => boot(cluster, backup, resting));
  await approveAndRefresh(cluster);
  await new JoinTokens(cluster).reopenAfterRestore(cluster.state);
  await rebootUnknownWorkers(cluster);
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

/** A worker that is newer than the backup has no Node in it, and a kubelet registers only when it starts. */
async function rebootUnknownWorkers({ context, state, lease }: LockedCluster): Promise<void> {
  for (const { machine, standing } of state.machines) {
    if (!standing || machine.role !== "workers" || machine.server !== "running" || machine.node) continue;
    await lease.keep();
    await context.timeline.span({ title: `reboot ${machine.name}` }, () =>
      context.os.nova.servers.reboot(standing.server.id),
    );
  }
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
