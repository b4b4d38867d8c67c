import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { checkAbsent, writeWhole } from "../../base/files.ts";
import { hasErrors } from "../../base/problems.ts";
import { printable } from "../../report/printable.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { filled, oneOf, repeated, wholeNumber } from "../flags.ts";
import type { Run } from "../run.ts";
import { suggested } from "../shell.ts";

export function initCommand(run: Run): CommandUnknownOpts {
  return define("init", {
    summary: "inspect the cloud, ask a few questions, and write a cluster file",
    details:
      "Each question has a flag; --name names the cluster and --cloud chooses the cloud. The file's JSON Schema is " +
      "written beside it, for editors. With no terminal, no --yes and no file named, it prints the file instead.",
    examples: ["davit init", "davit init --sandbox --yes", "davit init prod.yaml --name prod --flavor m1.large --yes"],
  })
    .argument("[file]", "the new file, or - for stdout (default: cluster.yaml)", filled)
    .option("-y, --yes", "accept every proposed answer")
    .option("--region <name>", "the region, if the cloud has several", filled)
    .option("--kubernetes-version <version>", "default: the image's version, or else a current one", filled)
    .option("--image <name>", "the image of every machine", filled)
    .option("--flavor <name>", "the flavor of every machine", filled)
    .option("--network <name>", "use this existing network", filled)
    .option("--external-network <name>", "the network for the router and floating IP", filled)
    .option("--dns <address>", "a name server for a new network (default: another subnet's); may be repeated", repeated)
    .addOption(oneOf("--endpoint <type>", "what serves the API", ["loadBalancer", "vip", "node"]))
    .option("--allow-cidr <range>", "who may reach the API (default: anyone); may be repeated", repeated)
    .option("--control-plane <count>", "how many control-plane machines", wholeNumber(1, 9))
    .option("--workers <count>", "how many workers", wholeNumber(0, 5000))
    .action(async (named, given) => {
      const path = named ?? (given.yes || run.interactive ? "cluster.yaml" : "-");
      const file = path === "-" ? undefined : path;
      if (file) await checkAbsent(file, "Name another file, as in `davit init other.yaml`.");
      const { draft } = await import("../init/draft.ts");
      const result = await withCloud(run, undefined, (options) => draft(run, given, options));
      const problems = result.problems.map((problem) => ({ ...problem, file: problem.line ? file : undefined }));
      if (!file) return run.answer({ ...result, problems }, { data: result.yaml });

      await writeWhole(file, result.yaml);
      await writeSchemaBeside(file);
      const steps = ["plan", "apply"].map((command) => suggested(run, command, file));
      const next = [`\n${hasErrors(problems) ? "Correct the file, and then run:" : "Next:"}`, ...steps].join("\n  ");
      run.answer({ ...result, file, problems }, { report: () => printable(`Wrote ${file}.`), next });
    });
}

async function writeSchemaBeside(file: string): Promise<void> {
  const { SCHEMA_FILE } = await import("../init/file.ts");
  const { jsonSchema } = await import("../../spec/json-schema.ts");
  const path = join(dirname(file), SCHEMA_FILE);
  if (!existsSync(path)) await writeWhole(path, `${JSON.stringify(jsonSchema(), null, 2)}\n`);
}
