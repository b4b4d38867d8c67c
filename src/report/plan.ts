import { hasErrors } from "../base/problems.ts";
import type { Action, Change, Plan } from "../cluster/results.ts";
import { oneLine, printable } from "./printable.ts";
import { folded } from "./series.ts";
import { type Colour, columns, indented, type Paint, paragraphs, table } from "./style.ts";
import { byPurpose, fieldChange, QUOTA_HEAD, quotaRows, SIGNS, spelt, tally } from "./words.ts";

const COLOURS: Record<Action, Colour> = { create: "green", update: "yellow", replace: "magenta", delete: "red" };
const DIFF_COLOURS: Record<string, Colour> = { "+": "green", "-": "red" };

export function planText(untrusted: Plan, paint: Paint): string {
  const plan = printable(untrusted);
  const shown = folded(plan.changes);
  const rows = columns(
    shown.map((change) => rowOf(change, paint)),
    36,
  );
  const rowByChange = new Map(shown.map((change, index) => [change, rows[index] ?? ""]));
  const groups = byPurpose(shown).map(({ title, changes }) => [
    paint("bold", title),
    ...indented(changes.flatMap((change) => [rowByChange.get(change) ?? "", ...indented(linesOf(change, paint), 4)])),
  ]);
  const quota = quotaRows(plan.quota).map(({ cells, exceeded }) =>
    exceeded ? [...cells, paint("red", "exceeded")] : cells,
  );
  return paragraphs(...groups, quota.length > 0 ? table(QUOTA_HEAD, quota, paint) : [], [paint("bold", verdict(plan))]);
}

/** The plan in one sentence. */
export function verdict({ name, changes, problems }: Plan): string {
  // A reviewer may read no more than this, and apply also makes the changes that a read-only plan cannot see.
  const caveat = problems.some(({ code }) => code === "plan-partial") ? ", as far as a read-only plan can see" : "";
  if (!hasErrors(problems)) return `Plan for ${name}: ${tally(changes)}${caveat}.`;
  return `Plan for ${name}: ${changes.length > 0 ? `${tally(changes)}, but it ` : ""}cannot be applied.`;
}

function rowOf({ action, kind, name, summary = "", destructive }: Change, paint: Paint): string[] {
  const remarks = [destructive ? paint("red", `${action}, destructive`) : "", paint("dim", summary)];
  return [paint(COLOURS[action], `${SIGNS[action]} ${spelt(kind)}`), name, remarks.filter(Boolean).join("  ")];
}

function linesOf(change: Change, paint: Paint): string[] {
  const shown = (line: string): string => paint(DIFF_COLOURS[line.charAt(0)] ?? "dim", line);
  return detailsOf(change).flatMap(({ text, diff }) => [text, ...indented(diff.map(shown))]);
}

/** Why it happens, and the old and new values. A text that changes has the lines of its diff. */
export function detailsOf({ reason, fields = [] }: Change): { text: string; diff: string[] }[] {
  const named = new Set(fields.map(({ field }) => field.replace(/[ .[].*/s, "")));
  const saidByFields = reason === `${[...named].join(", ")} changed`;
  return [
    ...(reason && !saidByFields ? [{ text: oneLine(reason), diff: [] }] : []),
    ...fields.map((each) => ({ text: oneLine(fieldChange(each)), diff: each.diff?.split("\n") ?? [] })),
  ];
}
