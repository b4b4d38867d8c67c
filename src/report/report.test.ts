import { expect, test } from "vitest";
import { sampleOutcome, samplePlan, sampleStatus } from "../../test/support/reports.ts";
import { criticalPath } from "./critical-path.ts";
import { sceneOf } from "./html/cards.ts";
import { pageOf } from "./html/page.ts";
import { planMarkdown } from "./markdown.ts";
import { planText } from "./plan.ts";
import { printableJSON } from "./printable.ts";
import { problemsText } from "./problems.ts";
import { statusText } from "./status.ts";
import { plain } from "./style.ts";
import { duration } from "./words.ts";

test("a plan is grouped by purpose, with reasons, old and new values, destructive marks and quota", () => {
  expect(planText(samplePlan(), plain)).toBe(`Endpoint
  + floating IP  dev    from public

Machines
  ± machine      dev-1  replace, destructive  by dev-2
      the file changed
      flavor: dev → m1.large

Quota  Now  Peak  After  Limit
cores  6    10    8      8      exceeded

Plan for dev: 1 to create, 1 to replace (1 destructive).`);
});

test("a long series of alike changes takes a few rows, which still name every machine", () => {
  const numbers = [1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 14];
  const base = { action: "delete", kind: "machine", purpose: "machines", destructive: true };
  const changes = numbers.map((number) => ({ ...base, name: `dev-a-${number}` }));
  const plan = { ...samplePlan(), changes: [...changes, { ...base, name: "dev-b-1" }], quota: [] };

  expect(planText(plan, plain)).toBe(`Machines
  - machine  dev-a-1  delete, destructive
  - machine  dev-a-2  delete, destructive
  - machine  dev-a-3  delete, destructive
  - machine  dev-a-*  delete, destructive  9 more: 4 to 9, 11, 13 to 14
  - machine  dev-b-1  delete, destructive

Plan for dev: 13 to delete (13 destructive).`);
});

test("a command in a hint is shown as code, in Markdown and on the page", () => {
  const problems = [{ severity: "note", code: "a-b", message: "One ` tick.", hint: "Run\n`davit <x>`." }];
  const plan = { ...samplePlan(), problems };

  expect(planMarkdown(plan)).toContain("- **note** `a-b`: One \\` tick. Run `davit <x>`.");
  expect(pageOf(plan, 0)).toContain("<code>davit &#60;x&#62;</code>");
});

test("a read-only plan with no changes does not read as complete", () => {
  const plan = { name: "dev", changes: [], quota: [], problems: [{ severity: "note", code: "plan-partial" }] };
  expect(planText(plan, plain)).toBe("Plan for dev: no changes, as far as a read-only plan can see.");
});

test("a plan with errors and no changes does not read as up to date", () => {
  const plan = { ...samplePlan(), changes: [], quota: [], problems: [{ severity: "error" }] };
  expect(planText(plan, plain)).toBe("Plan for dev: cannot be applied.");
});

test("no report lets a cloud's control characters through, and JSON keeps them as escapes", () => {
  const name = "a\u001b[2J\u001b]0;title\u0007\r\u009b1m\u202eb";
  const json = printableJSON({ name });
  const reports = [
    planText(samplePlan(name), plain),
    planMarkdown(samplePlan(name)),
    statusText(sampleStatus(name), plain, 0),
    problemsText(samplePlan(name).problems, plain),
    pageOf(sampleOutcome(name), 0),
    json,
  ];
  for (const report of reports) expect(report.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(JSON.parse(json)).toEqual({ name });
});

test("in Markdown a name cannot end its cell, add markup or mention someone", () => {
  expect(planMarkdown(samplePlan("a|<b>\n[c](d) @e"))).toContain(
    "| create | floating IP | a\\|\\<b\\> \\[c\\](d) @<!-- -->e | from public |",
  );
});

test("on the page a name is never markup", () => {
  for (const sample of [sampleOutcome, sampleStatus]) expect(pageOf(sample('"><img src=x>'), 0)).not.toContain("<img");
});

test("the picture colours machines by change, with a successor as new, or else by health", () => {
  const plan = samplePlan();
  const tones = (scene) => Object.fromEntries(scene.bands[0].cells.flat().map(({ name, tone }) => [name, tone]));
  expect(tones(sceneOf(plan, plan.changes))).toEqual({ "dev-1": "replace", "dev-2": "create", "dev-3": "unchanged" });
  expect(tones(sceneOf(plan))).toEqual({ "dev-1": "healthy", "dev-2": "unknown", "dev-3": "unhealthy" });
});

test("the critical path follows what each step waited for longest", () => {
  expect([...criticalPath(sampleOutcome().timeline)].map(({ id }) => id)).toEqual(["last", "slow", "network"]);
});

test("durations are short at every size", () => {
  expect([250, 42_000, 59_700, 125_000, 3_720_000].map(duration)).toEqual(["0.3s", "42s", "1m00s", "2m05s", "1h02m"]);
});
