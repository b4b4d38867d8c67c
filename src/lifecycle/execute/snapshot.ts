import { failure, note, type Problem } from "../../base/problems.ts";
import type { ClusterConnection } from "../../cluster/connection.ts";
import type { Context } from "../../cluster/context.ts";
import { runningVersions } from "../../rollout/guards.ts";
import type { ClusterSource } from "../../spec/source.ts";
import { recipientOf, saveBackup, sealBackup } from "../../store/backup.ts";
import type { ClusterRecord } from "../../store/record.ts";
import type { Observation } from "../observe/observe.ts";

export interface BackupResult {
  /** Its name in the store. */
  entry: string;
  /** Encrypted. */
  data: Uint8Array;
  problems: Problem[];
}

/** Takes a verified snapshot of etcd, and stores it with the cluster's keys and last applied file. */
export function takeBackup(
  { store, clock, timeline }: Context,
  { record, observation, source }: { record: ClusterRecord; observation: Observation; source: ClusterSource },
  { etcd }: ClusterConnection,
): Promise<BackupResult> {
  return timeline.span({ title: "back up etcd" }, async () => {
    const healthy = observation.sightings.filter(({ member }) => member?.healthy && !member.learner);
    const from = healthy.find(({ member }) => member?.leader) ?? healthy[0];
    if (!from)
      throw failure("etcd-unhealthy", "No member of etcd is healthy enough to back up.", {
        hint: "See `davit status`.",
      });
    const snapshot = await etcd.snapshot(from.machine.name);

    const { recipients, keep } = source.cluster.spec.backup;
    const kubernetesVersion = runningVersions(observation.fleet).at(-1) ?? record.cluster.spec.kubernetes.version;
    const takenAt = clock.now();
    const to = recipients.length > 0 ? recipients : [await recipientOf(record.keys.backupIdentity)];
    const data = await sealBackup({ record, snapshot, takenAt, kubernetesVersion }, to);
    const entry = await saveBackup(store, record.id, data, takenAt, keep);
    const advice = note(
      "backup-key-in-store",
      `The backup ${entry} is encrypted to a key that is kept only in ${store.location}.`,
      {
        hint: "Copy the key elsewhere (`davit backup --identity-out FILE`), or set spec.backup.recipients.",
      },
    );
    return { entry, data, problems: recipients.length > 0 ? [] : [advice] };
  });
}
