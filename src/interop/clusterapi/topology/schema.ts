// A variable's value under its class's OpenAPI schema: defaults filled in, and then checked. No message quotes a value.

import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { attempt } from "../../../base/attempt.ts";
import { error, type Problem, warning } from "../../../base/problems.ts";
import { didYouMean } from "../../../base/suggest.ts";
import { plainValue } from "../../../base/yaml.ts";
import { isPlainMapping, listAt, textAt, valueAt } from "../../data.ts";
import type { Field } from "../in/field.ts";
import { Placed, placed } from "./placed.ts";

const TYPES: Record<string, (value: unknown) => boolean> = {
  string: (value) => typeof value === "string",
  boolean: (value) => typeof value === "boolean",
  integer: Number.isInteger,
  number: (value) => typeof value === "number",
  array: Array.isArray,
  object: isPlainMapping,
};

const uuid = z.string().regex(/^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i);
/** Kubernetes passes over a format that it does not know, and so does this. */
const FORMATS = new Map<string, z.ZodType>(
  Object.entries({
    uuid,
    uuid3: uuid,
    uuid4: uuid,
    uuid5: uuid,
    ipv4: z.ipv4(),
    ipv6: z.ipv6(),
    hostname: z.hostname(),
    cidr: z.union([z.cidrv4(), z.cidrv6()]),
  }),
);

/** Undefined if there is neither a value nor a default. */
export function withDefaults(given: Placed | undefined, schema: Field): Placed | undefined {
  const fallback = schema.at("default");
  const value = typed(given, schema) ?? typed(placed(fallback, fallback.place), schema);
  if (!value) return undefined;
  const { place } = value;
  if (Array.isArray(value.value))
    return new Placed(
      value.value.map((item) => withDefaults(item, schema.at("items")) ?? item),
      place,
    );
  if (!(value.value instanceof Map)) return value;
  const keys = new Set([...value.entries(), ...schema.at("properties").entries()].map(([key]) => key));
  return placed(
    Object.fromEntries([...keys].map((key) => [key, withDefaults(value.child(key), propertyOf(schema, key))])),
    place,
  );
}

/** `${NAME}` leaves text where clusterctl, which parses afterwards, has a number, a switch or a list. */
function typed(given: Placed | undefined, schema: Field): Placed | undefined {
  const type = textAt(schema.value, "type");
  const isText = typeof given?.value === "string" && type !== "" && type !== "string";
  const parsed = isText ? attempt(() => plainValue(String(given.value), "A variable")) : undefined;
  const value = given && parsed !== undefined ? placed(parsed, given.place) : given;
  return value?.value === null || value?.value === undefined ? undefined : value;
}

function propertyOf(schema: Field, key: string): Field {
  const own = schema.at("properties").child(key);
  return own.value === undefined ? schema.at("additionalProperties") : own;
}

export function checkValue(value: Placed, schema: Field, name: string, { open = false } = {}): Problem[] {
  const { plain, place } = value;
  const refuse = (
    fault: string,
    hint = `The class requires that in ${schema.place.file}, line ${schema.place.line}.`,
  ): Problem[] => [error("class-variable-invalid", `The variable ${name} ${fault}.`, { hint, ...place })];
  const type = textAt(schema.value, "type");
  if (TYPES[type]?.(plain) === false) return refuse(`must be of the type ${type}`);
  const fault = faultOf(plain, schema.value) ?? combinedFault(value, schema);
  if (fault) return refuse(fault);

  const known = schema
    .at("properties")
    .entries()
    .map(([key]) => key);
  const isOpen = open || type !== "object" || valueAt(schema.value, "x-kubernetes-preserve-unknown-fields") === true;
  const items: Placed[] = Array.isArray(value.value) ? value.value : [];
  return [
    ...unchecked(schema, name),
    ...items.flatMap((item, index) => checkValue(item, schema.at("items"), `${name}[${index}]`, { open })),
    ...value.entries().flatMap(([key, item]) => {
      const inner = propertyOf(schema, key);
      if (inner.value || isOpen) return checkValue(item, inner, `${name}.${key}`, { open });
      const details = { hint: didYouMean(key, known), ...item.place };
      return [error("class-variable-invalid", `The variable ${name} has no field "${key}".`, details)];
    }),
  ];
}

function faultOf(value: unknown, schema: unknown): string | undefined {
  const keyword = (key: string): unknown => valueAt(schema, key);
  const within = (size: number, low: string, high: string, unit: string): string | undefined => {
    const [least, most] = [Number(keyword(low)), Number(keyword(high))];
    if (size < least) return `must ${unit.replace("N", `at least ${least}`)}`;
    return size > most ? `must ${unit.replace("N", `at most ${most}`)}` : undefined;
  };
  const choices = listAt(schema, "enum");
  if (choices.length > 0 && !choices.some((each) => isDeepStrictEqual(each, value)))
    return `must be one of ${choices.map((each) => JSON.stringify(each)).join(", ")}`;

  if (typeof value === "number") {
    const isBound = (side: string): boolean => keyword(`exclusiveM${side}`) === true && value === keyword(`m${side}`);
    return isBound("inimum") || isBound("aximum")
      ? "must not equal its exclusive minimum or maximum"
      : within(value, "minimum", "maximum", "be N");
  }
  if (typeof value === "string") {
    if (FORMATS.get(textAt(schema, "format"))?.safeParse(value).success === false)
      return `must have the format ${keyword("format")}`;
    if (patternOf(schema)?.test(value) === false) return `must match ${keyword("pattern")}`;
    return within([...value].length, "minLength", "maxLength", "have N characters");
  }
  if (Array.isArray(value)) {
    const repeats = new Set(value.map((item) => JSON.stringify(item))).size < value.length;
    return keyword("uniqueItems") && repeats
      ? "may not repeat an item"
      : within(value.length, "minItems", "maxItems", "have N items");
  }
  if (!isPlainMapping(value)) return undefined;
  const lacking = listAt(schema, "required").find((key) => !Object.hasOwn(value, String(key)));
  return lacking
    ? `needs the field "${lacking}"`
    : within(Object.keys(value).length, "minProperties", "maxProperties", "have N fields");
}

function combinedFault(value: Placed, schema: Field): string | undefined {
  const fits = (part: Field): boolean =>
    checkValue(value, part, "", { open: true }).every(({ severity }) => severity !== "error");
  const passes = {
    allOf: (parts: Field[]) => parts.every(fits),
    anyOf: (parts: Field[]) => parts.some(fits),
    oneOf: (parts: Field[]) => parts.filter(fits).length === 1,
    not: (parts: Field[]) => !parts.some(fits),
  };
  const [key] =
    Object.entries(passes).find(([each, pass]) => schema.at(each).isSet && !pass(schema.at(each).scalars())) ?? [];
  return key && `does not pass its schema's ${key}`;
}

const patternOf = (schema: unknown): RegExp | undefined => attempt(() => new RegExp(textAt(schema, "pattern")));

function unchecked(schema: Field, name: string): Problem[] {
  const rules = [schema.child("x-kubernetes-validations"), ...(patternOf(schema.value) ? [] : [schema.at("pattern")])];
  return rules
    .filter(({ isSet }) => isSet)
    .map(({ path, place }) =>
      warning("field-ignored", `The variable ${name} is not checked against its ${path.at(-1)}.`, {
        hint: "Davit does not run CEL rules, or patterns that JavaScript does not support. Check the value yourself.",
        ...place,
      }),
    );
}
