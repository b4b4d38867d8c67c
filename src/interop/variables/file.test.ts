import { expect, test } from "vitest";
import { parseVariables } from "./file.ts";

const variables = (text: string) => Object.fromEntries(parseVariables(text, "vars"));

test("assignments are read as shells and dotenv files write them", () => {
  const text = `# note\n\nA=1\nexport B="two \\"2\\"" # why\n  C = 'a #$b'\nD=x#y  # z\nE=\nF="1\n2"\n$env:G = "g"\nH=#x\nI= # none`;
  expect(variables(text)).toEqual({
    A: "1",
    B: 'two "2"',
    C: "a #$b",
    D: "x#y",
    E: "",
    F: "1\n2",
    G: "g",
    H: "#x",
    I: "",
  });
});

test("a mapping keeps its numbers as they are spelt, and its lists as lists", () => {
  expect(variables("A: 1.10\nB: 007\nC:\nproviders: [{ name: a }]\nD: a=b")).toEqual({
    providers: expect.objectContaining({ value: [{ name: "a" }] }),
    A: "1.10",
    B: "007",
    C: "",
    D: "a=b",
  });
  expect(variables('{"A":"x=y","B":2}')).toEqual({ A: "x=y", B: "2" });
});

test("a ConfigMap or Secret gives its keys", () => {
  expect(variables("kind: ConfigMap\ndata: { a: b }\n---\nkind: Secret\ndata: { c: ZA== }")).toEqual({
    a: "b",
    c: "d",
  });
});

test("a broken line is named by its number, and not repeated", () => {
  expect(() => variables('A=1\nB="hunter2\n')).toThrow(/^Line 2 is not an assignment\.$/);
});

test("a value that a command would give is refused", () => {
  expect(() => variables("A=$(base64 clouds.yaml)")).toThrow("Line 1 sets A by a command.");
});

test("Windows' prefixes are read in any case", () => {
  expect([variables("SET A=1"), variables('$Env:A = "1";')]).toEqual([{ A: "1" }, { A: "1" }]);
});

test.for([
  ["A=x\u00a0", "a non-breaking space"],
  ["A=\u00a0x", "a non-breaking space"],
  ["A=x\u00a0# why", "a non-breaking space"],
  ["A\u00a0=x", "a non-breaking space"],
  ['A="x"\u00a0', "a non-breaking space"],
  ["A=x\u200b", "an invisible character"],
  ["A=\u201cx\u201d", "curly quotes"],
])("%j would change the value unseen, and is refused for %s", ([text, cause]) => {
  expect(() => variables(`B=1\n${text}\n`)).toThrow(`Line 2 holds ${cause}`);
});
