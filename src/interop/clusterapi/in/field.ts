import type { Code } from "../../../base/codes/table.ts";
import { error, type FieldPath, fieldName, note, type Problem, warning } from "../../../base/problems.ts";
import { isPlainMapping, valueAt } from "../../data.ts";
import { kindOf, type Manifest, positionIn } from "../../manifest.ts";

/** A value for the cluster file, with the field that it came from. */
export class Carried<Value = unknown> {
  readonly value: Value;
  readonly origin: Field;

  constructor(value: Value, origin: Field) {
    this.value = value;
    this.origin = origin;
  }
}

/** A place in a manifest. It remembers whether it has been read, so that what nobody reads can be reported. */
export class Field {
  readonly manifest: Manifest;
  readonly path: FieldPath;
  readonly value: unknown;
  /** Whether its value has been carried over or reported, with all that is below it. */
  settled = false;
  readonly #problems: Problem[];
  readonly #children = new Map<string | number, Field>();

  constructor(manifest: Manifest, problems: Problem[], path: FieldPath = []) {
    this.manifest = manifest;
    this.path = path;
    this.value = valueAt(manifest.data, ...path);
    this.#problems = problems;
  }

  /** Empty variables leave empty strings and nulls, which mean nothing, as does whatever holds only those. */
  get isSet(): boolean {
    const holds = (value: unknown): boolean =>
      typeof value === "object" ? Object.values(value ?? {}).some(holds) : value !== undefined && value !== "";
    return holds(this.value);
  }

  get place(): Pick<Problem, "file" | "line"> {
    return positionIn(this.manifest, ...this.path);
  }

  /** The field at a dotted path. Given several, as where v1beta2 has moved a field, the first that is set. */
  at(path: string, ...others: string[]): Field {
    const follow = (dotted: string): Field => dotted.split(".").reduce<Field>((field, key) => field.child(key), this);
    return [path, ...others].map(follow).find((field) => field.isSet) ?? follow(path);
  }

  child(key: string | number): Field {
    const child = this.#children.get(key) ?? new Field(this.manifest, this.#problems, [...this.path, key]);
    this.#children.set(key, child);
    return child;
  }

  items(): Field[] {
    if (!Array.isArray(this.value)) return [];
    return this.value.map((_, index) => this.child(index)).filter(({ value }) => value !== null && value !== "");
  }

  entries(): [string, Field][] {
    return isPlainMapping(this.value) ? Object.keys(this.value).map((key) => [key, this.child(key)]) : [];
  }

  /** A list of scalars. A variable cannot make a list, so one scalar stands for a list of one. */
  scalars(): Field[] {
    return Array.isArray(this.value) ? this.items() : this.isSet ? [this] : [];
  }

  text(): string | undefined {
    if (!this.isSet) return undefined;
    if (typeof this.value === "object") return this.#malformed("a single value");
    this.settled = true;
    return (typeof this.value === "number" && this.manifest.written(this.path)) || String(this.value);
  }

  flag(): boolean | undefined {
    const text = this.text();
    if (text === undefined) return undefined;
    if (/^(true|yes|on)$/i.test(text)) return true;
    return /^(false|no|off)$/i.test(text) ? false : this.#malformed("true or false");
  }

  count(): number | undefined {
    const text = this.text();
    if (text === undefined) return undefined;
    return /^\s*\d+\s*$/.test(text) ? Number(text) : this.#malformed("a whole number");
  }

  /** Marks a value as coming from here. */
  gives<Value>(value: Value | undefined): Carried<Value> | undefined {
    return value === undefined ? undefined : new Carried(value, this);
  }

  /** Says why the field makes no difference under Davit, if it is set. */
  ignore(why: string, report = note): undefined {
    return this.#report(report, "field-ignored", "has no effect", why);
  }

  refuse(hint: string, what = "is not supported"): undefined {
    return this.#report(error, "field-unsupported", what, hint);
  }

  unknown(): undefined {
    const hint = "Check its spelling, its indentation and the apiVersion, or remove it.";
    return this.#report(error, "field-unknown", "is not a field that Davit knows, in this form", hint);
  }

  warn(code: Code, message: string, hint: string): void {
    this.#problems.push(warning(code, message, { hint, ...this.place }));
  }

  note(code: Code, message: string, hint: string): void {
    this.#problems.push(note(code, message, { hint, ...this.place }));
  }

  #malformed(expected: string): undefined {
    return this.#report(error, "field-invalid", `must be ${expected}`, "Correct it, or the variable that fills it.");
  }

  #report(problem: typeof error, code: Code, what: string, hint: string): undefined {
    if (!this.isSet) return;
    this.settled = true;
    const message = `${fieldName(this.path)} of the ${kindOf(this.manifest)} ${what}.`;
    this.#problems.push(problem(code, message, { hint, ...this.place }));
  }
}
