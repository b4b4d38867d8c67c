import { DavitError, type FieldPath, type Problem } from "../base/problems.ts";

export const ADDONS_FIELD = ["spec", "addons"] as const;
export const CREDENTIAL = [...ADDONS_FIELD, "cloudConfig", "credential"] as const;

/** Collects problems, so that preflight can report them all at once. */
export class Findings {
  readonly problems: Problem[] = [];

  add(...problems: Problem[]): void {
    this.problems.push(...problems);
  }

  /** Undefined if the work fails, which is then recorded against the field at `path`. */
  async attempt<T>(path: FieldPath, work: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (thrown) {
      if (!(thrown instanceof DavitError)) throw thrown;
      // A file that could not be read has no line to show: the field that names it has.
      this.add(...thrown.problems.map(({ file, ...rest }) => ({ path, ...rest, ...(rest.line && { file }) })));
      return undefined;
    }
  }
}
