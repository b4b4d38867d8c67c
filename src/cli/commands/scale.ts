import { type CommandUnknownOpts, InvalidArgumentError } from "@commander-js/extra-typings";
import { change } from "../change.ts";
import { define } from "../define.ts";
import { FORCE_DRAIN, HTML, repeated, TARGET, YES } from "../flags.ts";
import type { Run } from "../run.ts";
import { readTarget } from "../target.ts";

export function scaleCommand(run: Run): CommandUnknownOpts {
  return define("scale", {
    summary: "resize an autoscaled pool",
    details:
      "The autoscaler continues from that size, and removes machines that stay idle. To keep them, raise the pool's min.",
    examples: ["davit scale dev general 5", "davit scale dev general 3 --remove dev-general-2 --yes"],
  })
    .argument(...TARGET)
    .argument("<pool>", "a pool with `autoscaling`")
    .argument("<count>", "the new size, between the pool's min and max", wholeNumber)
    .option("--remove <machine>", "a machine to delete; may be repeated", repeated)
    .option(...YES)
    .option(...FORCE_DRAIN)
    .option(...HTML)
    .action(async (word, pool, count, flags) => {
      const target = await readTarget(run, [word]);
      const { scale } = await import("../../lifecycle/scale.ts");
      const { remove, forceDrain } = flags;
      await change(run, { target, flags }, (options) => scale(target, pool, count, { ...options, remove, forceDrain }));
    });
}

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}
