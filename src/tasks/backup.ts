import { SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { DavitError, failure, note, type Problem } from "../base/problems.ts";
import { type Chunks, watched } from "../base/stream.ts";
import type { ClusterConnection } from "../cluster/connection.ts";
import type { Context } from "../cluster/context.ts";
import { isUpgrade } from "../cluster/desired.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Planner } from "../cluster/task.ts";
import { runningVersions } from "../rollout/guards.ts";
import { recipientOf } from "../store/age.ts";
import { saveBackup } from "../store/backup.ts";
import { sealBackup } from "../store/backup-format.ts";

export interface BackupResult {
  /** Its name in the store. */
  entry: string;
  bytes: number;
  problems: Problem[];
}

/** It comes before the record changes, so that the backup holds the file that goes with its data. */
export const backupBeforeUpgrade: Planner = (desired, observed) => {
  const { api, fleet } = observed;
  const hasBegun = runningVersions(fleet).includes(desired.record.cluster.spec.kubernetes.version);
  if (api.state !== "up" || !isUpgrade(desired, observed) || hasBegun) return [];
  return [{ changes: [], run: async ({ context }) => (await takeBackup(context, observed, api.connection)).problems }];
};

/** Takes a verified snapshot of etcd, and stores it with the cluster's keys and last applied file. */
export function takeBackup(
  context: Context,
  { record, machines, fleet, source }: Observed,
  { etcd }: ClusterConnection,
): Promise<BackupResult> {
  const { store, clock, timeline, heartbeat } = context;
  return timeline.span({ title: "back up etcd" }, async () => {
    const healthy = machines.filter(({ member }) => member?.healthy && !member.learner);
    const from = healthy.find(({ member }) => member?.leader) ?? healthy[0];
    if (!from)
      throw failure("etcd-unhealthy", "No member of etcd is healthy enough to back up.", {
        hint: "See `davit status`.",
      });
    const node = from.machine.name;

    const { recipients, keep } = source.cluster.spec.backup;
    const kubernetesVersion = runningVersions(fleet).at(-1) ?? record.cluster.spec.kubernetes.version;
    const takenAt = clock.now();
    const to = recipients.length > 0 ? recipients : [await recipientOf(record.keys.backupIdentity)];
    let bytes = 0;
    async function* sealed(): Chunks {
      bytes = 0;
      const snapshot = await etcd.snapshot(node);
      yield* watched(sealBackup({ record, snapshot, takenAt, kubernetesVersion }, to), (chunk) => {
        bytes += chunk.length;
        // Not awaited: an upload to Swift may hold the only slot for requests. A lost lease stops the next write.
        heartbeat().catch(() => {});
      });
    }
    const entry = await poll(context, { every: 2 * SECOND }, ({ number }) =>
      saveBackup(store, record.id, sealed, takenAt, keep).catch((thrown): undefined => {
        const wasCut = thrown instanceof DavitError && ["etcd-failed", "kubernetes-unreachable"].includes(thrown.code);
        if (!wasCut || number === 2) throw thrown;
      }),
    );
    const advice = note(
      "backup-key-in-store",
      `The backup ${entry} is encrypted to a key that is kept only in ${store.location}.`,
      {
        hint: "Copy the key elsewhere (`davit backup --identity-out FILE`), or set spec.backup.recipients.",
      },
    );
    return { entry, bytes, problems: recipients.length > 0 ? [] : [advice] };
  });
}
