// What a running cluster needs whatever becomes of its spec: a kubeconfig, backups, and a way to be destroyed.
import type { Problem } from "../base/problems.ts";
import { backup } from "../lifecycle/backup.ts";
import { status } from "../lifecycle/status.ts";
import { milliseconds } from "../spec/units.ts";
import { listBackups } from "../store/backup.ts";
import { keepCopy } from "./credentials.ts";
import { publishKubeconfig } from "./outputs.ts";
import type { Connected } from "./pass.ts";
import { timestamp, topologyStatus } from "./status.ts";
import { hasCode, problemsOf } from "./verdict.ts";

/** The kubeconfig names the proxy as the tenant wrote it. */
export async function renewKubeconfig(pass: Connected): Promise<void> {
  const { subject, options, credentials } = pass;
  const connection = { ...options.connection, config: credentials.config };
  pass.due = Math.min(pass.due, await publishKubeconfig(subject, { ...options, connection }));
}

/** Gives warnings if it fails. The store's newest backup says when the next is due, so a new leader keeps the schedule. */
export async function backUp(pass: Connected): Promise<Problem[]> {
  const { subject, essentials, options, signal } = pass;
  const every = essentials.backup.every ?? (essentials.operator.dailyBackup === false ? undefined : "1d");
  if (!every) return [];
  const nextDue = async (): Promise<number> => {
    const last = (await listBackups(options.state, subject.status.id ?? "")).at(-1);
    subject.note({ lastBackup: last && { entry: last.entry, takenAt: timestamp(last.takenAt) } });
    return (last?.takenAt ?? -Infinity) + milliseconds(every);
  };
  try {
    let due = await nextDue();
    if (due <= subject.api.clock.now()) {
      const { entry, problems } = await backup(subject.name, options);
      subject.tell("BackedUp", [`The store has ${entry}.`, ...problems.map(({ message }) => message)].join(" "));
      due = await nextDue();
    }
    pass.due = Math.min(pass.due, due);
    return [];
  } catch (thrown) {
    signal.throwIfAborted();
    const problems = problemsOf(thrown);
    subject.tell("BackupFailed", problems[0]?.message ?? "", { trouble: true });
    return problems.map((each) => ({ ...each, severity: "warning", code: "backup-failed" }));
  }
}

/** The chores of a pass that failed with `thrown`. A cluster that is not as its spec says may still run. */
export async function carryOn(pass: Connected, thrown: unknown): Promise<void> {
  const { subject } = pass;
  if (hasCode(thrown, "cloud-unreachable", "cloud-unavailable", "login-refused", "keys-missing")) return;
  const hasData = subject.status.version && !hasCode(thrown, "kubernetes-unreachable");
  const chores = [look, renewKubeconfig, ...(hasData ? [backUp] : [])];
  for (const chore of chores) await chore(pass).catch((cause) => subject.log.warn(problemsOf(cause)[0]?.message));
}

async function look({ subject, options, credentials }: Connected): Promise<void> {
  subject.note(topologyStatus(await status(subject.name, options)));
  // These have just found the cluster, and those in the copy may have been revoked since.
  if (subject.status.cloud) await keepCopy(subject, credentials);
}
