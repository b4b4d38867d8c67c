import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { printable } from "../../report/printable.ts";
import { consent } from "../change.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { filled, TARGET, YES } from "../flags.ts";
import type { Run } from "../run.ts";
import { readTarget, targetName } from "../target.ts";

export function stateCommand(run: Run): CommandUnknownOpts {
  const move = define("move", {
    summary: "move a cluster's keys and backups to another store",
    details: "It copies them from the current store, verifies the copy, and then deletes the originals.",
    examples: ["davit state move dev swift://davit/clusters", "davit state move dev ./keys --state swift://davit"],
  })
    .argument(...TARGET)
    .argument("<store>", "a folder, swift://CONTAINER/PREFIX, s3://BUCKET/PREFIX or kubernetes://NAMESPACE", filled)
    .option(...YES)
    .action(async (word, to, flags) => {
      const target = await readTarget(run, [word]);
      const name = targetName(target);
      const refusal = await consent(run, flags, `Move the keys of ${name} to ${to}?`);
      if (refusal) return run.answer({ problems: [refusal] });
      const { moveState } = await import("../../lifecycle/move-state.ts");
      const result = await withCloud(run, target, (options) => moveState(target, to, options));
      run.answer(result, {
        report: () => printable(`Moved ${name} to ${to}.`),
        next: run.flags.sandbox
          ? "The sandbox uses only its own store, so it no longer has these keys. `davit destroy` works without them."
          : "From now on, name that store with --state or DAVIT_STATE.",
      });
    });
  return define("state", {
    summary: "manage the store that holds clusters' keys",
    examples: ["davit state move dev swift://davit/clusters"],
  }).addCommand(move);
}
