// Go's view of a template's values. A number is a float64, as all from JSON are, and a bigint is an int.

import { isPlainMapping } from "../data.ts";
import { GoTemplateError } from "./parse.ts";

export const NO_VALUE = "<no value>";

export const isNil = (value: unknown): value is null | undefined => value === null || value === undefined;

const KINDS: Record<string, string> = { string: "string", boolean: "bool", number: "float64", bigint: "int" };

export function goKindOf(value: unknown): string {
  if (isNil(value)) return "invalid";
  return KINDS[typeof value] ?? (Array.isArray(value) ? "slice" : isPlainMapping(value) ? "map" : "ptr");
}

export function mismatch(value: unknown, wanted: string): never {
  throw new GoTemplateError(
    `${isNil(value) ? "no value" : `a value of type ${goKindOf(value)}`} is given where ${wanted} is needed`,
  );
}

export function isTrue(value: unknown): boolean {
  return Array.isArray(value) || isPlainMapping(value) ? Object.keys(value).length > 0 : Boolean(value);
}

/** Go goes through a map in the order of its keys. */
export function sortedEntries(map: object): [string, unknown][] {
  return Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** As `%v` prints it. */
export function show(value: unknown): string {
  if (isNil(value)) return "<nil>";
  if (Array.isArray(value)) return `[${value.map(show).join(" ")}]`;
  if (isPlainMapping(value))
    return `map[${sortedEntries(value)
      .map(([key, item]) => `${key}:${show(item)}`)
      .join(" ")}]`;
  if (typeof value !== "number" || value === 0 || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e6))
    return String(value);
  return value.toExponential().replace(/e([-+])(\d)$/, "e$10$2");
}

export function toJSON(value: unknown): string {
  if (typeof value === "bigint") return String(value);
  if (Array.isArray(value)) return `[${value.map(toJSON).join()}]`;
  if (isPlainMapping(value))
    return `{${sortedEntries(value)
      .map(([key, item]) => `${toJSON(key)}:${toJSON(item)}`)
      .join()}}`;
  return JSON.stringify(value ?? null).replace(/[<>&]/g, (each) => `\\u00${each.charCodeAt(0).toString(16)}`);
}

const VERBS: Record<string, { kind: string; write(value: never, precision?: number): string }> = {
  s: { kind: "string", write: (text: string, precision) => text.slice(0, precision) },
  q: { kind: "string", write: (text: string) => JSON.stringify(text) },
  d: { kind: "int", write: String },
  t: { kind: "bool", write: String },
  f: { kind: "float64", write: (number: number, precision = 6) => number.toFixed(precision) },
};

/** Where Go would print a complaint such as `%!d(float64=3)` and go on, this fails. */
export function printf(format: string, values: unknown[]): string {
  const text = format.replace(/%([-0]?)(\d{0,4})(?:\.(\d\d?))?(.?)/g, (whole, flag, width, precision, letter) => {
    if (letter === "%") return letter;
    const verb = VERBS[letter];
    if (!verb && letter !== "v")
      throw new GoTemplateError(`Davit's printf does not know "${whole}"`, { unsupported: true });
    if (values.length === 0) throw new GoTemplateError(`printf has no value for "${whole}"`);
    const value = values.shift();
    if (verb && goKindOf(value) !== verb.kind) mismatch(value, `the ${verb.kind} of "${whole}"`);
    const written = verb ? verb.write(value as never, precision && Number(precision)) : show(value);
    return flag === "-" ? written.padEnd(Number(width)) : written.padStart(Number(width), flag || " ");
  });
  if (values.length > 0) throw new GoTemplateError("printf has more values than verbs");
  return text;
}
