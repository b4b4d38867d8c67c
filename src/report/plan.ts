import { hasErrors } from "../base/problems.ts";
import type { Action, Change, Plan } from "../cluster/results.ts";
import { oneLine, printable } from "./printable.ts";
import { folded } from "./series.ts";
import { type Colour, columns, indented, type Paint, paragraphs, table } from "./style.ts";
import { byPurpose, fieldChange, QUOTA_HEAD, quotaRows, SIGNS, spelt, tally } from "./words.ts";

const COLOURS: Record<Action, Colour> = { create: "green", update: "yellow", replace: "magenta", delete: "red" };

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
    ...indented(changes.flatMap((change) => [rowByChange.get(change) ?? "", ...indented(detailsOf(change), 4)])),
  ]);
  const quota = quotaRows(plan.quota).map(({ cells, exceeded }) =>
    exceeded ? [...cells, paint("red", "exceeded")] : cells,
  );
  return paragraphs(...groups, quota.length > 0 ? table(QUOTA_HEAD, quota, paint) : [], [paint("bold", verdict(plan))]);
}

/** The plan in one sentence. */
export function verdict({ name, changes, problems }: Plan): string {
  if (!hasErrors(problems)) return `Plan for ${name}: ${tally(changes)}.`;
  return `Plan for ${name}: ${changes.length > 0 ? `${tally(changes)}, but it ` : ""}cannot be applied.`;
}

function rowOf({ action, kind, name, summary = "", destructive }: Change, paint: Paint): string[] {
  const remarks = [destructive ? paint("red", `${action}, destructive`) : "", paint("dim", summary)];
  return [paint(COLOURS[action], `${SIGNS[action]} ${spelt(kind)}`), name, remarks.filter(Boolean).join("  ")];
}

/** Why it happens, and the old and new values. */
export function detailsOf({ reason, fields = [] }: Change): string[] {
  const saidByFields = reason === `${fields.map(({ field }) => field).join(", ")} changed`;
  return [...(reason && !saidByFields ? [reason] : []), ...fields.map(fieldChange)].map(oneLine);
}
