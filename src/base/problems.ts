import type { Code } from "./codes/table.ts";
import { withoutCredentials } from "./url.ts";

/** The way to a field of the cluster file, such as `["spec", "workers", 0, "image"]`. */
export type FieldPath = readonly (string | number)[];

/** Something that Davit has to say about a file, a cloud or a cluster. */
export interface Problem {
  severity: "error" | "warning" | "note";
  /** Stable, for programs and for looking up in the manual. */
  code: Code;
  /** What is wrong. */
  message: string;
  /** What to do about it. */
  hint: string;
  path?: FieldPath;
  file?: string;
  line?: number;
}

type Details = Pick<Problem, "hint" | "path" | "file" | "line">;

const problem =
  (severity: Problem["severity"]) =>
  (code: Code, message: string, details: Details): Problem => ({
    severity,
    code,
    message: withoutCredentials(message),
    ...details,
    hint: withoutCredentials(details.hint),
  });

export const error = problem("error");
export const warning = problem("warning");
export const note = problem("note");

export function hasErrors(problems: readonly Problem[]): boolean {
  return problems.some((each) => each.severity === "error");
}

/** A failure that the user can act on. Anything else that is thrown is a bug. */
export class DavitError extends Error {
  override readonly name: string = "DavitError";
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[], options?: ErrorOptions) {
    const errors = problems.filter((each) => each.severity === "error");
    super(errors.map((each) => each.message).join("\n"), options);
    this.problems = problems;
  }

  /** The code of the first error. */
  get code(): Code {
    return this.problems.find((each) => each.severity === "error")?.code ?? "internal-error";
  }
}

/** A `DavitError` with one problem: `throw failure("code", "What is wrong.", { hint: "What to do." })`. */
export function failure(code: Code, message: string, { cause, ...details }: Details & { cause?: unknown }): DavitError {
  return new DavitError([error(code, message, details)], { cause });
}

/** Writes a path as people do: `spec.workers[0].image`. */
export function fieldName(path: FieldPath): string {
  return path.map((step, index) => (typeof step === "number" ? `[${step}]` : index ? `.${step}` : step)).join("");
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** Whether it is a `DavitError`, and has one of these codes if any is given. */
export function isFailure(thrown: unknown, ...codes: Code[]): thrown is DavitError {
  return thrown instanceof DavitError && (codes.length === 0 || codes.includes(thrown.code));
}

/** For `catch`: such a failure gives undefined, and everything else is thrown on. */
export function tolerating(...codes: Code[]): (thrown: unknown) => undefined {
  return (thrown) => {
    if (!isFailure(thrown, ...codes)) throw thrown;
  };
}
