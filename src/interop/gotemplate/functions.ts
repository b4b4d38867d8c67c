// Go's own functions, and the part of sprig's that classes use. `and` and `or` are the renderer's.

import { isDeepStrictEqual } from "node:util";
import Range from "semver/classes/range.js";
import SemVer from "semver/classes/semver.js";
import { attempt } from "../../base/attempt.ts";
import { sha256 } from "../../base/sha256.ts";
import { isPlainMapping, type Mapping, valueAt } from "../data.ts";
import { GoTemplateError } from "./parse.ts";
import { goKindOf, isNil, isTrue, mismatch, printf, show, sortedEntries, toJSON } from "./values.ts";

type Callable = (...values: unknown[]) => unknown;
/** Checks an argument's type. */
type Parameter<Value> = (value: unknown) => Value;

const any: Parameter<unknown> = (value) => value;
const text: Parameter<string> = (value) => (typeof value === "string" ? value : mismatch(value, "a string"));
const int: Parameter<number> = (value) => (typeof value === "bigint" ? Number(value) : mismatch(value, "an int"));
const bool: Parameter<boolean> = (value) => (typeof value === "boolean" ? value : mismatch(value, "a bool"));
const list: Parameter<unknown[]> = (value) => (Array.isArray(value) ? value : mismatch(value, "a list"));
const map: Parameter<Mapping> = (value) => (isPlainMapping(value) ? value : mismatch(value, "a map"));

function taking<const Values extends unknown[]>(
  parameters: { [Index in keyof Values]: Parameter<Values[Index]> },
  work: (...values: Values) => unknown,
): Callable {
  return (...values) => {
    if (values.length !== parameters.length)
      throw new GoTemplateError(`${values.length} arguments are given where ${parameters.length} are needed`);
    return work(...(parameters.map((check, index) => check(values[index])) as Values));
  };
}

function equal(a: unknown, b: unknown): boolean {
  if (isNil(a) || isNil(b)) return isNil(a) && isNil(b);
  if (typeof a === "object") mismatch(a, "one that can be compared");
  return typeof a === typeof b ? a === b : mismatch(b, `one of type ${goKindOf(a)}`);
}

function less(a: unknown, b: unknown): boolean {
  if (isNil(a) || isNil(b) || typeof a === "boolean") mismatch(isNil(b) ? b : a, "one that has an order");
  return !equal(a, b) && (a as number) < (b as number);
}

function element(from: unknown, key: unknown): unknown {
  if (isPlainMapping(from)) return valueAt(from, text(key));
  if (int(key) in list(from)) return list(from)[int(key)];
  throw new GoTemplateError(`a list has no item ${key}`);
}

/** Sprig takes what is no number for 0. */
function toInt(value: unknown): bigint {
  const number = typeof value === "string" && !/^[-+]?\d+(\.0*)?$/.test(value) ? 0 : Number(value);
  return typeof value === "bigint" ? value : BigInt(Math.trunc(number) || 0);
}

const arithmetic =
  (step: (a: bigint, b: bigint) => bigint): Callable =>
  (first, ...rest) =>
    rest.map(toInt).reduce(step, toInt(first));

const divisor = (value: bigint): bigint => value || mismatch(value, "a divisor other than 0");
const indent = (width: number, lines: string): string =>
  lines.replace(/^|(?<=\n)/g, " ".repeat(Math.min(Math.max(width, 0), 1000)));
const present = (values: unknown[]): string[] => values.filter((each) => !isNil(each)).map(show);

function pattern(source: string): RegExp {
  const found = attempt(() => new RegExp(source));
  if (found) return found;
  throw new GoTemplateError("Davit cannot read a regular expression in it", { unsupported: true });
}

/** Sprig takes 1.34 for 1.34.0. */
function versionOf(original: string): SemVer {
  const whole = original.replace(/^v?\d+(\.\d+){0,2}/, (start) => `${start}.0.0`.split(".").slice(0, 3).join("."));
  return attempt(() => new SemVer(whole)) ?? mismatch(original, "a version such as v1.34.3");
}

/** With the methods that templates call. */
class Version {
  readonly #version: SemVer;
  readonly Original: string;

  constructor(original: string) {
    this.#version = versionOf(original);
    this.Original = original;
  }

  readonly Major = (): bigint => BigInt(this.#version.major);
  readonly Minor = (): bigint => BigInt(this.#version.minor);
  readonly Patch = (): bigint => BigInt(this.#version.patch);
  readonly Prerelease = (): string => this.#version.prerelease.join(".");
  readonly Metadata = (): string => this.#version.build.join(".");
  readonly String = (): string => [this.#version.version, this.Metadata()].filter(Boolean).join("+");
  readonly Compare = (other: unknown): bigint =>
    other instanceof Version ? BigInt(this.#version.compare(other.#version)) : mismatch(other, "a version");

  toString(): string {
    return this.String();
  }
}

/** Sprig also separates by commas, and lets any prerelease in once the range names one, as in `>=1.30-0`. */
function satisfies(constraint: string, version: string): boolean {
  const includePrerelease = /\d-\w/.test(constraint);
  const spelt = constraint.replaceAll(",", " ").replace(/(?<![\d.])(\d+\.\d+)(?=-\w)/g, "$1.0");
  const range = attempt(() => new Range(spelt, { includePrerelease }));
  if (range) return range.test(versionOf(version));
  throw new GoTemplateError(`Davit cannot read the range of versions "${constraint}"`, { unsupported: true });
}

export const FUNCTIONS: ReadonlyMap<string, Callable> = new Map(
  Object.entries<Callable>({
    not: taking([any], (value) => !isTrue(value)),
    eq: (first, ...others) => others.some((other) => equal(first, other)),
    ne: taking([any, any], (a, b) => !equal(a, b)),
    lt: taking([any, any], less),
    le: taking([any, any], (a, b) => !less(b, a)),
    gt: taking([any, any], (a, b) => less(b, a)),
    ge: taking([any, any], (a, b) => !less(a, b)),
    len: taking([any], (value) =>
      BigInt(
        typeof value === "string"
          ? Buffer.byteLength(value)
          : Object.keys(isPlainMapping(value) ? value : list(value)).length,
      ),
    ),
    index: (from, ...keys) => keys.reduce(element, from),
    printf: (format, ...values) => printf(text(format), values),
    print: (...values) =>
      values
        .map(
          (each, at) =>
            (at === 0 || [each, values[at - 1]].some((one) => typeof one === "string") ? "" : " ") + show(each),
        )
        .join(""),

    default: (fallback, value) => (isTrue(value) ? value : fallback),
    empty: taking([any], (value) => !isTrue(value)),
    coalesce: (...values) => values.find(isTrue),
    ternary: taking([any, any, bool], (yes, no, condition) => (condition ? yes : no)),
    kindIs: taking([text, any], (kind, value) => goKindOf(value) === kind),
    fail: taking([text], (message) => {
      throw new GoTemplateError(message);
    }),

    toString: taking([any], show),
    toJson: taking([any], toJSON),
    quote: (...values) =>
      present(values)
        .map((each) => JSON.stringify(each))
        .join(" "),
    squote: (...values) =>
      present(values)
        .map((each) => `'${each}'`)
        .join(" "),
    lower: taking([text], (value) => value.toLowerCase()),
    upper: taking([text], (value) => value.toUpperCase()),
    trim: taking([text], (value) => value.trim()),
    trimPrefix: taking([text, text], (start, value) => (value.startsWith(start) ? value.slice(start.length) : value)),
    trimSuffix: taking([text, text], (end, value) =>
      end && value.endsWith(end) ? value.slice(0, -end.length) : value,
    ),
    trunc: taking([int, text], (count, value) => (count < 0 ? value.slice(count) : value.slice(0, count))),
    replace: taking([text, text, text], (old, now, value) => value.replaceAll(old, () => now)),
    contains: taking([text, text], (part, value) => value.includes(part)),
    hasPrefix: taking([text, text], (start, value) => value.startsWith(start)),
    hasSuffix: taking([text, text], (end, value) => value.endsWith(end)),
    regexMatch: taking([text, text], (source, value) => pattern(source).test(value)),
    indent: taking([int, text], indent),
    nindent: taking([int, text], (width, lines) => `\n${indent(width, lines)}`),
    b64enc: taking([text], (value) => Buffer.from(value).toString("base64")),
    b64dec: taking([text], (value) => Buffer.from(value, "base64").toString()),
    sha256sum: taking([text], (value) => sha256(value)),

    list: (...values) => values,
    join: taking([text, any], (separator, values) => present([values].flat()).join(separator)),
    splitList: taking([text, text], (separator, value) => value.split(separator)),
    first: taking([list], (values) => values[0]),
    last: taking([list], (values) => values.at(-1)),
    has: taking([any, any], (value, values) => list(values ?? []).some((each) => isDeepStrictEqual(each, value))),
    append: taking([list, any], (values, value) => [...values, value]),
    concat: (...lists) => lists.flatMap(list),
    dict: (...pairs) =>
      Object.fromEntries(
        pairs.flatMap((key, at) => (at % 2 ? [] : [[show(key), at + 1 < pairs.length ? pairs[at + 1] : ""]])),
      ),
    hasKey: taking([any, text], (from, key) => Object.hasOwn(map(from ?? {}), key)),
    get: taking([any, text], (from, key) => (Object.hasOwn(map(from ?? {}), key) ? valueAt(from, key) : "")),
    keys: (...maps) => maps.flatMap((each) => sortedEntries(map(each)).map(([key]) => key)),
    sortAlpha: taking([list], (values) => present(values).sort()),

    int: taking([any], toInt),
    int64: taking([any], toInt),
    float64: taking([any], (value) => Number(value) || 0),
    add: arithmetic((a, b) => a + b),
    sub: arithmetic((a, b) => a - b),
    mul: arithmetic((a, b) => BigInt.asIntN(64, a * b)),
    div: arithmetic((a, b) => a / divisor(b)),
    mod: arithmetic((a, b) => a % divisor(b)),
    max: arithmetic((a, b) => (less(a, b) ? b : a)),
    min: arithmetic((a, b) => (less(a, b) ? a : b)),

    semver: taking([text], (original) => new Version(original)),
    semverCompare: taking([text, text], satisfies),
  }),
);
