// The real text/template and sprig, inside Helm, give what Davit's tests expect of its own.
import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { FUNCTIONS } from "../../src/interop/gotemplate/functions.ts";
import { DATA, FAILING, RENDERED } from "../support/go-templates.ts";
import { documentsIn, folderWith } from "../support/interop.ts";
import { program } from "../support/programs.ts";

function helm(sources) {
  const chart = folderWith({
    "Chart.yaml": "{ apiVersion: v2, name: oracle, version: 1.0.0 }",
    "values.yaml": JSON.stringify({ data: DATA, sources }),
    "templates/all.yaml": "texts:{{ range .Values.sources }}\n- {{ tpl . $.Values.data | toJson }}{{ end }}",
  });
  return spawnSync(program("helm"), ["template", chart], { encoding: "utf8", env: { HOME: chart } });
}

test("Helm renders each template alike, and they use every function", () => {
  const sources = RENDERED.map(([source]) => source);
  const { stdout, stderr } = helm(sources);

  expect(documentsIn(stdout)[0]?.texts, stderr).toEqual(RENDERED.map(([, text]) => text));
  expect([...FUNCTIONS.keys()].filter((name) => !new RegExp(`[ (]${name} `).test(sources.join()))).toEqual([]);
});

test("Helm fails on each that Davit fails on", () => {
  expect(FAILING.map(([source]) => source).filter((source) => helm([source]).status === 0)).toEqual([]);
});
