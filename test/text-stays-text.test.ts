// Whatever a name, a label or a file holds, no language that it passes through may take it for markup.
import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { DavitError } from "../src/base/problems.ts";
import { prefixOf, splitName, stemOf } from "../src/blueprint/names.ts";
import { renderKubeconfig } from "../src/bootstrap/kubeconfig.ts";
import { variables } from "../src/bootstrap/text.ts";
import { quoted } from "../src/cli/shell.ts";
import { fromJinja, toJinja } from "../src/interop/clusterapi/jinja.ts";
import { toYAML } from "../src/interop/manifest.ts";
import { html } from "../src/report/html/markup.ts";
import { pageOf } from "../src/report/html/page.ts";
import { planMarkdown } from "../src/report/markdown.ts";
import { planText } from "../src/report/plan.ts";
import { printableJSON } from "../src/report/printable.ts";
import { problemsText } from "../src/report/problems.ts";
import { statusText } from "../src/report/status.ts";
import { plain } from "../src/report/style.ts";
import { API_VERSION, KIND } from "../src/spec/cluster.ts";
import { clusterFrom } from "../src/spec/load.ts";
import { keys, told } from "./support/bootstrap.ts";
import { sampleOutcome, samplePlan, sampleStatus } from "./support/reports.ts";

const FEW = { numRuns: 40 };
const LOOKALIKES = ["yes", "on", "N", "null", "true", "0o7", "010", "0x1f", "1e3", "1.10", "2001-01-01"];
const anyCharacter = fc.string({ unit: "binary", minLength: 1, maxLength: 1 });
const textOf = (...marks: string[]) =>
  fc.string({ unit: fc.oneof({ arbitrary: fc.constantFrom(...marks), weight: 4 }, anyCharacter), minLength: 1 });
const inBothVersions = (yaml: string) => (["1.1", "1.2"] as const).map((version) => parse(yaml, { version }));

test("a value that looks like a number or a boolean reaches kubeadm as text", () => {
  for (const value of LOOKALIKES) {
    const machineDefaults = {
      labels: { [value]: value },
      taints: [{ key: value, value, effect: "NoSchedule" as const }],
      kubelet: { extraArgs: { [value]: value } },
    };
    const { read } = told("worker", { kubernetes: { version: "v1.30.9" }, machineDefaults }, { name: value });
    const kubeletExtraArgs = { [value]: value, "node-labels": `${value}=${value}` };
    const nodeRegistration = { name: value, taints: machineDefaults.taints, kubeletExtraArgs };

    for (const each of inBothVersions(read("/etc/davit/kubeadm.yaml")))
      expect(each).toMatchObject({ nodeRegistration });
  }
});

test.each(LOOKALIKES)("a cluster named %s has that name in its kubeconfig", (name) => {
  const access = { name, server: "https://192.0.2.1", ca: "", user: "admin", credentials: keys.ca };
  for (const { clusters } of inBothVersions(renderKubeconfig(access).reveal())) expect(clusters[0].name).toBe(name);
});

test("any text in an exported manifest reads back the same, as key and as value", () => {
  const text = fc.oneof(fc.constantFrom(...LOOKALIKES), textOf(..."\n\r\t #:-|>&*!'\"\\{[", "---", "<<"));
  fc.assert(
    fc.property(text, (value) => {
      const data = { value, [value]: "key" };
      expect(inBothVersions(toYAML([{ data }]))).toEqual([{ data }, { data }]);
    }),
  );
});

test("any text is left with no Jinja of its own, and comes back from it", () => {
  const text = textOf("{", "}", "%", "#", "'", "\n", "{{ '{' }}", "{{ instance_id }}", "{% raw %}", "{% endraw %}");
  fc.assert(
    fc.property(text, (content) => {
      const template = toJinja(content);
      expect(template.replaceAll("{{ '{' }}", "x")).not.toMatch(/\{[{%#]/);
      expect(fromJinja(template)).toEqual({ text: content, template: false, foreign: [] });
    }),
  );
});

test("any text is one word to the shell, in a node's settings and in a suggested command", () => {
  const text = textOf(..."'\"\\\n $`*?~#;&|(){},!=", "$(exit 1)").filter((each) => !each.includes("\0"));
  // Most samples hold something that gets them quoted, which would hide a mark that is not noticed alone.
  const marks = Array.from({ length: 127 }, (_, index) => String.fromCharCode(index + 1));
  const words = ["", ...marks, ...marks.map((mark) => `${mark}a`), ...fc.sample(text, 200)];
  const print = "printf '%s\\0'";
  for (const script of [
    `${variables({ WORDS: words })}${print} "\${WORDS[@]}"`,
    [print, ...words.map(quoted)].join(" "),
  ]) {
    expect(execFileSync("bash", ["-c", script], { encoding: "utf8" }).split("\0").slice(0, -1)).toEqual(words);
  }
});

function isAccepted(name: string) {
  const spec = {
    kubernetes: { version: "v1.34.3" },
    machineDefaults: { image: "a", flavor: "b" },
    workers: [{ name }],
  };
  try {
    return Boolean(clusterFrom({ apiVersion: API_VERSION, kind: KIND, metadata: { name }, spec }, {}));
  } catch (thrown) {
    if (thrown instanceof DavitError) return false;
    throw thrown;
  }
}

test("a name is refused, or gives host names and a prefix that Nova's regular expression takes literally", () => {
  const part = fc.stringMatching(/^[a-z0-9]{1,12}$/);
  const joint = fc.oneof({ arbitrary: fc.constantFrom(".", "-"), weight: 9 }, fc.constantFrom(..."*+([|$\\_ "));
  const names = fc
    .tuple(fc.array(fc.tuple(part, joint), { maxLength: 5 }), part)
    .map((parts) => parts.flat(2).join(""));
  fc.assert(
    fc.property(names, (name) => {
      fc.pre(isAccepted(name));
      const machine = `${stemOf(name, name)}-99999`;
      expect(prefixOf(name)).toMatch(/^[a-z0-9-]+$/);
      expect(machine).toMatch(/^[a-z0-9][a-z0-9-]{0,62}$/);
      expect(machine.startsWith(prefixOf(name))).toBe(true);
      expect(splitName(machine)).toEqual({ stem: stemOf(name, name), number: 99999 });
    }),
    { ...FEW, examples: [["a.b"]] },
  );
});

test("no name steers a terminal, and JSON gives it back whole", () => {
  fc.assert(
    fc.property(textOf(..."\x1b\x9b\x07\r\b\u202e\u2066[];2J", "\x1b[", "\x1b]0;"), (name) => {
      const plan = samplePlan(name);
      const json = printableJSON({ name });
      const shown = [
        planText(plan, plain),
        problemsText(plan.problems, plain),
        statusText(sampleStatus(name), plain, 0),
        json,
      ];
      expect(shown.join("").replace(/[\n\t]/g, "")).not.toMatch(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/u);
      expect(JSON.parse(json)).toEqual({ name });
    }),
    FEW,
  );
});

test("no name changes the elements and attributes of a page", () => {
  const skeleton = (name: string) =>
    [sampleOutcome, sampleStatus].map((sample) =>
      (pageOf(sample(`x${name}`), 0).match(/<[^>]*>/g) ?? []).map((tag) => tag.replace(/="[^"]*"/g, "")).join(""),
    );
  const expected = skeleton("");
  fc.assert(
    fc.property(textOf(..."<>\"'&= /", "<b>", "</svg>", "<!--", '" onload="'), (name) => {
      expect(skeleton(name)).toEqual(expected);
      expect(`${html`<a title="${name}">${name}</a>`}`).toMatch(/^<a title="[^"<>]*">[^<>]*<\/a>$/);
    }),
    FEW,
  );
});

test("no name changes the rows, cells, links or mentions of a plan in Markdown", () => {
  const skeleton = (name: string) =>
    planMarkdown(samplePlan(`x${name}`))
      // In a problem's words, backticks make a code span, within which nothing is markup.
      .replace(/^- .*/gm, (item) => item.replace(/\\.|`[^`]+`/g, ""))
      .replace(/\\.|@<!-- -->|[^\n|<>[\]*_`#@]/g, "");
  const expected = skeleton("");
  fc.assert(
    fc.property(textOf(..."\n\r|\\<>[]*_`#@"), (name) => {
      expect(skeleton(name)).toBe(expected);
    }),
    FEW,
  );
});
