import type { Span } from "../../cluster/results.ts";
import { criticalPath } from "../critical-path.ts";
import { duration, stepTitle } from "../words.ts";
import { html, type Markup, table } from "./markup.ts";

export function timelineOf(spans: readonly Span[]): Markup {
  const first = Math.min(...spans.map(({ start }) => start));
  const whole = Math.max(...spans.map(({ end }) => end)) - first;
  const critical = criticalPath(spans);
  const rows = spans
    .toSorted((a, b) => a.start - b.start)
    .map((span) => {
      const { title, start, end, failed } = span;
      const [tone, remark] = failed ? ["error", "failed"] : critical.has(span) ? ["note", "critical"] : ["unknown", ""];
      return html`<tr class="${tone}"><td>${stepTitle(title)} <span class="tag">${remark}</span></td>
<td>${duration(start - first)}</td><td>${duration(end - start)}</td>
<td>${track([start - first, end - first], whole)}</td></tr>`;
    });
  return html`<p>The run took ${duration(whole)}. Its critical path is the chain of steps that determined that time.</p>
<p><label><input type="checkbox"> Show only the critical path</label></p>
${table(["Step", "Start", "Took", "When"], rows)}`;
}

/** A bar over a part of `whole`. */
export function track([from, to]: [number, number], whole: number): Markup {
  const percent = (amount: number): string => Math.min(100, (100 * amount) / (whole || 1)).toFixed(2);
  return html`<div class="track"><span style="left: ${percent(from)}%; width: ${percent(to - from)}%"></span></div>`;
}
