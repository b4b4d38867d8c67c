import { expect, test } from "vitest";
import { DATA, FAILING, RENDERED } from "../../../test/support/go-templates.ts";
import { renderTemplate } from "./render.ts";

test.each(RENDERED)("%j gives %j", (source, text) => {
  expect(renderTemplate(source, DATA)).toBe(text);
});

test.each(FAILING)("%j fails on its own line", (source, why) => {
  expect(() => renderTemplate(`one\n{{ 2 -}}\n${source}`, DATA)).toThrow(
    expect.objectContaining({ line: 3, message: expect.stringMatching(why) }),
  );
});

// Helm differs here, since it sets missingkey=zero.
test("what is missing has every field, and JavaScript's own are missing", () => {
  expect(renderTemplate("{{ .a.b.c }} {{ .oidc.constructor }} {{ if .a.b }}1{{ end }}", DATA)).toBe(
    "<no value> <no value> ",
  );
});

test.each([
  `${"{{ range $.zones }}".repeat(30)}${"{{ end }}".repeat(30)}`,
  `{{ $x := "a" }}${"{{ $x = print $x $x }}".repeat(40)}`,
  `{{ ${"(".repeat(50_000)} }}`,
  "{{ if 1 }}".repeat(20_000),
])("a template that would not end is stopped (%#)", (source) => {
  expect(() => renderTemplate(source, DATA)).toThrow(/too (many|much|deeply)/);
});
