// One page that needs nothing else: no script, no font, no request. Its own policy forbids them all.
import type { Change, Outcome, Plan, QuotaUse, Status } from "../../cluster/results.ts";
import { type Finding, findingsOf, verdictOf } from "../findings.ts";
import { detailsOf, verdict } from "../plan.ts";
import { endpointText, MACHINE_HEAD, machineCells, statusFacts } from "../status.ts";
import { byPurpose, healthOf, placeOf, QUOTA_HEAD, quotaRows, SIGNS, spelt, tally, withCode } from "../words.ts";
import { sceneOf } from "./cards.ts";
import { html, type Markup, table } from "./markup.ts";
import { PAGE_STYLES } from "./styles.ts";
import { timelineOf, track } from "./timeline.ts";
import { topologyMarkup } from "./topology.ts";

export type PageContent = Plan | Outcome | Status;

export function pageOf(subject: PageContent, now: number): string {
  const sections = Object.entries(sectionsOf(subject, now)).flatMap(([title, body]) =>
    body ? { title, id: title.toLowerCase(), body } : [],
  );
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${subject.name} · Davit</title>
<style>${PAGE_STYLES}</style></head>
<body><header><h1>${subject.name}</h1>
<p><strong class="${toneOf(subject)}">${headlineOf(subject)}</strong> <span class="faint">${new Date(now).toISOString().slice(0, 16).replace("T", " ")} UTC</span></p>
${"changes" in subject && factsMarkup([["Endpoint", endpointText(subject.endpoint)]])}
<nav>${sections.map(({ id, title }) => html`<a href="#${id}">${title}</a>`)}</nav></header>
<main>${sections.map(({ id, title, body }) => html`<section id="${id}"><h2>${title}</h2>\n${body}</section>\n`)}</main>
</body></html>
`.toString();
}

export function pictureOf(subject: PageContent): Markup {
  const changes = "changes" in subject ? subject.changes : undefined;
  return topologyMarkup(sceneOf(subject, changes, "applied" in subject && subject.applied));
}

function factsMarkup(facts: readonly [string, string][]): Markup {
  return html`${facts.map(([name, value]) => html`<p><span class="faint">${name}</span> ${value}</p>`)}`;
}

function toneOf(subject: PageContent): string {
  return "healthy" in subject ? `tag ${subject.healthy ? "healthy" : "unhealthy"}` : "";
}

function headlineOf(subject: PageContent): string {
  if ("healthy" in subject) return `${verdictOf(subject).replace(/^./, (first) => first.toUpperCase())}.`;
  if (!("applied" in subject)) return verdict(subject);
  if (subject.applied) return `Applied: ${tally(subject.changes, "done")}.`;
  if (subject.changes.length === 0) return "Nothing to do.";
  return `${subject.timeline.length > 0 ? "Not finished" : "Not applied"}: ${tally(subject.changes)}.`;
}

function sectionsOf(subject: PageContent, now: number): Record<string, Markup | false> {
  const findings = "healthy" in subject ? findingsOf(subject) : subject.problems;
  const common = {
    Problems: findings.length > 0 && html`${findings.map(problemOf)}`,
    Cluster: "healthy" in subject && factsMarkup(statusFacts(subject)),
    Topology: html`<div class="scroll">${pictureOf(subject)}</div>`,
  };
  if ("healthy" in subject) {
    return { ...common, Machines: machinesOf(subject, now), "Add-ons": subject.addons.length > 0 && addonsOf(subject) };
  }
  return {
    ...common,
    Changes: subject.changes.length > 0 && changesOf(subject.changes),
    Quota: quotaOf(subject.quota),
    Timeline: "timeline" in subject && subject.timeline.length > 0 && timelineOf(subject.timeline),
  };
}

function problemOf(problem: Finding): Markup {
  const { severity, code, message, hint } = problem;
  const marked = (text: string): Markup[] =>
    withCode(
      text,
      (prose) => html`${prose}`,
      (words) => html`<code>${words}</code>`,
    );
  return html`<p class="problem ${severity}"><span class="tag">${severity}</span> ${marked(message)} <span class="faint">${placeOf(problem)} ${code && `[${code}]`}</span>
${marked(hint)}</p>`;
}

function changesOf(all: readonly Change[]): Markup {
  const rowOf = (change: Change): Markup => {
    const { action, kind, name, summary, destructive } = change;
    return html`<tr><td><span class="tag ${action}">${SIGNS[action]} ${action}</span>
${destructive && html`<span class="tag delete">destructive</span>`}</td><td>${spelt(kind)}</td><td>${name}</td>
<td><span class="faint">${summary}</span>${detailsOf(change).map(({ text, diff }) => html`<div>${text}</div>${diffOf(diff)}`)}</td></tr>`;
  };
  return html`${byPurpose(all).map(
    ({ title, changes }) => html`<details open><summary>${title} <span class="faint">${changes.length}</span></summary>
${table(["Action", "Kind", "Name", "Details"], changes.map(rowOf))}</details>`,
  )}`;
}

function diffOf(lines: readonly string[]): Markup | false {
  const tones: Record<string, string> = { "+": "create", "-": "delete" };
  const lineOf = (line: string): Markup => html`<span class="${tones[line.charAt(0)] ?? "unchanged"}">${line}</span>\n`;
  return lines.length > 0 && html`<pre>${lines.map(lineOf)}</pre>`;
}

function quotaOf(quota: readonly QuotaUse[]): Markup | false {
  const rows = quotaRows(quota).map(
    ({ cells, exceeded, use: { used, need, limit } }) => html`<tr class="${exceeded ? "error" : "note"}">
${cells.map((cell) => html`<td>${cell}</td>`)}
<td>${exceeded ? html`<span class="tag">exceeded</span>` : limit !== null && track([0, used + need], limit)}</td></tr>`,
  );
  return rows.length > 0 && table([...QUOTA_HEAD, "Use at the peak"], rows);
}

function machinesOf({ machines }: Status, now: number): Markup {
  const rows = machines.map(
    (machine) => html`<tr>${machineCells(machine, now).map((cell) => html`<td>${cell}</td>`)}
<td><span class="tag ${healthOf(machine)}">${healthOf(machine)}</span></td></tr>`,
  );
  return table([...MACHINE_HEAD, "Health"], rows);
}

function addonsOf({ addons }: Status): Markup {
  const rows = addons.map(({ name, healthy, detail }) => {
    const health = healthy ? "healthy" : "unhealthy";
    return html`<tr><td>${name}</td><td><span class="tag ${health}">${health}</span></td><td>${!healthy && detail}</td></tr>`;
  });
  return table(["Add-on", "Health", "Fault"], rows);
}
