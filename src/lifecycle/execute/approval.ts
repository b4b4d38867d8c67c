// A run does only what passed preflight and was approved.
import { SECOND } from "../../base/clock.ts";
import { DavitError, failure, hasErrors } from "../../base/problems.ts";
import { losses } from "../../cluster/changes.ts";
import type { Context } from "../../cluster/context.ts";
import type { Plan } from "../../cluster/results.ts";

/** An answer that comes sooner than this came from a program, and the plan is as fresh as a second one would be. */
const AT_ONCE = 2 * SECOND;

/** `slow` is a yes that took so long that the plan must be made again. */
export async function askApproval({ clock, options }: Context, plan: Plan): Promise<"no" | "yes" | "slow"> {
  const asked = clock.now();
  if (options.approve && !(await options.approve(plan))) return "no";
  return clock.now() - asked > AT_ONCE ? "slow" : "yes";
}

/** Throws preflight's errors, if there are any. */
export function passed<Assessed extends { plan: Plan }>(assessed: Assessed): Assessed {
  if (hasErrors(assessed.plan.problems)) throw new DavitError(assessed.plan.problems);
  return assessed;
}

/** Throws if a plan made anew would destroy something that the approved one did not list. */
export function assertWithin(plan: Plan, approved: Plan): void {
  const allowed = new Set(losses(approved.changes));
  const extra = losses(plan.changes).find((loss) => !allowed.has(loss));
  if (extra) throw planOutdated(`the ${extra}`);
}

export function planOutdated(what: string): DavitError {
  const message = `Since the plan was made, the cloud has changed so that ${what} would be deleted too.`;
  return failure("plan-outdated", message, { hint: "Run the command again to see the new plan." });
}
