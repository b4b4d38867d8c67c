// An expanded object is pieced together from a Cluster, a class and its templates. Each value keeps its file and line.

import type { FieldPath, Problem } from "../../../base/problems.ts";
import { isPlainMapping } from "../../data.ts";
import type { Manifest } from "../../manifest.ts";
import { Field } from "../in/field.ts";

type Place = Pick<Problem, "file" | "line">;

export class Placed {
  /** A scalar, or a list or a Map of more. */
  readonly value: unknown;
  readonly place: Place;
  /** How a number was spelt. */
  readonly written: string | undefined;

  constructor(value: unknown, place: Place, written?: string) {
    this.value = value;
    this.place = place;
    this.written = written;
  }

  child(key: string | number): Placed | undefined {
    const { value } = this;
    return value instanceof Map ? value.get(String(key)) : Array.isArray(value) ? value[Number(key)] : undefined;
  }

  entries(): [string, Placed][] {
    return this.value instanceof Map ? [...this.value] : [];
  }

  get plain(): unknown {
    const { value } = this;
    if (Array.isArray(value)) return value.map((item: Placed) => item.plain);
    return value instanceof Map ? Object.fromEntries(this.entries().map(([key, item]) => [key, item.plain])) : value;
  }
}

/** A copy of plain data, in which fields and placed values may stand. Fields count as read, and absent ones are left out. */
export function placed(draft: unknown, place: Place): Placed {
  if (draft instanceof Field) return fromField(draft);
  if (draft instanceof Placed) {
    const { value, written } = draft;
    if (value instanceof Map) return placed(Object.fromEntries(value), draft.place);
    return Array.isArray(value) ? placed(value, draft.place) : new Placed(value, draft.place, written);
  }
  if (Array.isArray(draft))
    return new Placed(
      draft.map((item) => placed(item, place)),
      place,
    );
  if (!isPlainMapping(draft)) return new Placed(draft, place);
  const entries = Object.entries(draft).map(([key, item]) => [key, placed(item, place)] as const);
  return new Placed(new Map(entries.filter(([, item]) => item.value !== undefined)), place);
}

function fromField(field: Field): Placed {
  const { value, place, manifest, path } = field;
  field.settled = true;
  if (Array.isArray(value))
    return placed(
      value.map((_, index) => field.child(index)),
      place,
    );
  if (isPlainMapping(value)) return placed(Object.fromEntries(field.entries()), place);
  return new Placed(value, place, typeof value === "number" ? manifest.written(path) : undefined);
}

export function manifestOf(object: Placed): Manifest {
  const nearest = (path: FieldPath, from = object): Placed => {
    const next = path[0] === undefined ? undefined : from.child(path[0]);
    return next ? nearest(path.slice(1), next) : from;
  };
  return {
    file: object.place.file ?? "",
    data: object.plain,
    fileOf: (path) => nearest(path).place.file,
    lineOf: (path) => nearest(path).place.line,
    written: (path) => nearest(path).written,
    isQuoted: () => false,
  };
}
