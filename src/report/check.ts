import type { CheckReport } from "../check/rows.ts";
import { printable } from "./printable.ts";
import { indented, type Paint, paragraphs, table } from "./style.ts";
import { count } from "./words.ts";

const COLOURS = { passed: "green", failed: "red", skipped: "dim" } as const;

export function checkText(untrusted: CheckReport, paint: Paint): string {
  const { name, checks, nodes } = printable(untrusted);
  const rows = checks.map((row) => [row.name, paint(COLOURS[row.result], row.result), row.detail]);
  const failures = checks.filter((row) => row.result === "failed");
  const verdict =
    failures.length > 0 ? paint("red", `failed ${count(failures.length, "check")}`) : paint("green", "passed");
  return paragraphs(
    table(["Check", "Result", ""], rows, paint),
    failures.flatMap((row) => [
      `${paint("red", `! The likely cause for ${row.name}`)} ${paint("dim", `[${row.code}]`)}`,
      ...indented([row.cause]),
    ]),
    [`${paint("bold", name)} ${verdict}, on ${count(nodes.length, "node")}.`],
  );
}
