import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { define } from "../define.ts";
import { FILES } from "../flags.ts";
import type { Run } from "../run.ts";
import { readSource } from "../target.ts";

export function validateCommand(run: Run): CommandUnknownOpts {
  return define("validate", {
    summary: "check a cluster file, offline",
    details:
      "All mistakes are reported at once. --json prints the cluster with its defaults. Both --json and --print show a variable in place of each secret.",
    examples: [
      "davit validate cluster.yaml",
      "davit validate prod.yaml --print",
      "davit validate capi/ --var-file dev.env --json",
    ],
  })
    .argument(...FILES)
    .option("--print", "print the file with its bases merged and variables substituted")
    .action(async (files, flags) => {
      const { withholdSecrets } = await import("../../spec/secrets.ts");
      const { cluster } = withholdSecrets((await readSource(run, files)).cluster);
      const { importCluster } = await import("../../interop/import.ts");
      if (flags.print) run.answer({ cluster }, { data: importCluster({ cluster }) });
      else run.answer({ cluster }, { report: () => `${cluster.metadata.name} is valid.` });
    });
}
