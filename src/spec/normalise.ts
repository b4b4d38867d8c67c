// Turns what people and templates write into what the schema expects. What it cannot mend, it leaves for the schema.
import { z } from "zod";
import { isMapping } from "../base/data.ts";
import type { FieldPath } from "../base/problems.ts";
import { permissions } from "./fields.ts";
import { accepts, formsOf, inner, type Schema } from "./shape.ts";

/** The words that kubectl, which reads YAML 1.1, takes for booleans. */
const TRUE = /^(true|yes|on)$/i;
const FALSE = /^(false|no|off)$/i;

export interface UnknownKey {
  path: FieldPath;
  /** The keys that may stand in its place. */
  known: string[];
}

interface Walk {
  written(path: FieldPath): string | undefined;
  /** Collects the keys that were taken out. */
  unknown: UnknownKey[];
}

/** A copy of `value` without what is not set, and with scalars of the wanted type. Undefined if nothing is set. */
export function normalise(schema: Schema, value: unknown, walk: Walk, path: FieldPath = []): unknown {
  const forms = formsOf(schema);
  // Free-form values are another program's, and to Helm a null is not the same as nothing.
  if (forms.some((form) => form instanceof z.ZodUnknown)) return value;
  if (value === null || value === undefined || (typeof value === "string" && value.trim() === "")) {
    const blank = value ?? (walk.written(path) === "" ? "" : undefined);
    return blank !== undefined && accepts(schema, "") ? blank : undefined;
  }
  for (const form of forms) {
    if (form instanceof z.ZodArray && Array.isArray(value)) return items(form, value, walk, path);
    if (form instanceof z.ZodRecord && isMapping(value)) return entries(form, value, walk, path);
    if (form instanceof z.ZodObject && isMapping(value)) return fields(schema, form, value, walk, path);
  }
  return scalar(forms, value, walk.written(path));
}

/** Items that are not set leave holes, so that paths still match the file. `compact` closes them. */
function items(form: z.ZodArray, value: unknown[], walk: Walk, path: FieldPath): unknown {
  const list = value.map((item, index) => normalise(form.element, item, walk, [...path, index]));
  return list.length > 0 && list.every((item) => item === undefined) ? undefined : list;
}

function entries(form: z.ZodRecord, value: object, walk: Walk, path: FieldPath): unknown {
  const all = Object.entries(value).map(([key, item]) => [key, normalise(form.valueType, item, walk, [...path, key])]);
  return Object.fromEntries(all.filter(([, item]) => item !== undefined));
}

function fields(schema: Schema, form: z.ZodObject, value: object, walk: Walk, path: FieldPath): unknown {
  const result: Record<string, unknown> = {};
  const unknownBefore = walk.unknown.length;
  for (const [key, item] of Object.entries(value)) {
    if (!Object.hasOwn(form.shape, key)) {
      if (item !== undefined) walk.unknown.push({ path: [...path, key], known: Object.keys(form.shape) });
      continue;
    }
    const normal = normalise(form.shape[key], item, walk, [...path, key]);
    if (normal !== undefined) result[key] = normal;
  }
  // `rootVolume: { size: "" }` is not set, while `bastion: { image: "" }` still asks for a bastion.
  const emptied = Object.keys(value).length > 0 && Object.keys(result).length === 0;
  const optional = inner(schema) !== schema || typeof path.at(-1) === "number";
  return emptied && optional && walk.unknown.length === unknownBefore && !accepts(form, {}) ? undefined : result;
}

function scalar(forms: Schema[], value: unknown, written: string | undefined): unknown {
  const takes = (type: "number" | "boolean"): boolean =>
    forms.some(
      (form) =>
        form._zod.def.type === type ||
        (form instanceof z.ZodLiteral && [...form.values].some((each) => typeof each === type)),
    );
  if (typeof value === "string") {
    const word = value.trim();
    if (takes("number") && /^[+-]?\d+$/.test(word)) return Number(word);
    if (takes("boolean") && (TRUE.test(word) || FALSE.test(word))) return TRUE.test(word);
    return value;
  }
  if (typeof value !== "number" && typeof value !== "boolean") return value;
  if (takes(typeof value === "number" ? "number" : "boolean")) return value;
  if (!forms.some((form) => form._zod.def.type === "string" || form instanceof z.ZodEnum)) return value;
  // With the spelling lost, 420 may have been 0644, and 1.1 may have been 1.10.
  const doubtful = typeof value === "number" && (!Number.isSafeInteger(value) || forms.includes(permissions));
  return written ?? (doubtful ? value : String(value));
}

/** Closes the holes in lists. `origin` turns a path in the result into the path as written. */
export function compact(value: unknown): { value: unknown; origin(path: FieldPath): FieldPath } {
  return { value: withoutHoles(value), origin: (path) => originOf(value, path) };
}

function withoutHoles(value: unknown): unknown {
  if (Array.isArray(value)) return value.filter((item) => item !== undefined).map(withoutHoles);
  if (!isMapping(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withoutHoles(item)]));
}

function originOf(value: unknown, [step, ...rest]: FieldPath): FieldPath {
  if (step === undefined) return [];
  if (!Array.isArray(value)) return [step, ...originOf(isMapping(value) ? value[step] : undefined, rest)];
  let kept = 0;
  const index = value.findIndex((item) => item !== undefined && kept++ === step);
  return index < 0 ? [step, ...rest] : [index, ...originOf(value[index], rest)];
}
