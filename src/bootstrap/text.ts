// Writers that keep text as text in the languages that a machine reads.
import { readFileSync } from "node:fs";
import { stringify } from "yaml";
import { memo } from "../base/memo.ts";

/** An entry of cloud-init's `write_files`. */
export interface NodeFile {
  path: string;
  content: string;
  permissions: string;
  encoding?: "b64";
  owner?: string;
  append?: boolean;
  defer?: boolean;
  /** It goes in the machine's parcel, and not in its user data. */
  secret?: boolean;
}

export function file(path: string, content: string, permissions = "0600"): NodeFile {
  return { path, permissions, content };
}

export function secretIf(secret: boolean, plain: NodeFile): NodeFile {
  return secret ? { ...plain, secret } : plain;
}

/** ASCII with every string quoted, which YAML 1.1 (cloud-init, Kubernetes) and 1.2 read alike. */
export function toMachineYAML(...documents: object[]): string {
  const options = {
    version: "1.1",
    compat: "core",
    defaultStringType: "QUOTE_DOUBLE",
    defaultKeyType: "PLAIN",
    doubleQuotedAsJSON: true,
    aliasDuplicateObjects: false,
    lineWidth: 0,
  } as const;
  return documents
    .map((document) => stringify(document, options))
    .join("---\n")
    .replace(/[^\n -~]/gu, (character) => `\\U${character.codePointAt(0)?.toString(16).padStart(8, "0")}`);
}

/** One word for the shell. */
function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Assignments for a script to `source`. */
export function variables(values: Record<string, string | number | readonly string[]>): string {
  const word = (value: string | number | readonly string[]): string =>
    typeof value === "object" ? `(${value.map(quote).join(" ")})` : quote(String(value));
  return Object.entries(values)
    .map(([name, value]) => `${name}=${word(value)}\n`)
    .join("");
}

/** A file of programs/. The build puts a copy of that folder beside the bundle. */
export const readProgram = memo((name) => readFileSync(new URL(`programs/${name}`, import.meta.url), "utf8"));
