import { attempt } from "../../base/attempt.ts";
import { startsWith } from "../../base/data.ts";
import { error, type FieldPath, fieldName, type Problem, warning } from "../../base/problems.ts";
import { nearest } from "../../base/suggest.ts";
import { isGuard } from "../../spec/guards.ts";
import { pathsOf } from "../../spec/marks.ts";
import { isSecretField } from "../../spec/secrets.ts";
import { mapStrings, someString, textAt, valueAt } from "../data.ts";
import { type Manifest, positionIn, SUBSTITUTE } from "../manifest.ts";
import { type CollectionVariable, needsCollection, parseCollection, soleVariable } from "./collections.ts";
import { expand, type Lookup, render } from "./expand.ts";
import { type Expression, parseExpression, TemplateError } from "./template.ts";

export interface Variables {
  /** From --var, files of variables and a Kustomization. */
  given: ReadonlyMap<string, string | CollectionVariable>;
  env: Readonly<Record<string, string | undefined>>;
}

/**
 * The `template` rules are Flux's and clusterctl's. The `careful` rules know no escape but `$${`, and in scripts touch
 * only the variables that were given by name.
 */
export type Rules = "template" | "careful";

type Place = Pick<Problem, "file" | "line">;

export interface Filled extends Manifest {
  problems: Problem[];
  /** Each use of a variable that has no value. */
  missing: { path: FieldPath; name: string; place: Place }[];
  /** The fields that came out empty, or took an empty variable that has no default. */
  emptied: { path: FieldPath; name: string }[];
}

const SCRIPT_FIELDS = new Set([
  "preKubeadmCommands",
  "postKubeadmCommands",
  "bootCommands",
  "content",
  "patch",
  "jsonPatches",
  "stringData",
  "annotations",
]);

/** Whether a field holds text for the machines, where `${name}` is as likely to be the shell's. */
export function isScript(path: FieldPath): boolean {
  return path.some((step) => SCRIPT_FIELDS.has(String(step)));
}

const SCALAR = /^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$/;

/** A chart's values and the kubelet's configuration have no schema that would give a filled-in number its type. */
const isFreeForm = (path: FieldPath): boolean => path.includes("values") || path.includes("config");

/** Manifests with no variable outside their scripts have been rendered already, by Helm or kubectl. */
export function isTemplate({ data }: Manifest): boolean {
  return someString(data, (text, path) => text.includes("${") && (!isScript(path) || path[0] === "stringData"));
}

/** One pass over a manifest. */
interface Filling {
  manifest: Manifest;
  variables: Variables;
  rules: Rules;
  filled: Filled;
}

/** Fills in variables, scalar by scalar. With `collections`, one that is a field's whole value may be a list or a mapping. */
export function fill(manifest: Manifest, variables: Variables, rules: Rules, { collections = false } = {}): Filled {
  const filled: Filled = { ...manifest, problems: [], missing: [], emptied: [] };
  if (["labels", "annotations"].some((key) => textAt(manifest.data, "metadata", key, SUBSTITUTE) === "disabled")) {
    return filled;
  }
  const filling = { manifest, variables, rules, filled };
  filled.data = mapStrings(manifest.data, (text, path) => {
    if (!text.includes("$")) return text;
    try {
      const isValue = collections && valueAt(manifest.data, ...path) === text;
      if (isValue && (needsCollection(path) || !isScript(path))) return fillValue(filling, text, path);
      return typed(manifest, text, path, fillText(filling, text, path, isScript(path)));
    } catch (thrown) {
      if (!(thrown instanceof TemplateError)) throw thrown;
      const isSecret = textAt(manifest.data, "kind") === "Secret" || isSecretField(path);
      const what = isSecret ? "A ${ in this secret" : thrown.message;
      filled.problems.push(
        error("substitution-invalid", `${what} is not a substitution that Flux or clusterctl knows.`, {
          hint: "Write ${name} or ${name:=default}, or $${ for a literal ${.",
          ...positionIn(manifest, ...path),
        }),
      );
      return text;
    }
  });
  return filled;
}

function fillValue(filling: Filling, text: string, path: FieldPath): unknown {
  const { manifest, variables, filled } = filling;
  const name = soleVariable(text);
  const given = name && variables.given.get(name);
  if (name && typeof given === "object") return insert(filled, name, given, path);

  const result = fillText(filling, text, path, false);
  if (!name || !needsCollection(path)) return typed(manifest, text, path, result);
  const collection = parseCollection(result);
  if (collection) return insert(filled, name, collection, path);
  if (/^\s*[[{]|\S\s*\n\s*\S/.test(result)) {
    // The value stays out of the message: it may hold a password.
    const message = `The variable ${name} is not one list or mapping in YAML or JSON.`;
    const hint = "Write it as [a, b] or { a: b }, and close every bracket and quote.";
    filled.problems.push(error("variable-invalid", message, { hint, ...positionIn(manifest, ...path) }));
  }
  return result;
}

/** Notes how the scalars of a list or a mapping were spelt and which are empty, and gives its value. */
function insert(filled: Filled, name: string, { value, written }: CollectionVariable, path: FieldPath): unknown {
  const outside = filled.written;
  filled.written = (at) => (startsWith(at, path) ? written(at.slice(path.length)) : outside(at));
  const blanks = pathsOf(value, (each) => each === null || String(each).trim() === "");
  filled.emptied.push(...blanks.map((within) => ({ path: [...path, ...within], name })));
  return value;
}

function typed(manifest: Manifest, text: string, path: FieldPath, result: string): unknown {
  return isFreeForm(path) && !manifest.isQuoted(text) && SCALAR.test(result) ? JSON.parse(result) : result;
}

function fillText(filling: Filling, text: string, path: FieldPath, inScript: boolean): string {
  const { manifest, variables, rules, filled } = filling;
  const { given, env } = variables;
  const place = positionIn(manifest, ...path);
  const used: { name: string; isEmpty: boolean; isMissing: boolean }[] = [];
  const lookup: Lookup = (name, needed) => {
    const ambient = Object.hasOwn(env, name) && !(rules === "careful" && inScript) ? env[name] : undefined;
    const value = given.get(name) ?? ambient;
    if (typeof value === "object") {
      filled.problems.push(notText(name, place));
      return name;
    }
    used.push({ name, isEmpty: needed && value?.trim() === "", isMissing: needed && value === undefined });
    if (value === undefined && needed) filled.missing.push({ path, name, place });
    if (ambient !== undefined && !given.has(name) && inScript && path[0] === "spec")
      filled.problems.push(fromEnvironment(name, place));
    if (value === undefined && !needed) filled.problems.push(...inAnotherCase(name, given, place));
    return value;
  };
  const result =
    rules === "template"
      ? unquote(text, expand(text, lookup))
      : expandCarefully(text, lookup, (name) => !inScript || typeof given.get(name) === "string");
  const emptied = used.find(({ isEmpty }) => isEmpty) ?? (result.trim() ? undefined : used[0]);
  if (emptied && !used.some(({ isMissing }) => isMissing)) filled.emptied.push({ path, name: emptied.name });
  return result;
}

function notText(name: string, place: Place): Problem {
  return error("variable-invalid", `The variable ${name} is a list or a mapping, and text is needed here.`, {
    hint: "Such a variable can only be the whole value of a field in a Davit file.",
    ...place,
  });
}

function expandCarefully(text: string, lookup: Lookup, concerns: (name: string) => boolean): string {
  const marks = /(\$?)\$\{#?(\w*)/g;
  let result = "";
  let position = 0;
  for (let mark = marks.exec(text); mark; mark = marks.exec(text)) {
    if (!concerns(mark[2] ?? "")) continue;
    const expression: Expression | undefined = mark[1] ? undefined : parseExpression(text, mark.index);
    result += text.slice(position, mark.index) + (expression ? render([expression], lookup) : "${");
    position = mark.index + (expression?.source.length ?? 3);
    marks.lastIndex = position;
  }
  return result + text.slice(position);
}

/** The other tools parse the YAML again, so quotes that variables put round a whole value, as in `${x:=""}`, go. */
function unquote(template: string, text: string): string {
  if (!template.startsWith("${")) return text;
  if (/^'([^']|'')*'$/.test(text)) return text.slice(1, -1).replaceAll("''", "'");
  if (!/^".*"$/.test(text)) return text;
  return attempt(() => JSON.parse(text) as string) ?? text;
}

function inAnotherCase(name: string, given: Variables["given"], place: Place): Problem[] {
  const other = [...given.keys()].find((each) => each.toLowerCase() === name.toLowerCase());
  if (!other) return [];
  const hint = `Names differ by case. Set ${name} if you meant it.`;
  return [
    warning("variable-name-mismatch", `${name} takes its default, although ${other} is set.`, { hint, ...place }),
  ];
}

function fromEnvironment(name: string, place: Place): Problem {
  return warning(
    "environment-in-script",
    `\${${name}} in a command or file for the machines is filled from your environment.`,
    {
      hint: `Write $\${${name}} to leave it to the machine's shell, or pass it with --var if this is meant.`,
      ...place,
    },
  );
}

/** What went wrong in filling some manifests, with every missing variable named once. */
export function variableProblems(manifests: readonly Filled[], { given }: Variables): Problem[] {
  const missing = new Map<string, Place>();
  for (const { name, place } of manifests.flatMap((each) => each.missing)) {
    if (!missing.has(name)) missing.set(name, place);
  }
  const absent = [...missing].map(([name, place]) => {
    const [alike] = nearest(name, given.keys()).filter((other) => Math.abs(other.length - name.length) < 2);
    return error("variable-missing", `The variable ${name} has no value.`, {
      hint: `Pass --var ${name}=VALUE, or set it in a file of variables or the environment.${alike ? ` ${alike} is set.` : ""}`,
      ...place,
    });
  });
  return [...manifests.flatMap((each) => each.problems), ...absent];
}

/** In a Davit file, an empty variable must not turn a guard or a count into its default. */
export function emptiedGuards(cluster: Filled): Problem[] {
  return cluster.emptied
    .filter(({ path }) => isGuard(path))
    .map(({ path, name }) =>
      error(
        "variable-empty",
        `The variable ${name} is empty, and it is unsafe to use the default for ${fieldName(path)}.`,
        {
          hint: `Give it a value, write a default as in \${${name}:-VALUE}, or remove the field.`,
          path,
          ...positionIn(cluster, ...path),
        },
      ),
    );
}
