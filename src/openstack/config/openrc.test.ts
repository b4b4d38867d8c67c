import fc from "fast-check";
import { expect, test } from "vitest";
import { DavitError } from "../../base/problems.ts";
import { readOpenrc } from "./openrc.ts";

const read = (text: string, env = {}) => readOpenrc(text, "rc", env);

test.for([
  ["export OS_X=plain # comment", "plain"],
  ["OS_X=a#b~", "a#b~"],
  ["HOME=/h; export OS_X=~/ca.pem", "/h/ca.pem"],
  ["export OS_X='a $b \\n \"c\"'", 'a $b \\n "c"'],
  ['export OS_X="a \\$b \\n \\"c\\" $"', 'a $b \\n "c" $'],
  ["export OS_X='it'\\''s'\\ so", "it's so"],
  ["export OS_X=a\\\nb", "ab"],
  ['HOST=h; declare -x OS_X="https://${HOST}:$PORT"', "https://h:5000"],
  ['export OS_X="${OS_X:-fallback}"', "fallback"],
  ['export OS_X=${OS_X:-"Default"}', "Default"],
  ["export OS_X=${OS_X:-'My Domain'}", "My Domain"],
  ['export OS_X="${OS_X:-"Default"}"', "Default"],
  [`export OS_X="\${OS_X:-'Default'}"`, "'Default'"],
  ['export OS_X=${PORT:-"Default"}', "5000"],
  ['export OS_X=${OS_X:-"$PORT"}${OS_X:-${PORT}}', "50005000"],
  ["export\u00a0OS_X=pasted\u00a0", "pasted"],
  ['export OS_X=kept\nif [ -z "$OS_X" ]; then unset OS_X; fi\n[ -z "$OS_X" ] && unset OS_X', "kept"],
  ["export OS_X=gone\nunset OS_X", ""],
  ["for key in $(set | awk '/^OS_/ {print $1}'); do unset $key; done\nexport OS_X=after", "after"],
  ['echo "it\'s OS_X=no" >&2\nOS_X=yes\nexport OS_X OS_Y', "yes"],
  ["export OS_X=stays\nclear() {\n  unset OS_X\n}", "stays"],
])("%j sets %j", ([text, value]) => {
  expect(read(text, { PORT: "5000" }).OS_X).toBe(value);
});

test.for([
  "export OS_X=$(pass show MARKER)",
  'export OS_X="`cat MARKER`"',
  'export OS_X="pa$MARKER"',
  "export OS_X=MARKER&more",
  "export OS_X=MARKER<more",
  "export OS_X=My MARKER",
  "export OS_X = MARKER",
  "\u001b[32mexport OS_X=MARKER\u001b[0m",
  "export OS_X=“MARKER”",
  "if true; then export OS_X=MARKER; fi",
  "export OS_X='MARKER",
  'export OS_X="$(MARKER',
])("%j is refused by its line, neither run nor misread nor shown", (line) => {
  const refusal = { code: "credentials-invalid", message: expect.stringMatching(/^rc, line 2: (?!.*MARKER)/) };
  expect(() => read(`export OS_Y=1\n${line}`)).toThrow(expect.objectContaining(refusal));
});

test("all that is set inside an `if` is named in one message, which says to source the file", () => {
  const text = 'OS_Y=1\nif [ "$1" = v3 ]; then\n  export OS_A=a\n  export OS_B=b OS_C=c\nfi';
  const message = expect.stringMatching(/^rc, line 3: OS_A, OS_B.* OS_C are not/);
  const problems = [expect.objectContaining({ message, hint: expect.stringContaining("`source` it") })];
  expect(() => read(text)).toThrow(expect.objectContaining({ problems }));
});

test("what the file would ask for or compute is taken from the environment", () => {
  const text = 'read -sr OS_PASSWORD_INPUT\nexport OS_PASSWORD="$OS_PASSWORD_INPUT" OS_Y=1';
  expect(read(text)).toEqual({ OS_Y: "1" });
  expect(read(text, { OS_PASSWORD: "env" })).toEqual({ OS_PASSWORD: "env", OS_Y: "1" });
  expect(read("OS_TOKEN=$(get-token)", { OS_TOKEN: "env" })).toEqual({ OS_TOKEN: "env" });
});

test("a value that doubles itself again and again is refused", () => {
  expect(() => read(`OS_X=ab\n${"OS_X=$OS_X$OS_X\n".repeat(100)}`)).toThrow("too long");
});

test("any value comes through either kind of quotes", () => {
  const comesThrough = fc.property(fc.oneof(fc.string(), fc.string({ unit: "binary" })), (value) => {
    const single = `'${value.replaceAll("'", "'\\''")}'`;
    const double = `"${value.replace(/[$`"\\]/g, "\\$&")}"`;
    expect(read(`export OS_A=${single}\nexport OS_B=${double}`)).toEqual({ OS_A: value, OS_B: value });
  });
  fc.assert(comesThrough, { numRuns: 500 });
});

test("any text gives variables or a message", () => {
  const token = fc.constantFrom(
    ..."'\"`$\\(){}[]#;&|<>= \n\u00a0a",
    "OS_X",
    "OS_X=",
    "export ",
    "if ",
    "fi",
    "read ",
    ":-",
  );
  const neverCrashes = fc.property(fc.string({ unit: token, maxLength: 40, size: "max" }), (text) => {
    try {
      expect(Object.keys(read(text))).not.toEqual([]);
    } catch (thrown) {
      if (!(thrown instanceof DavitError)) throw thrown;
    }
  });
  fc.assert(neverCrashes, { numRuns: 3000 });
});
