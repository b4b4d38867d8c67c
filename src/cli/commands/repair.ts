import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { change } from "../change.ts";
import { define } from "../define.ts";
import { FORCE_DRAIN, HTML, NO_BACKUP, TARGET, TARGETS, YES } from "../flags.ts";
import type { Run } from "../run.ts";
import { readTarget } from "../target.ts";

export function repairCommand(run: Run): CommandUnknownOpts {
  return define("repair", {
    summary: "start stopped machines and replace broken ones",
    details: "It refuses when too many machines are unhealthy at once, or when etcd could lose its quorum.",
    examples: ["davit repair dev", "davit repair dev --yes"],
  })
    .argument(...TARGETS)
    .option(...YES)
    .option(...NO_BACKUP)
    .option(...FORCE_DRAIN)
    .option(...HTML)
    .action(async (words, flags) => {
      const target = await readTarget(run, words);
      const { repair } = await import("../../lifecycle/repair.ts");
      await change(run, { target, flags }, (options) => repair(target, { ...options, forceDrain: flags.forceDrain }));
    });
}

export function replaceCommand(run: Run): CommandUnknownOpts {
  return define("replace", {
    summary: "replace machines or whole pools with new ones",
    details: "New control-plane machines have new certificates.",
    examples: ["davit replace dev dev-general-1", "davit replace dev general --yes"],
  })
    .argument(...TARGET)
    .argument("<machine-or-pool...>", "machines from `davit status`, or pools from the file")
    .option(...YES)
    .option(...NO_BACKUP)
    .option(...FORCE_DRAIN)
    .option(...HTML)
    .action(async (word, names, flags) => {
      const target = await readTarget(run, [word]);
      const { replace } = await import("../../lifecycle/repair.ts");
      await change(run, { target, flags }, (options) =>
        replace(target, names, { ...options, forceDrain: flags.forceDrain }),
      );
    });
}
