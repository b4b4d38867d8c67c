import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { Option } from "@commander-js/extra-typings";
import { failure } from "../../base/problems.ts";
import { planMarkdown } from "../../report/markdown.ts";
import { planText } from "../../report/plan.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { DELETE_VOLUMES, FILES, FORCE_DRAIN, HTML, until } from "../flags.ts";
import { checkPagePath, writePage } from "../page.ts";
import type { Run } from "../run.ts";
import { readSource, readTarget } from "../target.ts";

export function planCommand(run: Run): CommandUnknownOpts {
  return define("plan", {
    summary: "show what apply would change, and whether the cloud can take it",
    details: "It writes nothing to the cloud.",
    examples: [
      "davit plan cluster.yaml",
      "davit plan cluster.yaml --check --markdown",
      "davit plan cluster.yaml --html plan.html",
      "davit plan dev --destroy",
    ],
  })
    .argument(...FILES)
    .option("--check", "exit with 2 if there are changes")
    .addOption(new Option("--destroy", "plan a destroy instead; the cluster's name will do").conflicts("until"))
    .option(...DELETE_VOLUMES)
    .addOption(until)
    .option(...FORCE_DRAIN)
    .option("--markdown", "print it for a pull request")
    .option(...HTML)
    .action(async (files, { check, destroy, deleteVolumes, until, forceDrain, markdown, html }) => {
      if (deleteVolumes && !destroy) {
        throw failure("usage-invalid", "Only a destroy deletes volumes.", {
          hint: "Add --destroy, or drop --delete-volumes.",
        });
      }
      await checkPagePath(html);
      const target = destroy ? await readTarget(run, files) : await readSource(run, files);
      const result = await withCloud(run, target, async (options) =>
        destroy || typeof target === "string"
          ? (await import("../../lifecycle/destroy.ts")).planDestroy(target, { ...options, deleteVolumes })
          : (await import("../../lifecycle/plan.ts")).plan(target, { ...options, until, forceDrain }),
      );
      await writePage(run, html, result);
      const comment = markdown && planMarkdown(run.withoutExpected(result));
      run.answer(
        { ...result, markdown: comment },
        {
          report: (paint) => comment ?? planText(result, paint),
          exitCode: check && result.changes.length > 0 ? 2 : 0,
        },
      );
    });
}
