import { readdir, stat } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { LIMITS } from "../base/limits.ts";
import { DavitError, failure, type Problem } from "../base/problems.ts";
import { readAtMost } from "../base/stream.ts";
import { decodeText, readText } from "../base/text.ts";
import { type ParsedDocument, parseDocuments } from "../spec/documents.ts";
import { listAt, textAt } from "./data.ts";
import type { Manifest } from "./manifest.ts";

export const STDIN = "standard input";
export type Stdin = string | AsyncIterable<string | Uint8Array>;

export interface InputFile {
  file: string;
  text: string;
  /** Whether it was found in a folder, and so may have nothing to do with the cluster. */
  found: boolean;
}

/** The text of each file, once. A folder stands for the YAML and JSON files at any depth below it. */
export async function readInputs(paths: readonly string[], stdin?: Stdin): Promise<InputFile[]> {
  const inputs = new Map<string, InputFile>();
  for (const path of new Set(paths)) {
    if (path === "-") {
      inputs.set(path, { file: STDIN, text: await readStream(stdin ?? process.stdin), found: false });
      continue;
    }
    const found = await checkForFolder(path);
    for (const file of found ? await listFilesBelow(path) : [path]) {
      if (!inputs.has(resolve(file))) inputs.set(resolve(file), { file, text: await readText(file), found });
    }
  }
  return [...inputs.values()];
}

export const isKustomizeFile = (file: string): boolean => /^(kustomization\.ya?ml|Kustomization)$/.test(basename(file));

export async function checkForFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}

export async function listFilesBelow(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch((cause: unknown) => {
    throw failure("file-unreadable", `Cannot list ${folder}.`, { hint: "Check its permissions.", file: folder, cause });
  });
  const visible = entries.filter(({ name }) => !name.startsWith(".") && name !== "node_modules");
  const files: string[] = [];
  for (const entry of visible.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    if (entry.isDirectory()) files.push(...(await listFilesBelow(join(folder, entry.name))));
    else if (/\.(ya?ml|json)$/i.test(entry.name) || isKustomizeFile(entry.name)) files.push(join(folder, entry.name));
  }
  return files;
}

async function readStream(stream: Stdin): Promise<string> {
  const bytes = await readAtMost(typeof stream === "string" ? [stream] : stream, LIMITS.bytes, () =>
    failure("file-too-large", "The standard input is too large.", { hint: "Give only the cluster's manifests." }),
  );
  return decodeText(bytes, STDIN);
}

const CONCERNS_US = /cluster\.x-k8s\.io\/|davit\.dev\/|postBuild|^extends:/m;

/** Every document of the inputs. Throws with the faults of all files, but passes over a folder's unrelated ones. */
export function parseInputs(inputs: readonly InputFile[]): Manifest[] {
  const problems: Problem[] = [];
  const manifests = inputs.flatMap(({ file, text, found }) => {
    try {
      return parseManifests(text, file);
    } catch (thrown) {
      if (!(thrown instanceof DavitError)) throw thrown;
      if (!found || isKustomizeFile(file) || CONCERNS_US.test(text)) problems.push(...thrown.problems);
      return [];
    }
  });
  if (problems.length > 0) throw new DavitError(problems);
  return manifests;
}

// In `[${name}]` or `{ a: ${b} }` a variable's punctuation would be YAML's, so private characters stand in for it.
const PUNCTUATION = "{}[],:#";
const STAND_INS = "\ue010\ue011\ue012\ue013\ue014\ue015\ue016";
const EXPRESSION = /\$\{#?\w(?:[^{}\n]|\{[^{}\n]*\})*\}/g;
const swap = (text: string, from: string, to: string): string =>
  text.replace(/./g, (each) => to[from.indexOf(each)] ?? each);

export function parseManifests(text: string, file: string): Manifest[] {
  const quoted = new Set<string>();
  const parse = (masked: boolean): ParsedDocument[] =>
    parseDocuments(masked ? text.replace(EXPRESSION, (each) => swap(each, PUNCTUATION, STAND_INS)) : text, file, {
      transform: (scalar) => {
        const original = masked ? swap(scalar.text, STAND_INS, PUNCTUATION) : scalar.text;
        if (!scalar.plain && original.includes("${")) quoted.add(original);
        return original;
      },
    });

  let documents: ParsedDocument[];
  try {
    documents = parse(false);
  } catch (thrown) {
    if (!text.includes("${")) throw thrown;
    documents = parse(true);
  }
  return documents.flatMap(({ value, locate, written }) => {
    const manifestOf = (data: unknown, ...at: (string | number)[]): Manifest => ({
      file,
      data,
      lineOf: (path) => locate([...at, ...path]).line,
      written: (path) => written([...at, ...path]),
      isQuoted: (each) => quoted.has(each),
    });
    if (!textAt(value, "kind").endsWith("List")) return [manifestOf(value)];
    return listAt(value, "items").map((item, index) => manifestOf(item, "items", index));
  });
}
