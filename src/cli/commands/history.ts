import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { listed } from "../../base/listed.ts";
import { failure } from "../../base/problems.ts";
import { printable } from "../../report/printable.ts";
import { table } from "../../report/style.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { TARGETS, wholeNumber } from "../flags.ts";
import type { Run } from "../run.ts";
import { readTarget, targetName } from "../target.ts";

export function historyCommand(run: Run): CommandUnknownOpts {
  return define("history", {
    summary: "show who changed a cluster, when, and which fields",
    details: "Davit keeps the last 50 runs that changed something, including interrupted ones.",
    examples: ["davit history prod", "davit history prod --show 12 > cluster.yaml"],
  })
    .argument(...TARGETS)
    .option("--show <number>", "print the file that this run applied, without secrets", wholeNumber(1, 1e9))
    .action(async (words, { show }) => {
      const target = await readTarget(run, words);
      const { history } = await import("../../lifecycle/history.ts");
      const { history: items } = await withCloud(run, target, (options) => history(target, options));
      if (show === undefined) {
        const runs = items.map(({ cluster, ...item }) => item);
        if (runs.length === 0) return run.answer({ history: runs }, { next: "No run has been recorded yet." });
        const rows = printable(runs).map(({ number, at, by, command, plan, finished, changed }) => [
          `${number}`,
          at.replace(/\.\d+Z$/, "Z"),
          by,
          finished ? command : `${command} (unfinished)`,
          plan,
          listed(changed),
        ]);
        const head = ["Run", "Began", "By", "Command", "Plan", "Changed"];
        return run.answer({ history: runs }, { report: (paint) => table(head, rows, paint).join("\n") });
      }
      const item = items.find(({ number }) => number === show);
      if (!item) {
        const hint =
          items.length > 0
            ? `The history has runs ${items[0]?.number} to ${items.at(-1)?.number}.`
            : "The history is empty.";
        throw failure("usage-invalid", `The history of ${targetName(target)} has no run ${show}.`, { hint });
      }
      const data = (await import("../../interop/import.ts")).importCluster(item);
      run.answer({ ...item, yaml: data }, { data });
    });
}
