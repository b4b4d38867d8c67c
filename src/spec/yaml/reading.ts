import { LineCounter } from "yaml";
import type { Code } from "../../base/codes/table.ts";
import { DavitError, error, type Problem } from "../../base/problems.ts";

const MOST_PROBLEMS = 50;

/** One pass over a file: where its lines start, and what is wrong with it. */
export class Reading {
  readonly file: string;
  readonly lines = new LineCounter();
  readonly #problems: Problem[] = [];

  constructor(file: string) {
    this.file = file;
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
}
