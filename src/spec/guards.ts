// An empty field is one that is not set. In a guard, that is more likely a variable that was lost than a choice.
import { valueAt } from "../base/data.ts";
import { error, type FieldPath, fieldName, type Problem } from "../base/problems.ts";
import { clusterSchema } from "./cluster.ts";
import { workerPool } from "./machine.ts";
import { holdsMark, isMarked, pathsOf, schemasAt } from "./marks.ts";
import { normalise } from "./normalise.ts";
import { accepts } from "./shape.ts";

/** Whether the field guards or counts something, or holds one that does. A field whose value may be "" is none. */
export function isGuard(path: FieldPath): boolean {
  const schemas = schemasAt(clusterSchema, path);
  if (schemas.length === 0 || schemas.some((each) => accepts(each, ""))) return false;
  return isMarked(clusterSchema, path, "guard") || schemas.some((each) => holdsMark(each, "guard"));
}

const isBlank = (value: unknown): boolean => typeof value === "string" && value.trim() === "";

const isEmptyItem = (value: unknown, path: FieldPath): boolean =>
  (value === null || isBlank(value)) && typeof path.at(-1) === "number";

/** Nobody writes an empty item by hand, and without its only one a list of ranges admits everyone. */
export function checkEmptyItems(cluster: unknown): Problem[] {
  return pathsOf(cluster, (value, path) => isEmptyItem(value, path) && isMarked(clusterSchema, path, "guard")).map(
    empty,
  );
}

/** With neither bounds nor `replicas`, a pool that the autoscaler has grown would shrink to one machine. */
export function checkEmptyAutoscaling(cluster: unknown): Problem[] {
  const workers = valueAt(cluster, "spec", "workers");
  return (Array.isArray(workers) ? workers : []).flatMap((pool, index) => {
    if (valueAt(pool, "autoscaling") === undefined) return [];
    const normal = normalise(workerPool, pool, { written: () => undefined, unknown: [] });
    const hasSize = ["autoscaling", "replicas"].some((key) => valueAt(normal, key) !== undefined);
    return hasSize ? [] : [empty(["spec", "workers", index, "autoscaling"])];
  });
}

/** For an object whose variables another tool has filled: an empty pool or item, or "" for a number, a switch or a choice. */
export function checkEmptyValues(cluster: unknown): Problem[] {
  const isChoice = (path: FieldPath): boolean => {
    const schemas = schemasAt(clusterSchema, path);
    const isNamed = schemas.some((each) => accepts(each, "text"));
    return !isNamed && schemas.some(({ _zod }) => ["number", "boolean", "enum", "literal"].includes(_zod.def.type));
  };
  return pathsOf(
    cluster,
    (value, path) => (isEmptyItem(value, path) || (isBlank(value) && isChoice(path))) && isGuard(path),
  ).map(empty);
}

function empty(path: FieldPath): Problem {
  const hint = "Check the variable that sets this field. To use the default, remove the field.";
  return error("field-empty", `${fieldName(path)} is empty.`, { hint, path });
}
