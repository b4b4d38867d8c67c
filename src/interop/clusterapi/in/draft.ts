// A draft is the cluster file in the making: plain data whose leaves may still be fields of the manifests.
import type { FieldPath } from "../../../base/problems.ts";
import { isPlainMapping } from "../../data.ts";
import { Carried, Field } from "./field.ts";

export const flagOf = (field: Field): Carried<boolean> | undefined => field.gives(field.flag());
export const countOf = (field: Field): Carried<number> | undefined => field.gives(field.count());

/** The field that each part of the cluster file came from. */
export class Origins {
  readonly #fields = new Map<string, Field>();

  /** Reads a draft's fields as text, and gives plain data. */
  settle(draft: unknown, path: FieldPath = []): unknown {
    if (draft instanceof Field) return this.settle(draft.gives(draft.text()), path);
    if (draft instanceof Carried) {
      const value = this.settle(draft.value, path);
      this.#record(path, draft.origin);
      return value;
    }
    if (Array.isArray(draft)) {
      const items = draft.filter((item) => item !== undefined);
      return items.map((item, index) => this.settle(item, [...path, index]));
    }
    if (!isPlainMapping(draft)) return draft;
    return Object.fromEntries(Object.entries(draft).map(([key, item]) => [key, this.settle(item, [...path, key])]));
  }

  /** The origin of a field, or of its nearest parent that has one. */
  of(path: FieldPath): Field | undefined {
    return this.#fields.get(JSON.stringify(path)) ?? (path.length > 0 ? this.of(path.slice(0, -1)) : undefined);
  }

  /** A parent with no origin of its own takes that of its first child. */
  #record(path: FieldPath, origin: Field): void {
    this.#fields.set(JSON.stringify(path), origin);
    const parent = path.slice(0, -1);
    if (!this.#fields.has(JSON.stringify(parent))) this.#record(parent, origin);
  }
}
