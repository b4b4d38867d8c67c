import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { define } from "../define.ts";
import { FILES } from "../flags.ts";
import type { Run } from "../run.ts";
import { readSource } from "../target.ts";

export function validateCommand(run: Run): CommandUnknownOpts {
  return define("validate", {
    summary: "check a cluster file, offline",
    details:
      "Every mistake is reported at once. With --json it prints the cluster with its defaults filled in. Neither that nor --print shows a secret: a variable stands in its place.",
    examples: [
      "davit validate cluster.yaml",
      "davit validate prod.yaml --print",
      "davit validate capi/ --var-file dev.env --json",
    ],
  })
    .argument(...FILES)
    .option("--print", "print the cluster as one file, with its bases merged and its variables filled in")
    .action(async (files, flags) => {
      const { withholdSecrets } = await import("../../spec/secrets.ts");
      const { cluster } = withholdSecrets((await readSource(run, files)).cluster);
      const { importCluster } = await import("../../interop/import.ts");
      if (flags.print) run.answer({ cluster }, { data: importCluster({ cluster }) });
      else run.answer({ cluster }, { report: () => `${cluster.metadata.name} is valid.` });
    });
}
