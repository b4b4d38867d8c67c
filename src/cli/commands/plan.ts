import { rm } from "node:fs/promises";
import { type CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import { checkAbsent, writeWhole } from "../../base/files.ts";
import { failure } from "../../base/problems.ts";
import type { Plan } from "../../cluster/results.ts";
import { planMarkdown } from "../../report/markdown.ts";
import { planText } from "../../report/plan.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { DELETE_VOLUMES, FILES, FORCE_DRAIN, filled, HTML, until } from "../flags.ts";
import { checkPagePath, writePage } from "../page.ts";
import type { Run } from "../run.ts";
import { readSource, readTarget } from "../target.ts";

export const MAX_PLAN_BYTES = 64 * 2 ** 20;

export function planCommand(run: Run): CommandUnknownOpts {
  return define("plan", {
    summary: "run preflight, and show what apply would change",
    details: "It writes nothing to the cloud.",
    examples: [
      "davit plan cluster.yaml",
      "davit plan cluster.yaml --check --markdown",
      "davit plan cluster.yaml --html plan.html",
      "davit plan cluster.yaml --read-only --out reviewed.json",
      "davit plan dev --destroy",
    ],
  })
    .argument(...FILES)
    .option("--check", "exit with 2 if there are changes")
    .addOption(new Option("--destroy", "plan a destroy instead; takes a cluster's name too").conflicts("until"))
    .option(...DELETE_VOLUMES)
    .addOption(until)
    .option(...FORCE_DRAIN)
    .addOption(new Option("--out <file>", "save the plan, for `apply --plan`").argParser(filled).conflicts("destroy"))
    .addOption(new Option("--read-only", "plan without the store, and with a read-only login").conflicts("destroy"))
    .addOption(
      new Option("--viewer-kubeconfig <file>", "with --read-only, also read nodes, pods and add-ons")
        .argParser(filled)
        .implies({ readOnly: true })
        .conflicts("destroy"),
    )
    .option("--markdown", "print the plan as Markdown")
    .option(...HTML)
    .action(async (files, { check, destroy, deleteVolumes, markdown, html, out, ...flags }) => {
      if (deleteVolumes && !destroy) {
        throw failure("usage-invalid", "Only a destroy deletes volumes.", {
          hint: "Add --destroy, or drop --delete-volumes.",
        });
      }
      await checkPagePath(html);
      if (out) await clearPlanFile(out);
      const target = destroy ? await readTarget(run, files) : await readSource(run, files);
      const { readText } = await import("../../base/text.ts");
      const viewerKubeconfig = flags.viewerKubeconfig && (await readText(flags.viewerKubeconfig));
      const { saved, ...result } = await withCloud(run, target, async (options): Promise<Plan & { saved?: string }> => {
        if (destroy || typeof target === "string")
          return (await import("../../lifecycle/destroy.ts")).planDestroy(target, { ...options, deleteVolumes });
        const { plan, savePlan } = await import("../../lifecycle/plan.ts");
        return (out ? savePlan : plan)(target, { ...options, ...flags, viewerKubeconfig });
      });
      if (out && saved) await writeWhole(out, saved);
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

/** An earlier plan must not outlive one that fails, and a mistyped path must not cost any other file. */
async function clearPlanFile(path: string): Promise<void> {
  const { readText } = await import("../../base/text.ts");
  const text = await readText(path, { maxBytes: MAX_PLAN_BYTES }).catch(() => "");
  if (text.startsWith('{\n  "format": "davit-plan"')) await rm(path);
  await checkAbsent(path, "The existing file is not a saved plan, so choose another path.");
}
