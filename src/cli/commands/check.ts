import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { checkText } from "../../report/check.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { duration, filled, TARGETS, wholeNumber } from "../flags.ts";
import { withProgress } from "../progress.ts";
import type { Run } from "../run.ts";
import { readTarget } from "../target.ts";

export function checkCommand(run: Run): CommandUnknownOpts {
  return define("check", {
    summary: "test a cluster's networking, DNS, Services, logs and exec with real pods",
    details: "It works in a namespace of its own, which it removes. It exits with 2 if a check fails.",
    examples: ["davit check dev", "davit check dev --load-balancer --volume", "davit check dev --json"],
  })
    .argument(...TARGETS)
    .option("--load-balancer", "also test a LoadBalancer Service, which briefly uses quota")
    .option("--volume", "also test a 1 GiB volume, which briefly uses quota")
    .option("--nodes <count>", "run on at most this many nodes (default: 10)", wholeNumber(2, 100))
    .option("--image <image>", "use this busybox image", filled)
    .option("--timeout <duration>", "how long to wait for pods, a load balancer or a volume (default: 5m)", duration)
    .action(async (words, chosen) => {
      const target = await readTarget(run, words);
      const { check } = await import("../../lifecycle/check.ts");
      const result = await withProgress(run, ({ onProgress }) =>
        withCloud(run, target, (options) => check(target, { ...options, ...chosen, onProgress })),
      );
      run.answer(result, { report: (paint) => checkText(result, paint), exitCode: result.passed ? 0 : 2 });
    });
}
