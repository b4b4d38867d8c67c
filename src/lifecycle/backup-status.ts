import { type Problem, warning } from "../base/problems.ts";
import type { Context } from "../cluster/context.ts";
import type { Status } from "../cluster/results.ts";
import type { Anchor } from "../resources/anchor.ts";
import { listStoredBackups } from "../store/backup.ts";
import type { ClusterRecord } from "../store/record.ts";
import { dueAt } from "../tasks/backup.ts";

/** The newest backup, and a warning if another is overdue. */
export async function readBackupStatus(
  { store, clock }: Context,
  { name, phase }: Anchor,
  record: ClusterRecord | undefined,
): Promise<Pick<Status, "lastBackup" | "problems">> {
  if (!record) return { lastBackup: null, problems: [] };
  const { spec } = record.cluster;
  const newest = (await listStoredBackups(store, record.id)).at(-1);
  const lastBackup = newest
    ? { entry: newest.entry, takenAt: new Date(newest.takenAt).toISOString(), age: clock.now() - newest.takenAt }
    : null;
  const isOverdue = phase === "initialised" && dueAt(spec, newest) < clock.now();
  return { lastBackup, problems: isOverdue ? [overdue(name, spec.backup.every, lastBackup?.takenAt)] : [] };
}

function overdue(name: string, every?: string, takenAt?: string): Problem {
  const last = takenAt ? `its newest is from ${takenAt}` : "it has none";
  return warning("backup-overdue", `The cluster ${name} should have a backup every ${every}, and ${last}.`, {
    hint: "Run `davit backup` or `davit apply`. Without the operator, run one of them on a schedule.",
    path: ["spec", "backup", "every"],
  });
}
