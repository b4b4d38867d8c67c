import {
  type Alias,
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  type Node,
  visit,
} from "yaml";
import type { Code } from "../../base/codes/table.ts";
import type { FieldPath } from "../../base/problems.ts";
import { didYouMean } from "../../base/suggest.ts";
import { falseSyntax } from "./lookalikes.ts";
import type { Reading } from "./reading.ts";

/** Gives the text that stands for a key or a value. `plain` is without quotes, and not a block. */
export type Transform = (scalar: { text: string; plain: boolean }) => string;

/** A value, and the key or item on whose line it stands. */
interface Field {
  place: unknown;
  value: unknown;
}

/** Where and how each field of a document was written. Making it reports what the library would take in silence. */
export class Fields {
  readonly #reading: Reading;
  readonly #root: Field;
  readonly #targets = new Map<Alias, Node | undefined>();
  readonly #children = new Map<unknown, Map<string | number, Field>>();

  constructor(document: Document, reading: Reading, transform: Transform | undefined) {
    this.#reading = reading;
    this.#root = { place: document.contents, value: document.contents };
    const anchors = new Map<string, Node>();
    const collections: Node[] = [];
    visit(document, {
      Node: (role, node) => {
        if (isAlias(node)) return this.#link(node, anchors);
        if (node.anchor) anchors.set(node.anchor, node);
        if (!isScalar(node)) return void collections.push(node);
        const { source: text = "", type } = node;
        const lookalike = type === "PLAIN" && falseSyntax(text);
        if (lookalike) this.#report("character-invalid", `holds ${lookalike.what}`, lookalike.hint, node);
        if (/\p{Cs}/u.test(text))
          this.#report("syntax-invalid", "holds an invalid Unicode character", "Correct its \\u escape.", node);
        node.source = transform?.({ text, plain: type === "PLAIN" }) ?? text;
        // The key 1.10 is not the number 1.1.
        if (node.source !== text || role === "key" || typeof node.value === "symbol") node.value = node.source;
      },
    });
    for (const node of collections) this.#childrenOf(node);
  }

  /** The line of a field, or of its nearest parent that is written down. */
  lineOf(path: FieldPath): number {
    return this.#lineAt(this.#trail(this.#root, path).at(-1)?.place);
  }

  written(path: FieldPath): string | undefined {
    const value = this.#resolve(this.#trail(this.#root, path)[path.length]?.value);
    return isScalar(value) ? value.source : undefined;
  }

  #trail(from: Field, [step, ...rest]: FieldPath): Field[] {
    const next = step === undefined ? undefined : this.#childrenOf(this.#resolve(from.value)).get(step);
    return next ? [from, ...this.#trail(next, rest)] : [from];
  }

  #childrenOf(node: unknown): Map<string | number, Field> {
    if (!isCollection(node)) return new Map();
    const children =
      this.#children.get(node) ??
      (isMap(node) ? this.#entries(node.items) : new Map(node.items.map((value, i) => [i, { place: value, value }])));
    this.#children.set(node, children);
    return children;
  }

  #entries(pairs: readonly { key: unknown; value: unknown }[]): Map<string | number, Field> {
    const own = new Map<string | number, Field>();
    const merged: Map<string | number, Field>[] = [];
    for (const { key: place, value } of pairs) {
      const key = this.#resolve(place);
      if (!isScalar(key)) {
        const hint = 'Put quotes around a value that starts with "{" or "[", or fill in the template first.';
        this.#report("syntax-invalid", "has a key that is not text", hint, place);
      } else if (isMergeKey(place)) {
        const source = this.#resolve(value);
        for (const each of isSeq(source) ? source.items.map((item) => this.#resolve(item)) : [source]) {
          if (isMap(each)) merged.push(this.#childrenOf(each));
          else this.#report("alias-invalid", "merges something that is not a mapping", "Write <<: *anchor.", place);
        }
      } else {
        const name = key.source ?? "";
        const first = own.get(name);
        if (first) {
          const what = `repeats the key ${JSON.stringify(name.slice(0, 80))} of line ${this.#lineAt(first.place)}`;
          this.#report("key-duplicated", what, "Keep one of the two, or put --- between documents.", place);
        }
        own.set(name, { place, value });
      }
    }
    return new Map([...merged.reverse(), own].flatMap((each) => [...each]));
  }

  #link(alias: Alias, anchors: ReadonlyMap<string, Node>): void {
    this.#targets.set(alias, anchors.get(alias.source));
    if (anchors.has(alias.source)) return;
    const hint = anchors.size > 0 ? didYouMean(alias.source.slice(0, 100), [...anchors.keys()]) : "";
    const quote = 'Put quotes around a value that starts with "*".';
    this.#report("alias-invalid", "has an alias with no anchor above it", `${hint} ${quote}`.trim(), alias);
  }

  #resolve(node: unknown): unknown {
    return isAlias(node) ? this.#targets.get(node) : node;
  }

  #lineAt(node: unknown): number {
    return this.#reading.lineAt((isNode(node) && node.range?.[0]) || 0);
  }

  #report(code: Code, what: string, hint: string, node: unknown): void {
    const line = this.#lineAt(node);
    this.#reading.report(code, `Line ${line} ${what}.`, hint, line);
  }
}

function isMergeKey(node: unknown): boolean {
  return isScalar(node) && (node.addToJSMap !== undefined || (node.type === "PLAIN" && node.source === "<<"));
}
