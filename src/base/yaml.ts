// YAML from outside. The library parses, merges and resolves aliases, under caps that it has no options for.
import {
  type Alias,
  Composer,
  CST,
  type Document,
  type DocumentOptions,
  isAlias,
  isCollection,
  isNode,
  isPair,
  isScalar,
  Lexer,
  LineCounter,
  type Node,
  type ParseOptions,
  Parser,
  type SchemaOptions,
  visit,
  YAMLParseError,
} from "yaml";
import { LIMITS, type Limits, tooLarge } from "./limits.ts";

/** For `toJS`. The library's own count of aliases ignores their size and takes quadratic time, so `LIMITS` stands in. */
export const UNCOUNTED = { maxAliasCount: -1 };

/** A key or value comes with its indentation, punctuation and line break. */
const LEXEMES_PER_VALUE = 4;
const STARTS_VALUE = /^(.*scalar|alias|anchor|tag|flow-(seq|map)-start|explicit-key-ind)$/;

interface Options extends ParseOptions, DocumentOptions, SchemaOptions {
  limits?: Partial<Limits>;
}

/** Throws if `used` is past its limit. */
type Check = (what: keyof Limits, used: number, offset: number) => void;

/** The syntax trees of a text's documents, at least one. Faults of syntax are in their `errors`. */
export function documentsOf(text: string, file: string, options: Options = {}): Document.Parsed[] {
  const { limits: given, lineCounter: lines = new LineCounter(), uniqueKeys = false, ...settings } = options;
  const limits = { ...LIMITS, ...given };
  const check: Check = (what, used, offset) => {
    if (used > limits[what]) throw tooLarge(file, what, limits[what], lines.linePos(offset).line);
  };
  lines.addNewLine(0);

  // The library's own search for duplicate keys takes quadratic time, and its warnings print the text.
  const composer = new Composer({ uniqueKeys: false, logLevel: "error", ...settings });
  const documents: Document.Parsed[] = [];
  const { stackTraceLimit } = Error;
  // Each fault is an `Error`, and the stacks of a file that is all faults would fill the heap.
  Error.stackTraceLimit = 0;
  try {
    for (const document of composer.compose(tokens(text, new Parser(lines.addNewLine), check), true, text.length)) {
      check("documents", documents.push(document), document.range[0]);
    }
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
  checkExpanded(documents, check);
  if (uniqueKeys) documents.forEach(findRepeatedKeys);
  return documents;
}

/** What a text of one document holds. Undefined if it is anything else. */
export function plainValue(text: string, file: string, options: Options = {}): unknown {
  const [document, second] = documentsOf(text, file, options);
  return document && !second && document.errors.length === 0 ? document.toJS(UNCOUNTED) : undefined;
}

/**
 * `parseAllDocuments` under a cap on size would not do. Real bundles have megabytes, and the library has no limit on
 * depth: 200 kB of nested brackets run it out of stack, where V8 may end the process instead of throwing.
 */
function* tokens(text: string, parser: Parser, check: Check): Generator<CST.Token> {
  let lexemes = 0;
  let values = 0;
  for (const lexeme of new Lexer().lex(text)) {
    if (STARTS_VALUE.test(CST.tokenType(lexeme) ?? "")) values++;
    check("values", Math.max(values, ++lexemes / LEXEMES_PER_VALUE), parser.offset);
    check("depth", parser.stack.length - 2, parser.offset);
    for (const token of parser.next(lexeme)) {
      yield token;
      // A stray token leaves the rest without meaning.
      if (token.type === "error") return;
    }
  }
  yield* parser.end();
}

function findRepeatedKeys(document: Document): void {
  visit(document, {
    Map(_, { items }) {
      const keys = items.map(({ key }) => key).filter(isScalar);
      const seen = new Set<unknown>();
      const [at] = keys.find(({ value }) => seen.size === seen.add(value).size)?.range ?? [];
      if (at !== undefined) document.errors.push(new YAMLParseError([at, at], "DUPLICATE_KEY", "A key is repeated"));
    },
  });
}

/** Measures documents as they will be once each alias stands for its anchor. */
function checkExpanded(documents: readonly Document.Parsed[], check: Check): void {
  const used = { values: 0, aliases: 0, characters: 0 };
  for (const { contents, errors } of documents) {
    const anchors = new Map<string, Node>();
    const targets = new Map<Alias, Node | undefined>();
    const measure = (node: unknown, parents: readonly Node[], isCopy: boolean): void => {
      if (isPair(node)) for (const half of [node.key, node.value]) measure(half, parents, isCopy);
      if (!isNode(node)) return;
      const offset = node.range?.[0] ?? 0;
      check("values", ++used.values, offset);
      check("depth", parents.length, offset);
      if (isAlias(node)) {
        check("aliases", ++used.aliases, offset);
        if (!isCopy) targets.set(node, anchors.get(node.source));
        const target = targets.get(node);
        if (!target || !parents.includes(target)) measure(target, parents, true);
        else errors.push(new YAMLParseError([offset, offset], "BAD_ALIAS", "It has an alias inside its own anchor"));
      } else if (node.anchor && !isCopy) anchors.set(node.anchor, node);
      if (isScalar(node) && isCopy) used.characters += node.source?.length ?? 0;
      check("characters", used.characters, offset);
      if (!isCollection(node)) return;
      const inside = [...parents, node];
      for (const item of node.items) measure(item, inside, isCopy);
    };
    measure(contents, [], false);
  }
}
