// Helpers for the plain data that manifests are made of.
import { type Mapping, valueAt } from "../base/data.ts";
import type { FieldPath } from "../base/problems.ts";

export { type Mapping, valueAt };

/** Not an instance of a class, which the helpers here leave whole. */
export function isPlainMapping(value: unknown): value is Mapping {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** The scalar at a path as text, or "". */
export function textAt(value: unknown, ...path: FieldPath): string {
  const found = valueAt(value, ...path);
  return found === undefined || typeof found === "object" ? "" : String(found);
}

export function listAt(value: unknown, ...path: FieldPath): unknown[] {
  const found = valueAt(value, ...path);
  return Array.isArray(found) ? found : [];
}

export function entriesAt(value: unknown, ...path: FieldPath): [string, unknown][] {
  const found = valueAt(value, ...path);
  return isPlainMapping(found) ? Object.entries(found) : [];
}

/** A copy with every string changed, keys too. Only scalars change, so the structure stays as it is. */
export function mapStrings(
  value: unknown,
  change: (text: string, path: FieldPath) => unknown,
  path: FieldPath = [],
): unknown {
  if (typeof value === "string") return change(value, path);
  if (Array.isArray(value)) return value.map((item, index) => mapStrings(item, change, [...path, index]));
  if (!isPlainMapping(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      String(change(key, [...path, key])),
      mapStrings(item, change, [...path, key]),
    ]),
  );
}

/** Every string with its place, keys too. */
export function stringsIn(value: unknown, path: FieldPath = []): [text: string, path: FieldPath][] {
  if (typeof value === "string") return [[value, path]];
  if (Array.isArray(value)) return value.flatMap((item, index) => stringsIn(item, [...path, index]));
  return entriesAt(value).flatMap(([key, item]) => [key, item].flatMap((each) => stringsIn(each, [...path, key])));
}

export function someString(value: unknown, test: (text: string, path: FieldPath) => boolean): boolean {
  return stringsIn(value).some(([text, path]) => test(text, path));
}

/** Keys that mean something even when they are empty. */
const VERBATIM = new Set(["taints", "allowedCIDRs", "bastion", "audit", "values", "config"]);

/** Leaves out the keys that hold nothing. */
export function compact<Value>(value: Value): Value {
  if (Array.isArray(value)) return value.map(compact) as Value;
  if (!isPlainMapping(value)) return value;
  const entries = Object.entries(value).map(
    ([key, item]) => [key, key === "values" || key === "config" ? item : compact(item)] as const,
  );
  return Object.fromEntries(
    entries.filter(([key, item]) => item !== undefined && (VERBATIM.has(key) || !isHollow(item))),
  ) as Value;
}

function isHollow(value: unknown): boolean {
  return (Array.isArray(value) || isPlainMapping(value)) && Object.keys(value).length === 0;
}

/** `over` laid on `base`, mapping by mapping. */
export function overlay(base: unknown, over: unknown): unknown {
  if (over === undefined) return base;
  if (!isPlainMapping(base) || !isPlainMapping(over)) return over;
  const merged = Object.entries(over).map(([key, item]) => [key, overlay(valueAt(base, key), item)]);
  return { ...base, ...Object.fromEntries(merged) };
}
