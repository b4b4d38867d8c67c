// What every command that changes a cluster does: show the plan, ask, show progress, and sum up.

import { listed } from "../base/listed.ts";
import { DavitError, error, type Problem } from "../base/problems.ts";
import type { WriteOptions } from "../cluster/options.ts";
import type { Outcome, Plan } from "../cluster/results.ts";
import { planText } from "../report/plan.ts";
import { printable } from "../report/printable.ts";
import { duration, spelt, tally } from "../report/words.ts";
import { askToGoAhead } from "./ask.ts";
import { withCloud } from "./cloud.ts";
import { checkPagePath, writePage } from "./page.ts";
import { withProgress } from "./progress.ts";
import type { Run } from "./run.ts";
import { type CommandTarget, targetName } from "./target.ts";

interface Request {
  target: CommandTarget;
  flags: { yes?: boolean; html?: string; backup?: boolean; refuseDestructive?: boolean };
  question?: string;
  /** What to do next, after a run that was approved or had nothing to do. */
  next?: (outcome: Outcome) => string | Promise<string>;
}

export async function change(
  run: Run,
  { target, flags, question = `Change ${targetName(target)}?`, next }: Request,
  work: (options: WriteOptions) => Promise<Outcome>,
): Promise<void> {
  await checkPagePath(flags.html);
  let shown: Plan | undefined;
  let refusal: Problem | undefined;

  const outcome = await withProgress(run, async (progress) => {
    // It is asked again for a second plan, when Kubernetes had to answer or the autoscaler had to add a machine first.
    async function approve(plan: Plan): Promise<boolean> {
      progress.pause();
      if (shown) run.say("\nDavit can now plan the rest:\n");
      shown = plan;
      if (!run.flags.json || (run.interactive && !flags.yes)) run.show((paint) => `${planText(plan, paint)}\n`);
      run.tell(plan.problems);
      refusal = (flags.refuseDestructive && refuseLosses(plan)) || (await consent(run, flags, question));
      if (!refusal) run.afterInterrupt = "Completed steps are kept. Run the same command again to resume.";
      return !refusal;
    }
    try {
      return await withCloud(run, target, (options) =>
        work({ ...options, approve, backup: flags.backup, onProgress: progress.onProgress }),
      );
    } catch (thrown) {
      progress.pause();
      const problems = thrown instanceof DavitError ? [...thrown.problems] : [];
      if (shown) await writePage(run, flags.html, { ...shown, problems, applied: false, timeline: progress.spans });
      throw thrown;
    }
  });

  await writePage(run, flags.html, outcome);
  if (refusal) return run.answer({ ...outcome, problems: [...outcome.problems, refusal] });
  run.answer(outcome, { report: (paint) => paint("bold", summaryOf(outcome)), next: await next?.(outcome) });
}

function refuseLosses({ changes }: Plan): Problem | undefined {
  const lost = changes
    .filter(({ destructive }) => destructive)
    .map(({ action, kind, name }) => `${action} the ${spelt(kind)} ${name}`);
  const hint = "If you intend that, apply without --refuse-destructive.";
  return lost.length > 0
    ? error("plan-destructive", `The plan would ${listed(lost)}, so it was not applied.`, { hint })
    : undefined;
}

/** Undefined if the user agrees, and otherwise why nothing is written. */
export async function consent(run: Run, { yes }: { yes?: boolean }, question: string): Promise<Problem | undefined> {
  if (yes) return undefined;
  if (!run.interactive) {
    return error("approval-missing", "Davit needs confirmation, and there is no terminal to ask at.", {
      hint: "Add --yes to go ahead.",
    });
  }
  if (await askToGoAhead(run, question)) return undefined;
  return error("approval-refused", "Cancelled, because the answer was not yes.", {
    hint: "Run it again to go ahead.",
  });
}

function summaryOf({ name, changes, applied, timeline }: Outcome): string {
  if (!applied) return printable(`${name}: nothing to do.`);
  const began = timeline.reduce((first, { start }) => Math.min(first, start), Infinity);
  const took = timeline.reduce((most, { end }) => Math.max(most, end - began), 0);
  return printable(`${name}: ${tally(changes, "done")}${took > 0 ? ` in ${duration(took)}` : ""}.`);
}
