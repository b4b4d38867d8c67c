// What a running cluster needs whatever becomes of its spec: a kubeconfig, backups, and a way to be destroyed.
import type { Problem } from "../base/problems.ts";
import { backup } from "../lifecycle/backup.ts";
import { status } from "../lifecycle/status.ts";
import { milliseconds } from "../spec/units.ts";
import { listStoredBackups } from "../store/backup.ts";
import { keepCopy } from "./credentials.ts";
import { publishKubeconfig } from "./outputs.ts";
import { hasCode, problemsOf } from "./reasons.ts";
import type { Connected } from "./reconciliation.ts";
import { timestamp, topologyStatus } from "./status.ts";

/** The kubeconfig names the proxy as the tenant wrote it. */
export async function renewKubeconfig(reconciliation: Connected): Promise<void> {
  const { object, options, credentials } = reconciliation;
  const connection = { ...options.connection, config: credentials.config };
  reconciliation.due = Math.min(reconciliation.due, await publishKubeconfig(object, { ...options, connection }));
}

/** Gives warnings if it fails. The store's newest backup says when the next is due, so a new leader keeps the schedule. */
export async function backUpIfDue(reconciliation: Connected): Promise<Problem[]> {
  const { object, essentials, options, signal } = reconciliation;
  const every = essentials.backup.every ?? (essentials.operator.dailyBackup === false ? undefined : "1d");
  if (!every) return [];
  const nextDue = async (): Promise<number> => {
    const last = (await listStoredBackups(options.state, object.status.id ?? "")).at(-1);
    object.setStatus({ lastBackup: last && { entry: last.entry, takenAt: timestamp(last.takenAt) } });
    return (last?.takenAt ?? -Infinity) + milliseconds(every);
  };
  try {
    let due = await nextDue();
    if (due <= object.api.clock.now()) {
      const { entry, problems } = await backup(object.name, { ...options, data: false });
      object.recordEvent(
        "BackedUp",
        [`Saved the backup ${entry}.`, ...problems.map(({ message }) => message)].join(" "),
      );
      due = await nextDue();
    }
    reconciliation.due = Math.min(reconciliation.due, due);
    return [];
  } catch (thrown) {
    signal.throwIfAborted();
    const problems = problemsOf(thrown);
    object.recordEvent("BackupFailed", problems[0]?.message ?? "", { trouble: true });
    return problems.map((each) => ({ ...each, severity: "warning", code: "backup-failed" }));
  }
}

/** After a failure with `thrown`. A cluster that is not as its spec says may still run. */
export async function maintainAfterFailure(reconciliation: Connected, thrown: unknown): Promise<void> {
  const { object } = reconciliation;
  if (hasCode(thrown, "cloud-unreachable", "cloud-unavailable", "login-refused", "keys-missing")) return;
  const hasData = object.status.version && !hasCode(thrown, "kubernetes-unreachable");
  const steps = [refreshStatus, renewKubeconfig, ...(hasData ? [backUpIfDue] : [])];
  for (const step of steps) await step(reconciliation).catch((cause) => object.log.warn(problemsOf(cause)[0]?.message));
}

async function refreshStatus({ object, options, credentials }: Connected): Promise<void> {
  object.setStatus(topologyStatus(await status(object.name, options)));
  // These have just found the cluster, and those in the copy may have been revoked since.
  if (object.status.cloud) await keepCopy(object, credentials);
}
