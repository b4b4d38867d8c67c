// Variables that are lists or mappings, which only a Davit file takes.
import { DavitError, type FieldPath } from "../../base/problems.ts";
import { clusterSchema } from "../../spec/cluster.ts";
import { type ParsedDocument, parseDocuments } from "../../spec/documents.ts";
import { schemasAt } from "../../spec/marks.ts";
import { isDefault, parseExpression } from "./template.ts";

export type CollectionVariable = Pick<ParsedDocument, "value" | "written">;

/** The variable that is all of a text, as in `${name}` or `${name:-default}`. */
export function soleVariable(text: string): string | undefined {
  if (!text.startsWith("${")) return undefined;
  const { name, operator, source } = parseExpression(text, 0);
  return source === text && (!operator || isDefault(operator)) ? name : undefined;
}

/** Whether a field takes a list or a mapping, and no text. Where it takes either, text stays text. */
export function needsCollection(path: FieldPath): boolean {
  const types = new Set(schemasAt(clusterSchema, path).map(({ _zod }) => _zod.def.type));
  return !types.has("string") && (types.has("array") || types.has("record") || types.has("object"));
}

/** Undefined unless the text is one list or mapping in YAML or JSON. */
export function parseCollection(text: string): CollectionVariable | undefined {
  try {
    const [document, second] = parseDocuments(text, "the variable");
    return typeof document?.value === "object" && !second ? document : undefined;
  } catch (thrown) {
    if (thrown instanceof DavitError) return undefined;
    throw thrown;
  }
}
