import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { define } from "../define.ts";
import { FILES } from "../flags.ts";
import type { Run } from "../run.ts";
import { readSource } from "../target.ts";

export function importCommand(run: Run): CommandUnknownOpts {
  return define("import", {
    summary: "convert Cluster API manifests to a cluster file",
    details:
      "Each field is converted, reported as ignored, or refused. Pass --cni and --cloud-controller to add those.",
    examples: [
      "davit import capi/ > cluster.yaml",
      "davit import template.yaml --var CLUSTER_NAME=dev --var-file dev.env --cni calico",
    ],
  })
    .argument(...FILES)
    .option("--with-secrets", "include passwords in plain text")
    .action(async (files, { withSecrets }) => {
      const source = await readSource(run, files);
      const { importCluster, reportWithheld } = await import("../../interop/import.ts");
      const { withholdSecrets } = await import("../../spec/secrets.ts");
      const { cluster, secrets } = withSecrets ? { ...source, secrets: [] } : withholdSecrets(source.cluster);
      const data = importCluster({ cluster });
      run.answer({ cluster, yaml: data, problems: reportWithheld(secrets) }, { data });
    });
}
