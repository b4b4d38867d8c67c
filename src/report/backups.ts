import { DAY, HOUR, MINUTE } from "../base/clock.ts";
import type { BackupSummary } from "../lifecycle/backups.ts";
import { printable } from "./printable.ts";
import { type Paint, table } from "./style.ts";

export function backupsText(backups: readonly BackupSummary[], now: number, paint: Paint): string {
  const rows = printable(backups).map(({ cluster, clusterID, destroyed, entry, takenAt }) => [
    cluster ?? "-",
    clusterID,
    entry,
    ageText(now - Date.parse(takenAt)),
    destroyed ? "cluster destroyed" : "",
  ]);
  return table(["Cluster", "ID", "Backup", "Age", ""], rows, paint).join("\n");
}

export function ageText(age: number): string {
  const [unit, letter] = age >= 2 * DAY ? [DAY, "d"] : age >= 2 * HOUR ? [HOUR, "h"] : [MINUTE, "m"];
  return `${Math.max(0, Math.floor(age / unit))}${letter}`;
}
