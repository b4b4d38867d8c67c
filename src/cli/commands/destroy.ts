import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { change } from "../change.ts";
import { define } from "../define.ts";
import { DELETE_VOLUMES, NO_BACKUP, TARGETS, YES } from "../flags.ts";
import type { Run } from "../run.ts";
import { readTarget, targetName } from "../target.ts";

export function destroyCommand(run: Run): CommandUnknownOpts {
  return define("destroy", {
    summary: "delete a cluster and its cloud resources",
    details:
      "Resources that you supplied are kept, and so are persistent volumes. If Kubernetes answers, Davit takes a backup first.",
    examples: ["davit destroy dev", "davit destroy cluster.yaml --yes --delete-volumes"],
  })
    .argument(...TARGETS)
    .option(...YES)
    .option(...NO_BACKUP)
    .option(...DELETE_VOLUMES)
    .action(async (words, flags) => {
      const target = await readTarget(run, words);
      const { destroy } = await import("../../lifecycle/destroy.ts");
      const question = `Destroy ${targetName(target)}? This cannot be undone.`;
      await change(run, { target, flags, question }, (options) =>
        destroy(target, { ...options, deleteVolumes: flags.deleteVolumes }),
      );
    });
}
