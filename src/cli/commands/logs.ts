import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { printable } from "../../report/printable.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { TARGET, wholeNumber } from "../flags.ts";
import type { Run } from "../run.ts";
import { readTarget } from "../target.ts";

export function logsCommand(run: Run): CommandUnknownOpts {
  return define("logs", {
    summary: "print a machine's console log",
    details: "It comes from Nova, so it works when the machine has no network.",
    examples: ["davit logs dev dev-general-1", "davit logs dev dev-general-1 --lines 50"],
  })
    .argument(...TARGET)
    .argument("<machine>", "a name from `davit status`")
    .option("-n, --lines <count>", "print only the last lines", wholeNumber(1, 1_000_000))
    .action(async (word, machine, { lines }) => {
      const target = await readTarget(run, [word]);
      const { logs } = await import("../../lifecycle/logs.ts");
      const result = await withCloud(run, target, (options) => logs(target, machine, { ...options, lines }));
      run.answer(result, { report: () => printable(result.log).trimEnd() });
    });
}
