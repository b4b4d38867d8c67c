import { LineCounter } from "yaml";
import type { Code } from "../../base/codes/table.ts";
import { type Limits, tooLarge } from "../../base/limits.ts";
import { DavitError, error, type Problem } from "../../base/problems.ts";

const MOST_PROBLEMS = 50;

/** One pass over a file: where its lines start, what is wrong with it, and how much of its limits is spent. */
export class Reading {
  readonly file: string;
  readonly limits: Limits;
  readonly lines = new LineCounter();
  readonly #problems: Problem[] = [];
  readonly #spent = { values: 0, aliases: 0, characters: 0 };

  constructor(file: string, limits: Limits) {
    this.file = file;
    this.limits = limits;
    this.lines.addNewLine(0);
  }

  lineAt(offset: number): number {
    return this.lines.linePos(offset).line;
  }

  /** Keeps the first problem of each line, since the others mostly follow from it. */
  report(code: Code, message: string, hint: string, line: number): void {
    if (this.#problems.some((problem) => problem.line === line)) return;
    this.#problems.push(error(code, message, { hint, file: this.file, line }));
    if (this.#problems.length >= MOST_PROBLEMS) this.stopIfWrong();
  }

  stopIfWrong(): void {
    if (this.#problems.length === 0) return;
    throw new DavitError(this.#problems.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0)));
  }

  spend(what: "values" | "aliases" | "characters", amount: number, offset: number): void {
    this.#spent[what] += amount;
    if (this.#spent[what] > this.limits[what]) throw this.excess(what, offset);
  }

  excess(what: keyof Limits, offset: number): DavitError {
    return tooLarge(this.file, what, this.limits[what], this.lineAt(offset));
  }
}
