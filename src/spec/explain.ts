// Puts the schema's complaints into words that say what to do.

import type { z } from "zod";
import { isMapping } from "../base/data.ts";
import { listed } from "../base/listed.ts";
import { error, type FieldPath, fieldName, type Problem } from "../base/problems.ts";
import { didYouMean, nearest } from "../base/suggest.ts";
import { clusterSchema } from "./cluster.ts";
import type { UnknownKey } from "./normalise.ts";
import { isSecretField } from "./secrets.ts";
import { descriptionAt, fieldsOf } from "./shape.ts";
import { strangeBlank } from "./yaml/lookalikes.ts";

const TYPES: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a mapping of keys to values",
  record: "a mapping of keys to values",
};

/** The demand that a value failed, for the checks that have no wording of their own. */
export const demand: z.core.$ZodErrorMap = (issue) => {
  const size = (bound: string, limit: unknown): string => {
    const unit = { string: "character", array: "item" }[String(issue.origin)];
    return unit ? `must have ${bound} ${limit} ${unit}${limit === 1 ? "" : "s"}` : `must be ${bound} ${limit}`;
  };
  switch (issue.code) {
    case "invalid_type":
      return `must be ${TYPES[issue.expected] ?? issue.expected}`;
    case "invalid_value":
      return `must be ${new Intl.ListFormat("en-GB", { type: "disjunction" }).format(issue.values.map(String))}`;
    case "too_small":
      return size("at least", issue.minimum);
    case "too_big":
      return size("at most", issue.maximum);
    case "invalid_format":
      return `must be a valid ${issue.format === "regex" ? "value" : issue.format}`;
    case "invalid_union":
      return "does not have any of the allowed forms";
    default:
      return "is not valid";
  }
};

export function explainIssue(issue: z.core.$ZodIssue, parent: FieldPath = []): Problem[] {
  const path = [...parent, ...(issue.path as FieldPath)];
  if (issue.code === "invalid_union") {
    const [fitting, ...others] = issue.errors.filter((issues) => issues.every(isInside));
    if (fitting && others.length === 0) return fitting.flatMap((each) => explainIssue(each, path));
  }
  const name = printable(fieldName(path)) || "The cluster";
  const about = descriptionAt(clusterSchema, path);
  if (issue.code === "invalid_key") {
    const hint = strangeBlank(String(path.at(-1)))?.hint ?? "Change the key.";
    return [error("field-invalid", `The key of ${name} ${issue.issues[0]?.message}.`, { hint, path })];
  }
  if (issue.input === undefined) {
    const only = issue.code === "invalid_value" && `Set it to ${issue.values.join(" or ")}.`;
    return [error("field-missing", `${name} is not set.`, { hint: only || `Set it. ${about ?? ""}`.trim(), path })];
  }
  const blank = typeof issue.input === "string" && strangeBlank(issue.input);
  if (blank) return [error("character-invalid", `${name} holds ${blank.what}.`, { hint: blank.hint, path })];
  const hint = advice(issue) ?? about ?? "Correct the value.";
  return [
    error("field-invalid", `${name} ${issue.message}${isSecretField(path) ? "" : instead(issue)}.`, { hint, path }),
  ];
}

/** Whether a form of a union was the right one, but for something within it. */
function isInside(issue: z.core.$ZodIssue): boolean {
  return issue.path.length > 0 || issue.code === "custom";
}

function advice(issue: z.core.$ZodIssue): string | undefined {
  const { input } = issue;
  const expected = issue.code === "invalid_type" && issue.expected;
  if (issue.code === "custom" && issue.params?.hint) return issue.params.hint;
  if (typeof input === "string" && /\$\{\w|\{\{/.test(input)) return "Fill in the variable, for example with --var.";
  if (issue.code === "invalid_value") return didYouMean(printable(String(input)), issue.values.map(String));
  if (expected === "array") return 'Put it in square brackets, or start each item with "- ".';
  if (expected === "string") return "Put quotes around it.";
  if (typeof input === "string" && input !== input.trim()) return "Remove the surrounding spaces.";
  return undefined;
}

/** What was given, unless it is long or may hold a password. */
function instead({ input, code }: z.core.$ZodIssue): string {
  if (typeof input === "string") return input.length > 64 || /[@\n]/.test(input) ? "" : `, not "${printable(input)}"`;
  if (!Array.isArray(input) && !isMapping(input)) return `, not ${printable(String(input))}`;
  return code === "invalid_type" ? `, not ${Array.isArray(input) ? "a list" : "a mapping"}` : "";
}

/** Text from the file, made short and harmless to a terminal. */
export function printable(text: string): string {
  const short = text.length > 200 ? `${text.slice(0, 200)}…` : text;
  return short.replace(/\p{C}/gu, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** The problem with an unknown key, and the fields that it may have been meant for. */
export function explainKey({ path, known }: UnknownKey): { problem: Problem; meant: FieldPath[] } {
  const key = printable(String(path.at(-1)));
  const parent = path.slice(0, -1);
  const letters = (text: string): string => text.toLowerCase().replace(/[^a-z0-9]/g, "");
  const alike = known.filter((each) => letters(each) === letters(key));
  const elsewhere = alike.length > 0 ? [] : fieldsOf(clusterSchema).filter((field) => field.at(-1) === key);
  const near = alike.length > 0 || elsewhere.length > 0 ? alike : nearest(key, known, 2);

  let hint = `The keys here are: ${listed(known, 40)}.`;
  if (near.length > 0) hint = didYouMean(key, near);
  if (alike[0]?.toLowerCase() === key.toLowerCase()) hint = `Letter case matters: write "${alike[0]}".`;
  if (elsewhere.length > 0) {
    const homes = elsewhere.map((field) => fieldName(field.slice(0, -1)).replaceAll("[0]", "[]") || "the top level");
    hint = `Check its indentation. It belongs under one of: ${listed(homes, 4)}.`;
  }
  if (/^[\w-]+[:=]./.test(key)) hint = "Put a colon and a space between the key and its value.";
  const blank = strangeBlank(String(path.at(-1)));
  const message = `${fieldName(parent) || "The top level"} has no key "${key}"${blank ? `, which holds ${blank.what}` : ""}.`;
  return {
    problem: error("field-unknown", message, { hint: blank?.hint ?? hint, path }),
    meant: [...near.map((each) => [...parent, each]), ...elsewhere],
  };
}
