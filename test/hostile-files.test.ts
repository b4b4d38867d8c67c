// Each reader of users' files, in a process with a small heap and a cap on CPU time.
import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

const laughs = `(first) => "a0: &a0 " + first + Array.from({ length: 30 }, (_, n) =>
  "\\na" + (n + 1) + ": &a" + (n + 1) + " [" + ("*a" + n + ",").repeat(9) + "]").join("")`;

/** Source text, since the files are too large for a command line. */
const yaml = (size) => `[
  ...["[", "- ", "]", "---\\n"].map((piece) => piece.repeat(${size} / piece.length)),
  ...["a,", ",", "[],"].map((piece) => "[" + piece.repeat(${size} / piece.length - 1)),
  "a: &a {" + Array.from({ length: 10_000 }, (_, n) => "k" + n) + "}\\nb:" + "\\n- <<: *a".repeat(900),
  "[".repeat(99_000) + "]".repeat(99_000), "[" + ",".repeat(200_000),
  "a: &a x\\nb: &b [" + "*a,".repeat(40_000) + "]\\nc: *b",
  "a: 1\\n".repeat(${size} / 5), (${laughs})("x"), (${laughs})("x".repeat(${size} / 4)),
]`;

test.for([
  { module: "spec/documents", reader: "parseDocuments", texts: `["x".repeat(5e6), ...${yaml(4e6)}]`, heap: 256 },
  { module: "openstack/config/clouds-yaml", reader: "parseClouds", texts: yaml(250_000), heap: 128 },
  { module: "addons/catalog/manifests", reader: "parseKubeObjects", texts: yaml(6e7), heap: 768 },
  {
    module: "interop/variables/file",
    reader: "parseVariables",
    texts: `["A=a" + " ".repeat(4e6) + "b\\n?", "A=1\\n" + "?\\n".repeat(2e6), 'A="' + "\\\\\\\\".repeat(2e6)]`,
    heap: 256,
  },
])("$reader refuses hostile files within $heap MB", ({ module, reader, texts, heap }) => {
  const script = `
    import { ${reader} } from ${JSON.stringify(new URL(`../src/${module}.ts`, import.meta.url))};
    for (const text of ${texts}) {
      try { ${reader}(text, "f"); console.log("accepted"); } catch (thrown) { console.log(thrown.name); }
    }`;
  const node = [
    process.execPath,
    `--max-old-space-size=${heap}`,
    "--import",
    "tsx",
    "--input-type=module",
    "-e",
    script,
  ];

  const { stdout, status } = spawnSync("sh", ["-c", 'ulimit -t 120 && exec "$@"', "sh", ...node], { encoding: "utf8" });

  expect([status, stdout]).toEqual([0, expect.stringMatching(/^(DavitError\n){3,}$/)]);
});
