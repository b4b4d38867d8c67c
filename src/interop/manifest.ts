import { Document } from "yaml";
import type { FieldPath, Problem } from "../base/problems.ts";
import { KIND } from "../spec/cluster.ts";
import { textAt, valueAt } from "./data.ts";

/** One YAML document among the inputs. */
export interface Manifest {
  file: string;
  data: unknown;
  /** For an object that is pieced together from several files. */
  fileOf?(path: FieldPath): string | undefined;
  /** The line of a field, or of its nearest parent that is written down. */
  lineOf(path: FieldPath): number | undefined;
  /** How a scalar was spelt: `22.10` where the value is 22.1. */
  written(path: FieldPath): string | undefined;
  /** Whether the file puts quotes round this text. */
  isQuoted(text: string): boolean;
}

export const kindOf = ({ data }: Manifest): string => textAt(data, "kind");
export const nameOf = ({ data }: Manifest): string => textAt(data, "metadata", "name");
export const namespaceOf = ({ data }: Manifest): string => textAt(data, "metadata", "namespace");
export const manifestGroup = ({ data }: Manifest): string => textAt(data, "apiVersion").replace(/\/?[^/]*$/, "");

export function inNamespace(manifest: Manifest, namespace: string): boolean {
  return !namespace || ["", namespace].includes(namespaceOf(manifest));
}

/** A file that extends another need not repeat its kind. tsconfig.json has that key too, and is none. */
export function isDavit(manifest: Manifest): boolean {
  const has = (key: string): boolean => valueAt(manifest.data, key) !== undefined;
  if (kindOf(manifest) === KIND || manifestGroup(manifest) === "davit.dev") return true;
  const extendsYAML = /\.ya?ml$/i.test(textAt(manifest.data, "extends"));
  return !kindOf(manifest) && has("extends") && (extendsYAML || has("metadata") || has("spec"));
}

export function positionIn(manifest: Manifest, ...path: FieldPath): Pick<Problem, "file" | "line"> {
  return { file: manifest.fileOf?.(path) ?? manifest.file, line: manifest.lineOf(path) };
}

/** The label or annotation that exempts an object from substitution, with the value `disabled`. */
export const SUBSTITUTE = "kustomize.toolkit.fluxcd.io/substitute";

/** Documents as YAML that Kubernetes' tools, which still follow YAML 1.1, read just as newer ones do. */
export function toYAML(documents: readonly unknown[]): string {
  return documents
    .map((data) => new Document(data, { compat: "yaml-1.1", aliasDuplicateObjects: false }).toString({ lineWidth: 0 }))
    .join("---\n");
}

/** The key of a Secret or ConfigMap, unless it is missing, empty or encrypted. */
export function storedValue({ data }: Manifest, key: string): string | undefined {
  if (valueAt(data, "sops")) return undefined;
  const stored = textAt(data, "data", key);
  const decoded = textAt(data, "kind") === "Secret" ? Buffer.from(stored, "base64").toString() : stored;
  return textAt(data, "stringData", key) || decoded || undefined;
}
