import { type Document, visit, type YAMLError } from "yaml";
import type { Limits } from "../../base/limits.ts";
import { groupBy } from "../../base/node20.ts";
import { documentsOf } from "../../base/yaml.ts";
import { falseSyntax } from "./lookalikes.ts";
import type { Reading } from "./reading.ts";

const HINTS: Partial<Record<YAMLError["code"], string>> = {
  TAB_AS_INDENT: "Indent with spaces, not tabs.",
  BAD_ALIAS: "Write the value out.",
  BAD_INDENT: "Line it up with its neighbours, and close every bracket.",
  BLOCK_AS_IMPLICIT_KEY: 'Check the indentation, and put quotes around a value that holds ": ".',
  MULTILINE_IMPLICIT_KEY: "Check the indentation, and that each key is followed by a colon and a space.",
  BAD_DQ_ESCAPE: "Use single quotes around text that holds a backslash.",
  BAD_SCALAR_START: "Put quotes around the value.",
  TAG_RESOLVE_FAILED: 'Put quotes around a value that starts with "!".',
};

/** The syntax trees of a file's documents. Throws if it is not YAML. */
export function compose(text: string, reading: Reading, limits: Limits): Document.Parsed[] {
  const { file, lines: lineCounter } = reading;
  const options = { limits, lineCounter, merge: true, schema: "core", resolveKnownTags: false };
  const documents = documentsOf(text, file, options);
  const faults = documents.flatMap(({ errors, warnings }) => [
    ...errors,
    ...warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED"),
  ]);
  if (faults.length > 0) stopAtForeignLine(text, documents, reading);
  // One line may have a hundred thousand faults.
  for (const [first] of groupBy(faults, ({ pos }) => reading.lineAt(pos[0])).values()) {
    if (first) explain(first, text, reading);
  }
  reading.stopIfWrong();
  return documents;
}

/** The parser trips over these some lines later, where its complaint would mislead. */
function stopAtForeignLine(text: string, documents: readonly Document[], reading: Reading): void {
  const found = /^(?:```| *\/\/ )/m.exec(withoutBlocks(text, documents));
  if (!found) return;
  const line = reading.lineAt(found.index);
  const [what, hint] =
    found[0] === "```"
      ? ["a Markdown fence", "Delete it, and the one that closes it."]
      : ["a kind of comment that YAML and JSON do not allow", 'Start it with "#".'];
  reading.report("syntax-invalid", `Line ${line} is ${what}.`, hint, line);
  reading.stopIfWrong();
}

/** With each block of text blanked, since a file for the machines may hold such lines. */
function withoutBlocks(text: string, documents: readonly Document[]): string {
  let kept = "";
  for (const document of documents) {
    visit(document, {
      Scalar(_, { type, range }) {
        if (!range || !type?.startsWith("BLOCK_")) return;
        kept = (kept + text.slice(kept.length, range[0])).padEnd(range[1] - 1, "x");
      },
    });
  }
  return kept + text.slice(kept.length);
}

function explain(fault: YAMLError, text: string, reading: Reading): void {
  const line = reading.lineAt(fault.pos[0]);
  const { lineStarts } = reading.lines;
  const lineText = (number: number): string => text.slice(lineStarts[number - 1], lineStarts[number]);
  for (const near of [line, line + 1].filter((number) => number <= lineStarts.length)) {
    const lookalike = falseSyntax(lineText(near).replace(/^ +|\r?\n$/g, ""));
    if (!lookalike) continue;
    reading.report("character-invalid", `Line ${near} holds ${lookalike.what}.`, lookalike.hint, near);
    return;
  }
  const code = /^ *\t/.test(lineText(line)) ? "TAB_AS_INDENT" : fault.code;
  // What follows a colon in the library's message is the file's own text, which may be secret.
  const reason =
    code === "TAB_AS_INDENT" ? "It is indented with a tab" : fault.message.split(/: |\n/)[0]?.slice(0, 120);
  const hint = HINTS[code] ?? "Check the indentation, quotes and brackets here and just above.";
  reading.report(
    code === "BAD_ALIAS" ? "alias-invalid" : "syntax-invalid",
    `Line ${line} is not valid YAML or JSON. ${reason}.`,
    hint,
    line,
  );
}
