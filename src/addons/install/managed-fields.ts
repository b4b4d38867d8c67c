// Kubernetes's record of which client set which field of an object.

import { isMapping } from "../../base/data.ts";
import type { KubeObject } from "../../kubernetes/api.ts";

/** A key is `f:NAME` for a field, `k:{...}` for an item of a list, `v:VALUE` for a member of a set, or `.`. */
export interface FieldSet {
  [key: string]: FieldSet;
}

export interface FieldOwner {
  manager: string;
  operation: string;
  subresource?: string;
  fieldsV1: FieldSet;
}

export function ownersOf({ metadata }: KubeObject): FieldOwner[] {
  return (metadata.managedFields as FieldOwner[] | undefined) ?? [];
}

export function isOwnManager({ manager, operation }: FieldOwner): boolean {
  return manager === "davit" && operation === "Apply";
}

/** Whether it is a tool with which people edit. */
export function isEditor({ manager }: FieldOwner): boolean {
  return /^(kubectl|oc$|k9s|headlamp|dashboard|node-fetch|Mozilla|curl)/.test(manager);
}

export function childKeys(fields: FieldSet): string[] {
  return Object.keys(fields).filter((key) => key !== ".");
}

/** The owners of one part of a value, each with its fields below that part. */
export function below(owners: readonly FieldOwner[], key: string): FieldOwner[] {
  return owners.flatMap((owner) => {
    const fieldsV1 = owner.fieldsV1[key];
    return fieldsV1 ? [{ ...owner, fieldsV1 }] : [];
  });
}

/** Whether a `k:` key names an item. A manifest may leave a port's protocol to its default. */
export function namesItem(key: string, item: unknown): boolean {
  if (!key.startsWith("k:") || !isMapping(item)) return false;
  const filled: Record<string, unknown> = { protocol: "TCP", ...item };
  return Object.entries(JSON.parse(key.slice(2))).every(([name, value]) => (filled[name] ?? value) === value);
}

export function union(a: FieldSet, b: FieldSet): FieldSet {
  const merged = Object.entries(b).map(([key, inner]) => [key, union(a[key] ?? {}, inner)]);
  return { ...a, ...Object.fromEntries(merged) };
}

export function difference(a: FieldSet, b: FieldSet): FieldSet {
  const left = Object.entries(a).flatMap(([key, inner]) => {
    const taken = b[key];
    const rest = taken ? difference(inner, taken) : inner;
    return taken && Object.keys(rest).length === 0 ? [] : [[key, rest]];
  });
  return Object.fromEntries(left);
}
