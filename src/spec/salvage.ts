// Lets the checks across fields run on a file that the schema has refused, so that one run reports all mistakes.
import { z } from "zod";
import { isMapping } from "../base/data.ts";
import { type FieldPath, fieldName, type Problem } from "../base/problems.ts";
import { inner, type Schema } from "./shape.ts";

class Unusable extends Error {}

/**
 * The parsed value as far as it is valid. Reading a field that is invalid, or among the `doubtful`, throws;
 * so no check draws a conclusion from it.
 */
export function salvage<Root extends Schema>(root: Root, value: unknown, doubtful: FieldPath[]): z.output<Root> {
  const names = new Set(doubtful.map(fieldName));
  const parents = new Set(doubtful.flatMap((path) => path.map((_, length) => fieldName(path.slice(0, length)))));

  function read(schema: Schema, given: unknown, path: FieldPath): unknown {
    if (names.has(fieldName(path))) throw new Unusable();
    const parsed = z.safeParse(schema, given);
    if (parsed.success && !parents.has(fieldName(path))) return parsed.data;
    const form = inner(schema);
    if (form instanceof z.ZodObject && isMapping(given)) {
      return lazily({}, Object.keys(form.shape), (key) => read(form.shape[key], given[key], [...path, key]));
    }
    if (form instanceof z.ZodArray && Array.isArray(given)) {
      return lazily([], [...given.keys()], (index) => read(form.element, given[index], [...path, index]));
    }
    throw new Unusable();
  }
  return read(root, value, []) as z.output<Root>;
}

function lazily<Key extends string | number>(target: object, keys: Key[], read: (key: Key) => unknown): object {
  for (const key of keys) {
    let kept: { value: unknown } | undefined;
    const get = (): unknown => {
      kept ??= { value: read(key) };
      return kept.value;
    };
    Object.defineProperty(target, key, { get, enumerable: true });
  }
  return target;
}

/** What a check finds until it meets a field that cannot be used. */
export function asFarAsPossible(check: () => Iterable<Problem>): Problem[] {
  const problems: Problem[] = [];
  try {
    for (const problem of check()) problems.push(problem);
  } catch (thrown) {
    if (!(thrown instanceof Unusable)) throw thrown;
  }
  return problems;
}
