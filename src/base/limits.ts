import { type DavitError, failure } from "./problems.ts";

/** What one file may hold. Past these, reading it would take too much time or memory. */
export const LIMITS = {
  bytes: 4 * 1024 * 1024,
  documents: 1000,
  depth: 100,
  /** Keys and values, counted after aliases are expanded. */
  values: 100_000,
  /** Each use counts, those inside other aliases too. */
  aliases: 10_000,
  /** Characters of text that aliases add. */
  characters: 16 * 1024 * 1024,
};

export type Limits = typeof LIMITS;

export const EXCESS: Record<keyof Limits, (limit: string) => string> = {
  bytes: (limit) => `is larger than ${limit} bytes`,
  documents: (limit) => `holds more than ${limit} documents`,
  depth: (limit) => `is nested more than ${limit} levels deep`,
  values: (limit) => `holds more than ${limit} keys and values`,
  aliases: (limit) => `uses more than ${limit} aliases`,
  characters: (limit) => `grows to more than ${limit} characters through its aliases`,
};

export function tooLarge(file: string, what: keyof Limits, limit: number, line: number): DavitError {
  const hint = "Check that this is the file you meant. If it is, split or simplify it.";
  return failure("file-too-large", `${file} ${EXCESS[what](limit.toLocaleString("en"))}.`, { hint, file, line });
}
