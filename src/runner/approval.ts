// A run does only what passed preflight and was approved.

import { SECOND } from "../base/clock.ts";
import { failure } from "../base/problems.ts";
import { losses, withoutIDs } from "../cluster/changes.ts";
import type { Context } from "../cluster/context.ts";
import { planOutdated } from "../cluster/locked.ts";
import type { Change, Plan } from "../cluster/results.ts";
import type { Task } from "../cluster/task.ts";

/** An answer that comes sooner than this came from a program, and the plan is as fresh as a second one would be. */
const AT_ONCE = 2 * SECOND;

/** `slow` is a yes that took so long that the plan must be made again. */
export async function askApproval({ clock, options }: Context, plan: Plan): Promise<"no" | "yes" | "slow"> {
  const asked = clock.now();
  if (options.approve && !(await options.approve(plan))) return "no";
  return clock.now() - asked > AT_ONCE ? "slow" : "yes";
}

type Listed = readonly Pick<Task, "changes" | "implied">[];

/** The first thing that the tasks would destroy and that the approved plan did not list. */
export function findNewLoss(tasks: Listed, approved: Plan): string | undefined {
  const allowed = new Set(losses([...approved.changes, ...tasks.flatMap(({ implied = [] }) => implied)]));
  return losses(tasks.flatMap(({ changes }) => changes)).find((loss) => !allowed.has(loss));
}

export function assertWithin(tasks: Listed, approved: Plan): void {
  const extra = findNewLoss(tasks, approved);
  if (extra) throw planOutdated(`the ${extra}`);
}

/** After someone else's apply, even a harmless row that was not approved may undo that person's change. */
export function assertNothingNew({ name, changes }: Plan, approved: Plan): void {
  const extra = findNewRow(changes, approved.changes);
  if (!extra) return;
  const message = `Another run has changed ${name} since the plan was made, and this one would now ${extra.action} the ${extra.kind} ${extra.name}.`;
  throw failure("plan-outdated", message, {
    hint: "Update your file, and run the command again to see the new plan.",
  });
}

/** These come and go with time, and undo nothing. */
const ROUTINE = ["backup", "joinToken", "kubeletCertificate"];

/** The first row that the approved ones lack, field for field. */
export function findNewRow(changes: readonly Change[], approved: readonly Change[]): Change | undefined {
  const keyOf = ({ action, kind, name, fields = [] }: Change): string =>
    withoutIDs(JSON.stringify([action, kind, name, fields.map(({ field, from, to }) => [field, from, to])]));
  const allowed = new Set(approved.map(keyOf));
  return changes.find((change) => !ROUTINE.includes(change.kind) && !allowed.has(keyOf(change)));
}
