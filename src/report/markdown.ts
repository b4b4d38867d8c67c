import { listed } from "../base/listed.ts";
import { groupBy } from "../base/node20.ts";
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
    ...diffsOf(changes),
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
  const details = [...(summary ? [summary] : []), ...detailsOf(change).map((each) => each.text)].map(text).join("<br>");
  return [destructive ? `**${action}** (destructive)` : action, text(spelt(kind)), text(name), details];
}

/** A cell cannot hold a block, so each diff follows the table, once for all the machines that share it. */
function diffsOf(changes: readonly Change[]): string[][] {
  const all = changes.flatMap(({ name, fields = [] }) =>
    fields.flatMap(({ field, diff }) => (diff ? [{ name, field, diff }] : [])),
  );
  return [...groupBy(all, ({ field, diff }) => `${field}\n${diff}`).values()].flatMap((alike) => {
    const { field = "", diff = "" } = alike[0] ?? {};
    // No line of the diff can end a fence that is longer than all its runs of backticks.
    const fence = "`".repeat(Math.max(2, ...(diff.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
    return [[`**${text(field)}** on ${text(listed(alike.map(({ name }) => name)))}:`], [`${fence}diff`, diff, fence]];
  });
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
