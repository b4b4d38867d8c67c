import type { Problem } from "../base/problems.ts";
import type { Change, Plan } from "../cluster/results.ts";
import { detailsOf, verdict } from "./plan.ts";
import { oneLine, printable } from "./printable.ts";
import { folded } from "./series.ts";
import { paragraphs } from "./style.ts";
import { byPurpose, placeOf, QUOTA_HEAD, quotaRows, spelt, withCode } from "./words.ts";

/** The plan as a comment on a pull request. */
export function planMarkdown(untrusted: Plan): string {
  const plan = printable(untrusted);
  const groups = byPurpose(folded(plan.changes)).flatMap(({ title, changes }) => [
    [`#### ${title}`],
    table(["Action", "Kind", "Name", "Details"], changes.map(rowOf)),
  ]);
  const quota = quotaRows(plan.quota).map(({ cells: [name = "", ...figures], exceeded }) => [
    text(name) + (exceeded ? " **(exceeded)**" : ""),
    ...figures,
  ]);
  return paragraphs(
    [`### ${text(verdict(plan))}`],
    plan.problems.map(itemOf),
    ...groups,
    quota.length > 0 ? table(QUOTA_HEAD, quota) : [],
  );
}

function rowOf(change: Change): string[] {
  const { action, kind, name, summary, destructive } = change;
  const details = [...(summary ? [summary] : []), ...detailsOf(change)].map(text).join("<br>");
  return [destructive ? `**${action}** (destructive)` : action, text(spelt(kind)), text(name), details];
}

function itemOf(problem: Problem): string {
  const { severity, code, message, hint } = problem;
  const place = placeOf(problem);
  const marked = (said: string): string => withCode(said, text, (words) => `\`${words}\``).join("");
  return `- **${severity}** \`${code}\`: ${marked(message)} ${place && `(${text(place)}) `}${marked(hint)}`;
}

function table(head: readonly string[], rows: readonly (readonly string[])[]): string[] {
  return [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
}

/** Text that stays text: no markup, no end of a cell, and no mention of a person. */
function text(raw: string): string {
  return oneLine(raw)
    .replace(/[\\`*_[\]<>|&~#$]/g, "\\$&")
    .replaceAll("@", "@<!-- -->");
}
