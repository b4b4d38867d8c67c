import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { define } from "../define.ts";
import { FILES } from "../flags.ts";
import type { Run } from "../run.ts";
import { readSource } from "../target.ts";

export function validateCommand(run: Run): CommandUnknownOpts {
  return define("validate", {
    summary: "check a cluster file, offline",
    details:
      "Every mistake is reported at once. With --json it prints the cluster with its defaults filled in, and a variable in the place of each secret.",
    examples: ["davit validate cluster.yaml", "davit validate capi/ --var-file dev.env --json"],
  })
    .argument(...FILES)
    .action(async (files) => {
      const { withholdSecrets } = await import("../../spec/secrets.ts");
      const { cluster } = withholdSecrets((await readSource(run, files)).cluster);
      run.answer({ cluster }, { report: () => `${cluster.metadata.name} is valid.` });
    });
}
