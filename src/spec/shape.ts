// Ways to look into a schema, for the code that walks a value beside it.
import { z } from "zod";
import type { FieldPath } from "../base/problems.ts";

export type Schema = z.core.$ZodType;

/** A schema without its `optional` and its default. */
export function inner(schema: Schema): Schema {
  const wraps = schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return wraps ? inner(schema.unwrap()) : schema;
}

/** The forms that a value may take: the members of a union, or else the one. */
export function formsOf(schema: Schema): Schema[] {
  const bare = inner(schema);
  return bare instanceof z.ZodUnion ? bare.options.flatMap(formsOf) : [bare];
}

export function accepts(schema: Schema, value: unknown): boolean {
  return z.safeParse(schema, value).success;
}

/** The paths of all named fields. A list's items stand at index 0. */
export function fieldsOf(schema: Schema, path: FieldPath = []): FieldPath[] {
  return formsOf(schema).flatMap((form) => {
    if (form instanceof z.ZodArray) return fieldsOf(form.element, [...path, 0]);
    if (!(form instanceof z.ZodObject)) return [];
    return Object.entries(form.shape).flatMap(([key, field]) => [[...path, key], ...fieldsOf(field, [...path, key])]);
  });
}

/** The description of a field. For an item of a list or a map, that of the list or map. */
export function descriptionAt(schema: Schema, [step, ...rest]: FieldPath): string | undefined {
  for (const form of step === undefined ? [] : formsOf(schema)) {
    if (form instanceof z.ZodObject) return descriptionAt(form.shape[step ?? ""] ?? z.never(), rest);
    if (form instanceof z.ZodArray && rest.length > 0) return descriptionAt(form.element, rest);
  }
  return z.globalRegistry.get(schema)?.description ?? z.globalRegistry.get(inner(schema))?.description;
}
