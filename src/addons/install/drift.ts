// Finds what was edited by hand. Whoever changes or removes a field takes it from Davit, so one that Davit still owns
// is as applied, however the API server has spelt it. That takes no request beyond the one that lists the object.
import { isDeepStrictEqual } from "node:util";
import { isMapping } from "../../base/data.ts";
import { type KubeObject, toBase64 } from "../../kubernetes/api.ts";
import {
  below,
  childKeys,
  difference,
  type FieldOwner,
  type FieldSet,
  isEditor,
  isOwnManager,
  namesItem,
  ownersOf,
  union,
} from "./managed-fields.ts";

/** It holds no value, since any may be a secret. */
export interface Edit {
  field: string;
  how: "edited" | "removed" | "added";
}

export interface Drift {
  edits: Edit[];
  /** The object to apply, which leaves to controllers the fields that are theirs. */
  object: KubeObject;
  /** If fields were added: the `managedFields` that give them to Davit, whose apply then removes them. */
  takeover?: FieldOwner[];
}

interface Place {
  field: string;
  /** In the wanted object. */
  path: (string | number)[];
  owners: FieldOwner[];
}

type Difference = Place & { wanted: unknown; live: unknown };

/** They run once, or can only grow, so there is no putting them back. */
const ONE_WAY = ["Job", "Pod", "PersistentVolumeClaim", "PersistentVolume"];
const CONTROLLERS = /controller|operator|injector|autoscaler|manager|webhook|pilot/i;
/** Scaling a workload whose manifest gives no count, or restarting it, contradicts nothing. */
const OPEN_FIELDS = /^spec\.(replicas|template\.metadata)$/;

interface Circumstances {
  /** The add-on's content has changed, so a field that differs tells of no edit. */
  updating: boolean;
  /** It was there before Davit, with fields that others added. */
  adopted?: boolean;
}

export function driftOf(wanted: KubeObject, live: KubeObject, { updating, adopted }: Circumstances): Drift {
  const found = [...differences(comparable(wanted), live, { field: "", path: [], owners: ownersOf(live) })];
  const ceded = found.filter((each) => isFilledIn(each) || (!updating && isControlled(each)));
  const object = ceded.reduce((rest, { path }) => without(rest, path) as KubeObject, wanted);
  if (ONE_WAY.includes(wanted.kind) || wanted.metadata.annotations?.["davit.dev/drift"] === "ignore") {
    return { edits: [], object };
  }
  const changed = updating ? [] : found.filter((each) => !ceded.includes(each));
  const { added = [], takeover } = adopted ? {} : additionsTo(wanted, live);
  const edits = changed.map(({ field, live }): Edit => ({ field, how: live === undefined ? "removed" : "edited" }));
  return { edits: [...edits, ...added], object, takeover };
}

function comparable({ apiVersion, kind, metadata, status, stringData, ...rest }: KubeObject): object {
  const encoded = Object.entries(stringData ?? {}).map(([key, text]) => [key, toBase64(String(text ?? ""))]);
  return {
    ...rest,
    metadata: { labels: metadata.labels, annotations: metadata.annotations },
    ...(encoded.length > 0 && { data: { ...Object(rest.data), ...Object.fromEntries(encoded) } }),
  };
}

function* differences(wanted: unknown, live: unknown, at: Place): Generator<Difference> {
  if (wanted === undefined || wanted === null || isDeepStrictEqual(wanted, live)) return;
  const keys = at.owners.flatMap(({ fieldsV1 }) => childKeys(fieldsV1));
  const isOwnedWhole = at.owners.length > 0 && keys.length === 0;

  if (isMapping(wanted) && !isOwnedWhole) {
    for (const [name, value] of Object.entries(wanted)) {
      const place = { field: joined(at.field, name), path: [...at.path, name], owners: below(at.owners, `f:${name}`) };
      yield* differences(value, isMapping(live) ? live[name] : undefined, place);
    }
  } else if (Array.isArray(wanted) && Array.isArray(live) && keys.length > 0) {
    for (const [index, item] of wanted.entries()) {
      if (live.includes(item)) continue;
      const key = keys.find((each) => namesItem(each, item)) ?? "";
      const field = `${at.field}[${key ? labelOf(key) : (item?.name ?? index)}]`;
      const place = { field, path: [...at.path, index], owners: below(at.owners, key) };
      const found = live.find((each) => namesItem(key, each));
      if (found) yield* differences(item, found, place);
      else yield { ...place, wanted: item, live: undefined };
    }
  } else if (!at.owners.some(isOwnManager) && !(live === undefined && isBlank(wanted))) {
    yield { ...at, wanted, live };
  }
}

/** Whether it is there for a program to set: replicas that are autoscaled, a CA bundle, a placeholder. */
function isFilledIn({ path, owners, wanted }: Difference): boolean {
  return owners.some(
    (owner) =>
      !isEditor(owner) &&
      (owner.subresource === "scale" ||
        path.at(-1) === "caBundle" ||
        (isBlank(wanted) && CONTROLLERS.test(owner.manager))),
  );
}

/** Putting back what a controller has changed would only make it change it again. */
function isControlled({ owners }: Difference): boolean {
  return owners.some((owner) => !isEditor(owner) && CONTROLLERS.test(owner.manager));
}

/** Only in `spec`: an added label does no harm, and a key added to a Secret may be the only copy of a password. */
function additionsTo(wanted: KubeObject, live: KubeObject): { added?: Edit[]; takeover?: FieldOwner[] } {
  const added = new Set<string>();
  function unlisted(fields: FieldSet, value: unknown, at: string): FieldSet {
    const parts = childKeys(fields).flatMap((key): [string, FieldSet][] => {
      const field = key.startsWith("f:") ? joined(at, key.slice(2)) : `${at}[${labelOf(key)}]`;
      const [inner = {}, part] = [fields[key], partOf(value, key)];
      if (OPEN_FIELDS.test(field) || !field.startsWith("spec")) return [];
      if (part === undefined || part === null) {
        added.add(field);
        return [[key, inner]];
      }
      const deeper = unlisted(inner, part, field);
      return Object.keys(deeper).length > 0 ? [[key, deeper]] : [];
    });
    return Object.fromEntries(parts);
  }

  const owners = ownersOf(live);
  const extras = owners.map((owner) =>
    isEditor(owner) && !owner.subresource ? unlisted(owner.fieldsV1, wanted, "") : {},
  );
  if (added.size === 0 || !owners.some(isOwnManager)) return {};
  const all = extras.reduce(union);
  return {
    added: [...added].map((field) => ({ field, how: "added" })),
    takeover: owners.map((owner) => ({
      ...owner,
      fieldsV1: (isOwnManager(owner) ? union : difference)(owner.fieldsV1, all),
    })),
  };
}

function partOf(value: unknown, key: string): unknown {
  if (!Array.isArray(value)) return isMapping(value) ? value[key.slice(2)] : undefined;
  return value.find((item) => namesItem(key, item) || key === `v:${JSON.stringify(item)}`);
}

function without(value: unknown, [step, ...rest]: readonly (string | number)[]): unknown {
  if (Array.isArray(value)) return value.map((item, index) => (index === step ? without(item, rest) : item));
  if (!isMapping(value) || step === undefined || !(step in value)) return value;
  const { [step]: inner, ...others } = value;
  return rest.length > 0 ? { ...others, [step]: without(inner, rest) } : others;
}

/** The API server leaves such values out. */
function isBlank(value: unknown): boolean {
  return !value || (typeof value === "object" && Object.keys(value).length === 0);
}

function labelOf(key: string): string {
  const value: unknown = JSON.parse(key.slice(2));
  return isMapping(value) ? Object.values(value).join("/") : String(value);
}

function joined(field: string, name: string): string {
  return field ? `${field}.${name}` : name;
}
