// The ways in which a patch changes an object. None of them changes what it is given.
import { type FieldSet, isRecord, type KubeObject } from "../shapes.ts";

type Named = Record<string, unknown> & { name: string };

/** The lists that Kubernetes merges by name. Here, every other list is replaced whole. */
const KEYED = new Set(["containers", "initContainers", "env", "volumes"]);

const isKeyed = (field: string, value: unknown): value is Named[] =>
  KEYED.has(field) && Array.isArray(value) && value.every((item) => isRecord(item) && typeof item.name === "string");

const itemKey = ({ name }: Named): string => `k:${JSON.stringify({ name })}`;

/** A JSON merge patch or, when `strategic`, one that also merges lists by name. */
export function merge(live: unknown, patch: unknown, strategic: boolean, field = ""): unknown {
  if (strategic && isKeyed(field, live) && isKeyed(field, patch)) {
    const among = (items: Named[], { name }: Named): Named | undefined => items.find((item) => item.name === name);
    const kept = live.map((item) => merge(item, among(patch, item) ?? {}, true));
    return [...kept, ...patch.filter((item) => !among(live, item))];
  }
  if (!isRecord(patch)) return patch;
  const result = new Map(Object.entries(isRecord(live) ? live : {}));
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) result.delete(name);
    else result.set(name, merge(result.get(name), value, strategic, name));
  }
  return Object.fromEntries(result);
}

/** The parts of a value that can have owners of their own, by their keys in a set of fields. */
export function partsOf(value: unknown, field: string): Map<string, unknown> {
  if (isKeyed(field, value)) return new Map(value.map((item) => [itemKey(item), item]));
  return new Map(Object.entries(isRecord(value) ? value : {}).map(([name, inner]) => [`f:${name}`, inner]));
}

export function fieldsOf(value: unknown, field = ""): FieldSet {
  return Object.fromEntries([...partsOf(value, field)].map(([key, inner]) => [key, fieldsOf(inner, key.slice(2))]));
}

/** Takes out what a manager applied before and nobody applies now. */
function prune(value: unknown, before: FieldSet, now: FieldSet[], field = ""): unknown {
  const rest = (key: string, inner: unknown, name?: string): unknown[] => {
    const owned = before[key];
    if (!owned) return [inner];
    const claims = now.flatMap((fields) => fields[key] ?? []);
    const left = prune(inner, owned, claims, name);
    // Keys that others have put into a map outlive the manager's own.
    const shared = isRecord(left) && Object.keys(left).length > 0 && name !== undefined;
    return claims.length > 0 || shared ? [left] : [];
  };
  if (isKeyed(field, value)) return value.flatMap((item) => rest(itemKey(item), item));
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).flatMap(([name, inner]) =>
    rest(`f:${name}`, inner, name).map((left) => [name, left]),
  );
  return Object.fromEntries(entries);
}

/** Server-side apply, always as if forced. */
export function applyAs(manager: string, live: KubeObject | undefined, applied: Record<string, unknown>): unknown {
  const entries = live?.metadata.managedFields ?? [];
  const before = entries.find((entry) => entry.manager === manager && entry.operation === "Apply");
  const now = { manager, operation: "Apply", fieldsType: "FieldsV1", fieldsV1: fieldsOf(applied) };
  const managedFields = before ? entries.map((entry) => (entry === before ? now : entry)) : [...entries, now];
  const pruned = prune(
    live,
    before?.fieldsV1 ?? {},
    managedFields.map(({ fieldsV1 }) => fieldsV1),
  );
  return merge(merge(pruned, applied, true), { metadata: { managedFields } }, false);
}
