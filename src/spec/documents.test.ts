import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { DavitError } from "../base/problems.ts";
import { parseDocuments } from "./documents.ts";

const values = (text, options?) => parseDocuments(text, "f.yaml", options).map(({ value }) => value);

function problems(text, options?) {
  try {
    values(text, options);
  } catch (thrown) {
    if (thrown instanceof DavitError) return thrown.problems;
    throw thrown;
  }
  return [];
}

test("YAML and JSON documents are read, and empty ones left out", () => {
  const text = '\ufeff# note\r\n---\r\na: 1\r\n---\n---\n{\n\t"b": [true]\n}\n...\n\ufeff---\nc: yes\n';
  expect(values(text)).toEqual([{ a: 1 }, { b: [true] }, { c: "yes" }]);
});

test("a field has its line and spelling, and a missing one its parent's line", () => {
  const [, document] = parseDocuments("x: 1\n---\na:\n  - b: 0644\n\n  - 1.10: 1.10\n", "f.yaml");

  expect(document.locate(["a", 1, "1.10"])).toEqual({ file: "f.yaml", line: 6 });
  expect(document.locate(["a", 7, "z"]).line).toBe(3);
  expect([document.written(["a", 0, "b"]), document.written(["a", 1, "1.10"])]).toEqual(["0644", "1.10"]);
  expect(document.written(["a", 0, "b", "deeper"])).toBeUndefined();
});

test("merge keys yield to own keys and to earlier mappings, and lead to the line that was merged", () => {
  const text = "a: &a { x: 1, y: 1 }\nb: &b { y: 2, z: 2 }\nc:\n  x: 3\n  <<: [*a, *b]\n";
  const [document] = parseDocuments(text, "f.yaml");

  expect(document.value.c).toEqual({ x: 3, y: 1, z: 2 });
  expect(document.locate(["c", "z"]).line).toBe(2);
});

test("an alias means the anchor last before it, and is a copy", () => {
  const [list] = values("- &p [&n 1, *n]\n- &n 2\n- *p\n- *n\n");

  expect(list).toEqual([[1, 1], 2, [1, 1], 2]);
  expect(list[2]).not.toBe(list[0]);
});

test("__proto__ is a key like any other", () => {
  const [value] = values("__proto__: { polluted: 1 }");

  expect(Object.keys(value)).toEqual(["__proto__"]);
  expect(value.polluted).toBeUndefined();
});

test("transformed text stays text, and cannot change the structure", () => {
  const known = { N: "3", EVIL: "x\nadmin: true # ]" };
  const transform = ({ text }) => known[text] ?? text;

  expect(values("a: N\nd: [EVIL]\nN: 1", { transform })).toEqual([{ a: "3", d: [known.EVIL], 3: 1 }]);
});

test("CRLF reads as line feeds in every kind of scalar", () => {
  const text = 'a: |\n  x\n\n  y\nb: >\n  x\n  y\nc: "x\n  y"\nd: x\n  y\n';
  expect(values(text.replaceAll("\n", "\r\n"))).toEqual([{ a: "x\n\ny\n", b: "x y\n", c: "x y", d: "x y" }]);
});

test.each([
  ["a: 1\nb: 2\na: 3", 3, 'repeats the key "a" of line 1'],
  ['{"a": 1,\n"a": 2}', 2, "repeats the key"],
  ["a:\n\tb: 1", 2, "tab"],
  ["a:\n\u00a0\u00a0b: 1", 2, "non-breaking space"],
  ["a:\n  b:\u00a01\n  c: 2", 2, "non-breaking space"],
  ["a:\n  -\u00a0x", 2, "non-breaking space"],
  ["a: 1\nb: x\u200b", 2, "invisible character (U+200B)"],
  ["a: \u201cx\u201d", 1, "curly quotes"],
  ["base: &base 1\nb: *bsae", 2, 'Did you mean "base"?'],
  ["a: &a [*a]", 1, "its own anchor"],
  ["a: &a\n  <<: *a", 2, "its own anchor"],
  ["a:\n  <<: text", 2, "not a mapping"],
  ["a: {{ name }}", 1, "template"],
  ["a: !secret x", 1, 'starts with "!"'],
  ['a: "C:\\Users"', 1, "backslash"],
  ["a: |\n  // of a script\n  b\nc: d: e", 4, "quotes"],
  ["```yaml\na: 1\n```", 1, "Markdown fence"],
  ['// ours\n{\n"a": 1\n}', 1, "a kind of comment"],
  ['a: "\\ud800"', 1, "an invalid Unicode character"],
  ["a: 1\nb: c: d", 2, "quotes"],
])("%j is refused at line %i, with the cause", (text, line, words) => {
  const [first] = problems(text);

  expect(first).toMatchObject({ file: "f.yaml", line });
  expect(first.message + first.hint).toContain(words);
});

test("a Markdown fence is the only complaint, since the parser's own would mislead", () => {
  expect(problems("```yaml\na: 1\n```")).toHaveLength(1);
});

test("a strange blank stays where it is quoted, in a block or inside a sentence", () => {
  expect(values('a: "\u00a0x"\nb: |\n  \u00a0y\nc: 5\u00a0km')).toEqual([
    { a: "\u00a0x", b: "\u00a0y\n", c: "5\u00a0km" },
  ]);
});

test.each(["a: 'x' hunter2", "a: |hunter2\n  x", "a: !hunter2 x", "a: [x] hunter2", "a: *hunter2", "%hunter2\na: 1"])(
  "the fault in %j is told without the file's text",
  (text) => {
    expect(problems(text)).not.toEqual([]);
    expect(JSON.stringify(problems(text))).not.toContain("hunter2");
  },
);

test.each([
  [{ depth: 3 }, "a: &a [[1]]\nb: [[*a]]", "nested more than 3"],
  [{ documents: 1 }, "a\n---\nb", "more than 1 documents"],
  [{ aliases: 1 }, "[&a 1, *a, *a]", "more than 1 aliases"],
  [{ values: 3 }, "[1, 2, 3]", "more than 3 keys and values"],
])("the limit %j is named when it is passed", (limits, text, words) => {
  expect(problems(text, { limits })[0].message).toContain(words);
});

test("whatever JSON holds comes back the same, from JSON and from YAML", () => {
  fc.assert(
    fc.property(fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 })), (generated) => {
      const json = JSON.stringify(generated);
      const yaml = stringify(JSON.parse(json), { defaultStringType: "QUOTE_DOUBLE" });
      expect([...values(json), ...values(yaml)].map((value) => JSON.stringify(value))).toEqual([json, json]);
    }),
  );
});

test("any jumble of YAML's punctuation gives values or problems, never a crash", () => {
  const pieces = [
    ..."ab1 \n\t:-?[]{},#|>'\"\\!%@\u00a0",
    "&a ",
    "*a",
    "<<: ",
    "---\n",
    "...\n",
    "!!set ",
    "!!int ",
    "!!merge ",
    ": ",
    "- ",
  ];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 30 }), (parts) => {
      for (const { line, hint } of problems(parts.join(""))) expect(line >= 1 && hint.length > 0).toBe(true);
    }),
    { numRuns: 1000 },
  );
});
