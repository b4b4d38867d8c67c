// Whoever changes a field takes it from those who set it before.
import { isDeepStrictEqual } from "node:util";
import type { FieldSet, KubeObject } from "../shapes.ts";
import { fieldsOf, partsOf } from "./merge.ts";

type Owners = KubeObject["metadata"]["managedFields"];

/** The `managedFields` after a write. Only objects that have been applied have them here. */
export function ownersAfter(live: KubeObject, next: KubeObject, manager: string, applied: boolean): Owners {
  const owners = next.metadata.managedFields;
  const changed = changes(owned(live), owned(next));
  if (!owners || !changed) return owners;
  const operation = applied ? "Apply" : "Update";
  const own = owners.find((each) => each.manager === manager && each.operation === operation);
  const others = owners.map((each) => (each === own ? each : { ...each, fieldsV1: minus(each.fieldsV1, changed) }));
  if (applied) return others;
  const all = fieldsOf(owned(next));
  const fieldsV1 = minus(all, minus(minus(all, changed), own?.fieldsV1 ?? {}));
  return [...others.filter((each) => each !== own), { manager, operation, fieldsType: "FieldsV1", fieldsV1 }];
}

function owned({ status, metadata: { labels, annotations }, ...rest }: KubeObject): object {
  return { ...rest, metadata: { ...(labels && { labels }), ...(annotations && { annotations }) } };
}

function changes(before: unknown, after: unknown, field = ""): FieldSet | undefined {
  if (isDeepStrictEqual(before, after)) return undefined;
  const [old, now] = [partsOf(before, field), partsOf(after, field)];
  const changed = [...new Set([...old.keys(), ...now.keys()])].flatMap((key) => {
    const inner = changes(old.get(key), now.get(key), key.slice(2));
    return inner ? [[key, inner]] : [];
  });
  return Object.fromEntries(changed);
}

function minus(fields: FieldSet, taken: FieldSet): FieldSet {
  const left = Object.entries(fields).flatMap(([key, inner]) => {
    const rest = minus(inner, taken[key] ?? {});
    return taken[key] && Object.keys(rest).length === 0 ? [] : [[key, rest]];
  });
  return Object.fromEntries(left);
}
