// Lays one cluster file over another, and remembers where each field was written.
import { error, type FieldPath, fieldName, type Problem, warning } from "../../base/problems.ts";
import { didYouMean } from "../../base/suggest.ts";
import { clusterSchema } from "../../spec/cluster.ts";
import { printable } from "../../spec/explain.ts";
import { schemasAt } from "../../spec/marks.ts";
import { accepts } from "../../spec/shape.ts";
import { isPlainMapping, textAt, valueAt } from "../data.ts";
import { type Manifest, positionIn } from "../manifest.ts";

export interface FieldOrigin {
  layer: Manifest;
  path: FieldPath;
}

interface Field {
  value: unknown;
  /** Where it is written. The first is the place that problems name. */
  origins: [FieldOrigin, ...FieldOrigin[]];
  /** Set where they do not all come from one file. */
  children?: Map<string | number, Field>;
}

interface Findings {
  problems: Problem[];
  /** The fields of bases that are replaced or removed. */
  overridden: FieldOrigin[];
}

export interface Merged extends Findings {
  data: unknown;
  originOf(path: FieldPath): FieldOrigin;
}

/** `bases` has the nearest first. */
export function mergeLayers(top: Manifest, bases: readonly Manifest[]): Merged {
  const findings: Findings = { problems: [], overridden: [] };
  const root = [top, ...bases]
    .map((layer): Field => ({ value: layer.data, origins: [{ layer, path: [] }] }))
    .reduceRight((base, over) => merge(base, over, findings));
  return { ...findings, data: root.value, originOf: (path) => path.reduce(childOf, root).origins[0] };
}

function childOf({ value, origins: [{ layer, path }], children }: Field, step: string | number): Field {
  return children?.get(step) ?? { value: valueAt(value, step), origins: [{ layer, path: [...path, step] }] };
}

function childrenOf(field: Field): Map<string | number, Field> {
  const { value } = field;
  const steps = Array.isArray(value) ? [...value.keys()] : isPlainMapping(value) ? Object.keys(value) : [];
  return new Map(steps.map((step) => [step, childOf(field, step)]));
}

/** The result is undefined for a field that is removed. */
function merge(base: Field, over: Field, findings: Findings): Field {
  const [{ path }] = over.origins;
  if (isUnset(over) && base.value !== undefined) return { ...base, origins: [...base.origins, ...over.origins] };
  if (fieldName(path) === "spec.workers" && Array.isArray(over.value)) return mergePools(base, over, findings);
  // With nothing below it, a mapping is still walked for what it means to remove.
  if (isPlainMapping(over.value) && (isPlainMapping(base.value) || base.value === undefined)) {
    return mergeMappings(base, over, findings);
  }
  if (base.value !== undefined) findings.overridden.push(...base.origins);
  // Helm has a use for the null: it removes the chart's own default too.
  if (over.value !== null || isBlank(over) || path.includes("values")) return over;
  if (base.value !== undefined) return { ...over, value: undefined };
  const message = `${printable(fieldName(path))} is null, but no base sets it.`;
  const hint = "Check its spelling and indentation, or remove it.";
  findings.problems.push(warning("extends-removes-nothing", message, { hint, ...placeOfField(over) }));
  return over;
}

/** A key with nothing after it, or with an empty variable. Only a null that is written out removes. */
function isBlank({ value, origins: [{ layer, path }] }: Field): boolean {
  return value === null ? layer.written(path) === "" : typeof value === "string" && value.trim() === "";
}

/** A blank field says nothing, unless empty text is one of its values. In a free-form field, that needs quotes. */
function isUnset(field: Field): boolean {
  if (!isBlank(field)) return false;
  const typed = schemasAt(clusterSchema, field.origins[0].path).filter(({ _zod }) => _zod.def.type !== "unknown");
  return typed.length > 0 ? !typed.some((each) => accepts(each, "")) : field.value === null;
}

function mergeMappings(base: Field, over: Field, findings: Findings): Field {
  const children = childrenOf(base);
  for (const [key, child] of childrenOf(over)) children.set(key, merge(childOf(base, key), child, findings));
  const entries = [...children].map(([key, { value }]) => [key, value]).filter(([, value]) => value !== undefined);
  const below = base.value === undefined ? [] : base.origins;
  return { value: Object.fromEntries(entries), origins: [...over.origins, ...below], children };
}

function mergePools(base: Field, over: Field, findings: Findings): Field {
  const inherited = Array.isArray(base.value) ? [...childrenOf(base).values()] : [];
  const own = [...childrenOf(over).values()];
  if (own.length === 0 && inherited.length > 0) {
    const hint = "Write `workers: null` to remove all pools, or remove the key to keep the base's pools.";
    findings.problems.push(
      invalid(over, "An empty spec.workers is ambiguous: it could mean the base's pools, or none.", hint),
    );
  }
  const pools: (Field | undefined)[] = [...inherited];
  for (const pool of own) {
    // A pool that is named twice is added twice, for the checks to refuse.
    const index = inherited.findIndex((each, at) => pools[at] === each && nameOf(each) === nameOf(pool));
    const below = nameOf(pool) ? inherited[index] : undefined;
    if (valueAt(pool.value, "remove") !== undefined) {
      findings.problems.push(...checkRemoval(pool, inherited.map(nameOf)));
      findings.overridden.push(...(below?.origins ?? []));
      if (below) pools[index] = undefined;
    } else if (below) pools[index] = merge(below, pool, findings);
    else pools.push(pool);
  }
  const kept = pools.filter((pool) => pool !== undefined);
  return {
    value: kept.map(({ value }) => value),
    origins: [...over.origins, ...(base.value === undefined ? [] : base.origins)],
    children: new Map(kept.entries()),
  };
}

function checkRemoval(pool: Field, names: string[]): Problem[] {
  if (textAt(pool.value, "remove") !== "true" || childrenOf(pool).size > 2) {
    const hint = "Write { name: NAME, remove: true }, or delete `remove` to keep the pool.";
    return [
      invalid(childOf(pool, "remove"), "remove must be true, and the pool may have no other key except name.", hint),
    ];
  }
  const name = printable(nameOf(pool));
  return names.includes(name)
    ? []
    : [invalid(pool, `No base has a pool "${name}" to remove.`, didYouMean(name, names))];
}

const nameOf = (pool: Field): string => textAt(pool.value, "name");

function placeOfField({ origins: [{ layer, path }] }: Field): Pick<Problem, "file" | "line"> {
  return positionIn(layer, ...path);
}

function invalid(field: Field, message: string, hint: string): Problem {
  return error("extends-invalid", message, { hint, ...placeOfField(field) });
}
