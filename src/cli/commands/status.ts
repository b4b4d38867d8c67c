import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { statusText } from "../../report/status.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { HTML, TARGETS } from "../flags.ts";
import { checkPagePath, writePage } from "../page.ts";
import type { Run } from "../run.ts";
import { readTarget } from "../target.ts";

export function statusCommand(run: Run): CommandUnknownOpts {
  return define("status", {
    summary: "show the health of a cluster's servers, nodes, etcd and add-ons",
    details: "It lists each fault first, with its likely cause and fix. For scripts, --json has `healthy`.",
    examples: ["davit status dev", "davit status cluster.yaml --html status.html", "davit status dev --json"],
  })
    .argument(...TARGETS)
    .option("--check", "exit with 2 if the cluster is unhealthy or a backup is overdue")
    .option(...HTML)
    .action(async (words, { check, html }) => {
      await checkPagePath(html);
      const target = await readTarget(run, words);
      const { status } = await import("../../lifecycle/status.ts");
      const result = await withCloud(run, target, (options) => status(target, options));
      await writePage(run, html, result);
      const isWell = result.healthy && !result.problems.some(({ code }) => code === "backup-overdue");
      // The report leads with the problems, so they are not told again after it.
      const rest = run.flags.json ? result : { ...result, problems: [] };
      run.answer(rest, {
        report: (paint) => statusText(run.withoutExpected(result), paint, run.host.clock.now()),
        exitCode: check && !isWell ? 2 : 0,
      });
    });
}
