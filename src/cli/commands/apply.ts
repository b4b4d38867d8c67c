import { type CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import { failure } from "../../base/problems.ts";
import type { Outcome } from "../../cluster/results.ts";
import { change } from "../change.ts";
import { define } from "../define.ts";
import { CATCH_UP, FILES, FORCE_DRAIN, filled, HTML, NO_BACKUP, until, YES } from "../flags.ts";
import type { Run } from "../run.ts";
import { suggested } from "../shell.ts";
import { chooseWords, readSource } from "../target.ts";
import { MAX_PLAN_BYTES } from "./plan.ts";

export function applyCommand(run: Run): CommandUnknownOpts {
  return define("apply", {
    summary: "create, scale or upgrade a cluster, and fix drift",
    details:
      "It shows the plan and asks before it changes anything. If you stop it, the next run resumes. " +
      "For --until, `prerequisites` is everything except the machines, `servers` ends when the servers are ACTIVE, and " +
      "`ready`, the default, ends when every node is Ready and the add-ons are installed.",
    examples: [
      "davit apply cluster.yaml",
      "davit apply cluster.yaml --yes --html run.html",
      "davit apply --plan reviewed.json",
      "davit apply cluster.yaml --until prerequisites",
    ],
  })
    .argument("[file...]", FILES[1])
    .option(...YES)
    .option(...NO_BACKUP)
    .addOption(
      new Option("--plan <file>", "apply a plan that `plan --out` saved, without asking")
        .argParser(filled)
        .conflicts(["until", "rotateCredential", "catchUp"]),
    )
    .option("--refuse-destructive", "fail without changing anything if the plan is destructive")
    .addOption(until)
    .option(...FORCE_DRAIN)
    .option("--rotate-credential", "give the cluster a new application credential")
    .option(...CATCH_UP)
    .option(...HTML)
    .action(async (files, flags) => {
      if (flags.plan) return applySaved(run, flags.plan, files, flags);
      if (files.length === 0) {
        throw failure("usage-invalid", "Name the cluster's file.", {
          hint: "Give a file, or a saved plan with --plan.",
        });
      }
      const { until = "ready", forceDrain, rotateCredential, catchUp } = flags;
      const target = await readSource(run, files);
      const { apply } = await import("../../lifecycle/apply.ts");
      // With hundreds of machines, V8 would otherwise hold a fifth more memory, for no gain in time.
      (await import("node:v8")).setFlagsFromString("--optimize-for-size");
      await change(
        run,
        {
          target,
          flags,
          async next(outcome) {
            if (until !== "ready") return `Stopped at ${until}. Run apply without --until for the rest.`;
            return outcome.applied ? howToUse(run, chooseWords(outcome.name, files), outcome) : "";
          },
        },
        (options) => apply(target, { ...options, until, forceDrain, rotateCredential, catchUp }),
      );
    });
}

async function applySaved(
  run: Run,
  path: string,
  files: readonly string[],
  flags: { html?: string; backup?: boolean; forceDrain?: boolean; refuseDestructive?: boolean },
): Promise<void> {
  const { readText } = await import("../../base/text.ts");
  const text = await readText(path, { maxBytes: MAX_PLAN_BYTES });
  const { applyPlan } = await import("../../lifecycle/saved-plan.ts");
  const { cluster } = (await import("../../lifecycle/plan-format.ts")).decodeSavedPlan(text);
  const source = files.length > 0 ? await readSource(run, files) : undefined;
  await change(run, { target: source ?? cluster.metadata.name, flags: { ...flags, yes: true } }, (options) =>
    applyPlan(text, { ...options, source, forceDrain: flags.forceDrain }),
  );
}

/** Behind a bastion, the only way to the API that is known to work is the one that Davit took. */
function howToUse(run: Run, cluster: readonly string[], { name, endpoint, bastion }: Outcome): string {
  const { sandbox, state } = run.flags;
  const direct = [
    suggested(run, "kubeconfig", ...cluster, "--exec", "--merge"),
    ...(sandbox ? [`${suggested({ flags: { state } }, "sandbox")}   # in another terminal`] : []),
    "kubectl get nodes",
  ];
  // It takes one word for the cluster.
  const tunnel = `${suggested(run, "tunnel", ...(cluster.length > 1 ? [name, "--name", name] : cluster))} -- kubectl get nodes`;
  const commands = [suggested(run, "status", ...cluster), ...(bastion ? [tunnel] : direct)];
  return [`\nIts API is at ${endpoint.url}${bastion ? ", behind its bastion" : ""}. To use it:`, ...commands].join(
    "\n  ",
  );
}
