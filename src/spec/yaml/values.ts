import { type Alias, Document, isAlias, isMap, isScalar, type ParsedNode, type Scalar, type YAMLMap } from "yaml";
import type { Code } from "../../base/codes/table.ts";
import type { FieldPath } from "../../base/problems.ts";
import { didYouMean } from "../../base/suggest.ts";
import { falseSyntax } from "./lookalikes.ts";
import type { Reading } from "./reading.ts";

/** A key or a value, before it is given a type. */
export interface WrittenScalar {
  text: string;
  /** Without quotes, and not a block. */
  plain: boolean;
  isKey: boolean;
  /** For a key, the path of its mapping. */
  path: FieldPath;
  file: string;
  line: number;
}

/** Returns new text, which is typed as if it had been written there, or a finished value. */
export type Transform = (scalar: WrittenScalar) => string | { value: unknown };

/** A value, with where and how it was written. */
export interface Placed {
  value: unknown;
  offset: number;
  written?: string;
  children?: Map<string | number, Placed>;
}

const TYPES = new Document(null, { schema: "core" }).schema.tags;

/** Builds the value of one document. Each use of an anchor gets a copy of its own, and pays for it. */
export class Builder {
  readonly #reading: Reading;
  readonly #transform: Transform | undefined;
  readonly #anchors = new Map<string, ParsedNode>();
  readonly #targets = new Map<Alias, ParsedNode>();
  readonly #open = new Set<ParsedNode>();
  readonly #seen = new Set<ParsedNode>();

  constructor(reading: Reading, transform: Transform | undefined) {
    this.#reading = reading;
    this.#transform = transform;
  }

  build(node: ParsedNode | null, path: FieldPath, isKey = false): Placed {
    if (!node) return { value: null, offset: 0, written: "" };
    const [offset] = node.range;
    this.#reading.spend("values", 1, offset);
    if (this.#open.size > this.#reading.limits.depth) throw this.#reading.excess("depth", offset);
    if (isAlias(node)) return this.#alias(node, path, isKey);
    if (node.anchor && !this.#seen.has(node)) {
      this.#anchors.set(node.anchor, node);
      this.#seen.add(node);
    }
    if (isScalar(node)) return this.#scalar(node, path, isKey);

    this.#open.add(node);
    const children: Map<string | number, Placed> = isMap(node)
      ? this.#entries(node, path)
      : new Map(node.items.map((item, index) => [index, this.build(item, [...path, index])]));
    this.#open.delete(node);
    const entries = [...children].map(([key, { value }]) => [key, value] as const);
    return { value: isMap(node) ? Object.fromEntries(entries) : entries.map(([, value]) => value), offset, children };
  }

  #alias(alias: Alias.Parsed, path: FieldPath, isKey: boolean): Placed {
    const [offset] = alias.range;
    if (!this.#targets.has(alias)) this.#reading.spend("aliases", 1, offset);
    const target = this.#targets.get(alias) ?? this.#anchors.get(alias.source);
    if (target && !this.#open.has(target)) {
      this.#targets.set(alias, target);
      return this.build(target, path, isKey);
    }
    if (target) {
      this.#report("alias-invalid", "has an alias inside its own anchor", "Write the value out.", offset);
    } else {
      const hint = this.#anchors.size > 0 ? didYouMean(alias.source.slice(0, 100), [...this.#anchors.keys()]) : "";
      const quote = 'Put quotes round a value that starts with "*".';
      this.#report("alias-invalid", "has an alias with no anchor above it", `${hint} ${quote}`.trim(), offset);
    }
    return { value: null, offset };
  }

  #scalar(node: Scalar.Parsed, path: FieldPath, isKey: boolean): Placed {
    const [offset] = node.range;
    const { source: text } = node;
    const { file } = this.#reading;
    const plain = node.type === "PLAIN";
    this.#reading.spend("characters", text.length, offset);
    const lookalike = plain && falseSyntax(text);
    if (lookalike) this.#report("character-invalid", `holds ${lookalike.what}`, lookalike.hint, offset);
    if (/\p{Cs}/u.test(text))
      this.#report("syntax-invalid", "holds half a character", "Correct its \\u escape.", offset);

    const written = this.#transform?.({ text, plain, isKey, path, file, line: this.#reading.lineAt(offset) }) ?? text;
    if (typeof written !== "string") return { value: written.value, offset };
    if (written === text) return { value: node.value, offset, written };
    this.#reading.spend("characters", written.length, offset);
    return { value: plain && !node.tag ? typed(written) : written, offset, written };
  }

  #entries(node: YAMLMap.Parsed, path: FieldPath): Map<string | number, Placed> {
    const own = new Map<string | number, Placed>();
    const merged = new Map<string | number, Placed>();
    for (const pair of node.items) {
      const { written: key, offset } = this.build(pair.key, path, true);
      if (key === undefined) {
        const hint = 'Put quotes round a value that starts with "{" or "[", or fill in the template first.';
        this.#report("syntax-invalid", "has a key that is not text", hint, offset);
      } else if (key === "<<" && isScalar(pair.key) && pair.key.type === "PLAIN") {
        this.#merge(this.build(pair.value, path), merged, offset);
      } else {
        const first = own.get(key);
        if (first) {
          const what = `repeats the key ${JSON.stringify(key.slice(0, 80))} of line ${this.#reading.lineAt(first.offset)}`;
          this.#report("key-duplicated", what, "Keep one of the two, or put --- between documents.", offset);
        }
        own.set(key, { ...this.build(pair.value, [...path, key]), offset });
      }
    }
    return merged.size > 0 ? new Map([...merged, ...own]) : own;
  }

  /** Of several mappings, the first to have a key gives its value. */
  #merge(source: Placed, into: Map<string | number, Placed>, offset: number): void {
    for (const { value, children } of Array.isArray(source.value) ? (source.children?.values() ?? []) : [source]) {
      if (!children || Array.isArray(value)) {
        this.#report("alias-invalid", "merges something that is not a mapping", "Write <<: *anchor.", offset);
      }
      for (const [key, child] of children ?? []) if (!into.has(key)) into.set(key, child);
    }
  }

  #report(code: Code, what: string, hint: string, offset: number): void {
    const line = this.#reading.lineAt(offset);
    this.#reading.report(code, `Line ${line} ${what}.`, hint, line);
  }
}

/** What YAML makes of unquoted text: null, a boolean, a number or the text itself. */
function typed(text: string): unknown {
  for (const type of TYPES) {
    if (type.collection || !type.test?.test(text)) continue;
    const value = type.resolve(text, () => {}, {});
    return isScalar(value) ? value.value : value;
  }
  return text;
}
