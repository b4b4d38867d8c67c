import { DavitError, error, type Problem } from "../../base/problems.ts";
import { falseSyntax, strangeBlank } from "../../spec/yaml/lookalikes.ts";
import { entriesAt, isPlainMapping, valueAt } from "../data.ts";
import { parseManifests } from "../inputs.ts";
import { kindOf, type Manifest, positionIn, storedValue } from "../manifest.ts";
import type { CollectionVariable } from "./collections.ts";

const HINT = "Write NAME=value or NAME: value on each line.";
const NAME = /[ \t]*(?:(?:export|set)[ \t]+|\$env:)?([a-z_]\w*)[ \t]*=/iy;
const QUOTED = /[ \t]*(?:'([^']*)'|"([^"\\]*(?:\\.[^"\\]*)*)");?(?:[ \t]+#[^\n]*|[ \t]*)(?:\n|$)/sy;
const LINE = /[^\n]*\n?/y;
const MOST_PROBLEMS = 50;

/** Reads `NAME=value` lines, a YAML or JSON mapping such as clusterctl.yaml, or a ConfigMap. Nothing is run or expanded. */
export function parseVariables(text: string, file: string): Map<string, string | CollectionVariable> {
  const first = text.split("\n").find((line) => /^\s*[^#\s]/.test(line)) ?? "";
  if (/^\s*((export|set)\s+|\$env:)?[^\s:=]+\s*=/i.test(first)) return parseAssignments(text, file);
  return new Map<string, string | CollectionVariable>(
    parseManifests(text, file).flatMap((each) => [...variablesIn(each), ...collectionsIn(each)]),
  );
}

function parseAssignments(text: string, file: string): Map<string, string> {
  const variables = new Map<string, string>();
  const problems: Problem[] = [];
  for (let position = 0, line = 1; position < text.length && problems.length < MOST_PROBLEMS; ) {
    const { whole, name, value = "", fault } = statementAt(text, position);
    // The line itself stays out of the message: it may hold a password.
    if (fault)
      problems.push(error("variable-file-invalid", `Line ${line} ${fault.what}.`, { hint: fault.hint, file, line }));
    if (name) variables.set(name, value);
    position += whole.length;
    line += whole.split("\n").length - 1;
  }
  if (problems.length > 0) throw new DavitError(problems);
  return variables;
}

interface Statement {
  whole: string;
  name?: string;
  value?: string;
  fault?: { what: string; hint: string };
}

function statementAt(text: string, position: number): Statement {
  const matchAt = (pattern: RegExp, offset = 0): string[] => {
    pattern.lastIndex = position + offset;
    return pattern.exec(text) ?? [];
  };
  const [line = ""] = matchAt(LINE);
  if (/^\s*(#|$)/.test(line)) return { whole: line };
  const [head = "", name] = matchAt(NAME);
  const [quoted, single, double] = name ? matchAt(QUOTED, head.length) : [];
  if (name && quoted) {
    const value = single ?? double?.replace(/\\(["\\$`])/g, "$1");
    return { whole: head + quoted, name, value, fault: commandIn(name, double) };
  }

  const rest = line.slice(head.length);
  if (!name || /^\s*["']/.test(rest)) {
    return { whole: line, fault: held(strangeBlank(line)) ?? { what: "is not an assignment", hint: HINT } };
  }
  const [written = ""] = rest.split(/[ \t]#|\n/, 1);
  const value = written.trim();
  const blanks = written.replace(value, "");
  const fault = held(strangeBlank(blanks) ?? falseSyntax(value)) ?? commandIn(name, value);
  return { whole: line, name, value: value.replace(/;$/, ""), fault };
}

function held(lookalike: Statement["fault"]): Statement["fault"] {
  return lookalike && { ...lookalike, what: `holds ${lookalike.what}` };
}

function commandIn(name: string, value = ""): Statement["fault"] {
  const hint = "Davit does not run the file. Source it in your shell, so that its variables come from the environment.";
  return /(?<!\\)\$\(/.test(value) ? { what: `sets ${name} by a command`, hint } : undefined;
}

/** The lists and mappings of a plain mapping. Those of a Kubernetes object are its own fields. */
function collectionsIn(manifest: Manifest): [string, CollectionVariable][] {
  return (kindOf(manifest) ? [] : entriesAt(manifest.data))
    .filter(([, value]) => typeof value === "object" && value !== null)
    .map(([name, value]) => [name, { value, written: (path) => manifest.written([name, ...path]) }]);
}

/** The variables of a ConfigMap, a Secret, a Kustomization or a plain mapping, in which only scalars count. */
export function variablesIn(manifest: Manifest): [string, string][] {
  if (["ConfigMap", "Secret"].includes(kindOf(manifest))) {
    if (valueAt(manifest.data, "sops")) return [];
    const keys = ["data", "stringData"].flatMap((part) => entriesAt(manifest.data, part));
    return keys.map(([key]) => [key, storedValue(manifest, key) ?? ""]);
  }
  if (!isPlainMapping(manifest.data)) {
    throw new DavitError([
      error("variable-file-invalid", `${manifest.file} holds no variables.`, { hint: HINT, ...positionIn(manifest) }),
    ]);
  }
  const path = kindOf(manifest) === "Kustomization" ? ["spec", "postBuild", "substitute"] : [];
  return entriesAt(manifest.data, ...path).flatMap(([name, value]): [string, string][] => {
    if (value === null) return [[name, ""]];
    if (typeof value === "object") return [];
    return [[name, typeof value === "string" ? value : (manifest.written([...path, name]) ?? String(value))]];
  });
}
