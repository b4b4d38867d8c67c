// Plain data, as JSON and YAML give it.
import { attempt } from "./attempt.ts";
import type { FieldPath } from "./problems.ts";

export type Mapping = Record<string, unknown>;

export function isMapping(value: unknown): value is Mapping {
  return Object.prototype.toString.call(value) === "[object Object]";
}

export function valueAt(value: unknown, ...path: FieldPath): unknown {
  return path.reduce<unknown>(
    (parent, step) =>
      typeof parent === "object" && parent && Object.hasOwn(parent, step) ? (parent as Mapping)[step] : undefined,
    value,
  );
}

/** Whether a path is `start`, or leads through it. */
export function startsWith(path: FieldPath, start: FieldPath): boolean {
  return start.every((step, index) => step === path[index]);
}

/** The object in a JSON text, if it is one. The parser's own error would quote the text, which may be secret. */
export function parseJSON<T>(text: string | Uint8Array = ""): T | undefined {
  const value: unknown = attempt(() => JSON.parse(typeof text === "string" ? text : new TextDecoder().decode(text)));
  return typeof value === "object" && value !== null ? (value as T) : undefined;
}
