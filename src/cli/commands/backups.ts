import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import type { Problem } from "../../base/problems.ts";
import type { BackupSummary } from "../../lifecycle/backups.ts";
import { backupsText } from "../../report/backups.ts";
import { consent } from "../change.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { filled, YES } from "../flags.ts";
import type { Run } from "../run.ts";

export function backupsCommand(run: Run): CommandUnknownOpts {
  return define("backups", {
    summary: "list backups, or purge those of a destroyed cluster",
    examples: ["davit backups list", "davit backups purge dev"],
  })
    .addCommand(listCommand(run))
    .addCommand(purgeCommand(run));
}

function listCommand(run: Run): CommandUnknownOpts {
  return define("list", {
    summary: "list the backups in the store, including those of destroyed clusters",
    examples: ["davit backups list", "davit backups list dev --json"],
  })
    .argument("[cluster]", "a cluster's name or id (default: all)", filled)
    .action(async (cluster) => {
      const { listBackups } = await import("../../lifecycle/backups.ts");
      const result = await withCloud(run, undefined, (options) => listBackups(cluster, options));
      if (result.backups.length === 0) return run.answer(result, { next: "The store has no such backups." });
      run.answer(result, { report: (paint) => backupsText(result.backups, run.host.clock.now(), paint) });
    });
}

function purgeCommand(run: Run): CommandUnknownOpts {
  return define("purge", {
    summary: "delete a destroyed cluster's backups and their key",
    details: "The backups of an existing cluster are kept, even if it has the same name.",
    examples: ["davit backups purge dev"],
  })
    .argument("<cluster>", "the destroyed cluster's name or id", filled)
    .option(...YES)
    .action(async (cluster, flags) => {
      const { purgeBackups } = await import("../../lifecycle/backups.ts");
      let refusal: Problem | undefined;
      async function approve(backups: BackupSummary[]): Promise<boolean> {
        if (!run.flags.json) run.show((paint) => `${backupsText(backups, run.host.clock.now(), paint)}\n`);
        refusal = await consent(run, flags, "Delete these backups? This cannot be undone.");
        return !refusal;
      }
      const result = await withCloud(run, undefined, (options) => purgeBackups(cluster, { ...options, approve }));
      if (refusal) return run.answer({ ...result, problems: [refusal] });
      run.answer(result, { report: () => "The backups are deleted." });
    });
}
