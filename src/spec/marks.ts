// What the schema says of a field beside its type. A mark holds for all that is within the field.
import { z } from "zod";
import { isMapping } from "../base/data.ts";
import type { FieldPath } from "../base/problems.ts";
import type { Schema } from "./shape.ts";

type Mark = "guard" | "secret";

const marks = z.registry<Partial<Record<Mark, true>>>();

const marker =
  (mark: Mark) =>
  <Field extends z.ZodType>(field: Field): Field => {
    const copy = field.clone();
    marks.add(copy, { [mark]: true });
    return copy;
  };

/** Marks a field that guards or counts something, so that falling back to its default does harm. */
export const guard = marker("guard");

/** Marks a field that may hold a credential. */
export const secret = marker("secret");

/** A schema with its wrappers and the members of its unions, any of which may carry a mark. */
function layersOf(schema: Schema): Schema[] {
  if (schema instanceof z.ZodUnion) return [schema, ...schema.options.flatMap(layersOf)];
  const wraps = schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return wraps ? [schema, ...layersOf(schema.unwrap())] : [schema];
}

function childrenOf(schema: Schema, step?: string | number): Schema[] {
  if (schema instanceof z.ZodArray) return typeof step === "string" ? [] : [schema.element];
  if (schema instanceof z.ZodRecord) return typeof step === "number" ? [] : [schema.valueType];
  if (!(schema instanceof z.ZodObject)) return [];
  return Object.entries(schema.shape).flatMap(([key, field]) => (key === (step ?? key) ? field : []));
}

/** Every schema that describes the value at a path. */
export function schemasAt(root: Schema, path: FieldPath): Schema[] {
  return path.reduce(
    (schemas, step) => schemas.flatMap((each) => childrenOf(each, step)).flatMap(layersOf),
    layersOf(root),
  );
}

/** Whether the field, or one that it is within, has the mark. */
export function isMarked(root: Schema, path: FieldPath, mark: Mark): boolean {
  // Where text or a mapping may stand, a mark on the text says nothing of the mapping's fields.
  const above = path
    .flatMap((_, length) => schemasAt(root, path.slice(0, length)))
    .filter((each) => !(each instanceof z.ZodString));
  return [...above, ...schemasAt(root, path)].some((each) => marks.get(each)?.[mark]);
}

/** Whether the schema, or a field within it, has the mark. */
export function holdsMark(schema: Schema, mark: Mark): boolean {
  return layersOf(schema).some(
    (layer) => marks.get(layer)?.[mark] || childrenOf(layer).some((child) => holdsMark(child, mark)),
  );
}

/** A copy in which each scalar has been through `change`. */
export function mapScalars(
  value: unknown,
  change: (scalar: unknown, path: FieldPath) => unknown,
  path: FieldPath = [],
): unknown {
  if (Array.isArray(value)) return value.map((item, index) => mapScalars(item, change, [...path, index]));
  if (!isMapping(value)) return change(value, path);
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapScalars(item, change, [...path, key])]),
  );
}

export function pathsOf(value: unknown, test: (scalar: unknown, path: FieldPath) => boolean): FieldPath[] {
  const paths: FieldPath[] = [];
  mapScalars(value, (scalar, path) => test(scalar, path) && paths.push(path));
  return paths;
}
