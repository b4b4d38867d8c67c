import { LIMITS, type Limits, tooLarge } from "../base/limits.ts";
import type { FieldPath } from "../base/problems.ts";
import { UNCOUNTED } from "../base/yaml.ts";
import { mapScalars } from "./marks.ts";
import { Fields, type Transform } from "./yaml/fields.ts";
import { Reading } from "./yaml/reading.ts";
import { compose } from "./yaml/syntax.ts";

export interface ParsedDocument {
  value: unknown;
  file: string;
  /** The line of a field, or of its nearest parent that is written down. */
  locate(path: FieldPath): { file: string; line: number };
  /** How a scalar was spelt: `0644` where the value is 644. */
  written(path: FieldPath): string | undefined;
}

export interface DocumentOptions {
  /** Sees every key and value, after the file's structure is settled, so that what it puts in cannot change that. */
  transform?: Transform;
  limits?: Partial<Limits>;
}

/** The documents of a YAML or JSON file, without the empty ones. Throws with every fault of syntax. */
export function parseDocuments(text: string, file: string, options: DocumentOptions = {}): ParsedDocument[] {
  const limits = { ...LIMITS, ...options.limits };
  if (Buffer.byteLength(text) > limits.bytes) throw tooLarge(file, "bytes", limits.bytes, 1);

  const reading = new Reading(file);
  // Files that were joined with cat have a byte order mark before each part.
  const documents = compose(text.replace(/^\ufeff/gm, ""), reading, limits).map((document) => ({
    document,
    fields: new Fields(document, reading, options.transform),
  }));
  reading.stopIfWrong();
  return documents
    .map(
      ({ document, fields }): ParsedDocument => ({
        // Each use of an anchor gets a copy of its own, or YAML that is written from it would have anchors too.
        value: mapScalars(document.toJS(UNCOUNTED), (scalar) => scalar),
        file,
        locate: (path) => ({ file, line: fields.lineOf(path) }),
        written: (path) => fields.written(path),
      }),
    )
    .filter(({ value }) => value !== null);
}
