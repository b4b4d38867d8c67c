// The syntax of Go's text/template, but for templates that name each other.

import { attempt } from "../../base/attempt.ts";
import { LIMITS } from "../../base/limits.ts";

export class GoTemplateError extends Error {
  /** Within the template, from 1. */
  line: number | undefined;
  /** Go would take it, and Davit does not. */
  readonly unsupported: boolean;

  constructor(message: string, { line, unsupported = false }: { line?: number; unsupported?: boolean } = {}) {
    super(message);
    this.line = line;
    this.unsupported = unsupported;
  }
}

/** A variable's name may be the dot. */
export type Operand = { fields: string[] } & (
  | { literal: unknown }
  | { variable: string }
  | { call: string }
  | { pipeline: Pipeline }
);

export interface Pipeline {
  line: number;
  /** The variables that get its value. */
  names: string[];
  declares: boolean;
  commands: Operand[][];
}

export type SyntaxNode =
  | string
  | { action: "print"; pipeline: Pipeline }
  | { action: "if" | "with" | "range"; pipeline: Pipeline; body: SyntaxNode[]; otherwise: SyntaxNode[] }
  | { action: "break" | "continue" };

interface Action {
  line: number;
  tokens: string[];
}

const OPEN = /\s*\{\{-\s|\{\{/g;
const TOKEN =
  /(\s+-\}\}\s*|\s*\}\})|\s*(\/\*.*?\*\/|"(?:[^"\\\n]|\\.)*"|`[^`]*`|:=|[=|(,]|[-+]?\d[\w.]*|(?:\)|\$\w*|[a-z_]\w*)(?:\.\w+)*|(?:\.\w+)+|\.)/isy;
const CONSTANTS = new Map<string, unknown>([
  ["true", true],
  ["false", false],
  ["nil", null],
]);

export function parseGoTemplate(source: string, isFunction: (name: string) => boolean): SyntaxNode[] {
  const parts = split(source);

  /** Up to an `else` or an `end`, which it gives too. */
  function list(depth: number): { nodes: SyntaxNode[]; last?: Action } {
    const nodes: SyntaxNode[] = [];
    for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
      if (typeof part === "string") nodes.push(part);
      else if (part.tokens[0] === "else" || part.tokens[0] === "end") return { nodes, last: part };
      else if (!part.tokens[0]?.startsWith("/*")) nodes.push(node(part, depth));
    }
    return { nodes };
  }

  function node({ line, tokens }: Action, depth: number): SyntaxNode {
    const [action = "", ...rest] = tokens;
    if (depth > LIMITS.depth) throw new GoTemplateError("it is nested too deeply", { line });
    if (["define", "template", "block"].includes(action))
      throw new GoTemplateError(`Davit does not know the action "${action}"`, { line, unsupported: true });
    if (action === "break" || action === "continue") return { action };
    if (action !== "if" && action !== "with" && action !== "range")
      return { action: "print", pipeline: pipelineOf({ line, tokens }, isFunction) };

    const pipeline = pipelineOf({ line, tokens: rest }, isFunction);
    const { nodes: body, last } = list(depth + 1);
    // An `else if` shares its `end`.
    if (last?.tokens[0] === "else" && last.tokens[1] === action)
      return { action, pipeline, body, otherwise: [node({ ...last, tokens: last.tokens.slice(1) }, depth + 1)] };
    const tail = last?.tokens.join() === "else" ? list(depth + 1) : { nodes: [], last };
    if (tail.last?.tokens.join() !== "end") throw new GoTemplateError(`this "${action}" has no "end"`, { line });
    return { action, pipeline, body, otherwise: tail.nodes };
  }

  const { nodes, last } = list(0);
  if (last) throw new GoTemplateError(`this "${last.tokens[0]}" has no matching block`, { line: last.line });
  return nodes;
}

function split(source: string): (string | Action)[] {
  const parts: (string | Action)[] = [];
  let [position, line, counted] = [0, 1, 0];
  for (;;) {
    OPEN.lastIndex = position;
    const open = OPEN.exec(source);
    parts.push(source.slice(position, open?.index));
    if (!open) return parts;
    const start = source.indexOf("{{", open.index);
    line += source.slice(counted, start).split("\n").length - 1;
    counted = start;

    const tokens: string[] = [];
    TOKEN.lastIndex = OPEN.lastIndex;
    for (let token = TOKEN.exec(source); !token?.[1]; token = TOKEN.exec(source)) {
      if (!token?.[2]) throw new GoTemplateError("an action is not closed, or holds a stray character", { line });
      tokens.push(token[2]);
    }
    parts.push({ line, tokens });
    position = TOKEN.lastIndex;
  }
}

function pipelineOf({ line, tokens: given }: Action, isFunction: (name: string) => boolean): Pipeline {
  const tokens = [...given];
  const fault = (message: string, unsupported = false): never => {
    throw new GoTemplateError(message, { line, unsupported });
  };

  function pipeline(depth: number): Pipeline {
    if (depth > LIMITS.depth) fault("it is nested too deeply");
    const length = tokens[1] === "," ? 4 : 2;
    const sets = tokens[0]?.startsWith("$") && [":=", "="].includes(tokens[length - 1] ?? "");
    const head = sets ? tokens.splice(0, length) : [];
    const commands: Operand[][] = [[]];
    while (tokens[0] !== undefined && !tokens[0].startsWith(")")) {
      const token = tokens.shift() ?? "";
      if (token === "|") commands.push([]);
      else commands.at(-1)?.push(operand(token, depth));
    }
    if (commands.some((command) => command.length === 0)) fault("a value is missing");
    return { line, names: head.filter((each) => each.startsWith("$")), declares: head.includes(":="), commands };
  }

  function operand(token: string, depth: number): Operand {
    if (token === "(") {
      const inner = pipeline(depth + 1);
      const [, ...fields] = (tokens.shift() ?? fault('a "(" is not closed')).split(".");
      return { pipeline: inner, fields };
    }
    if (/^["`\d+-]/.test(token))
      return { literal: literalOf(token) ?? fault("Davit cannot read one of its constants", true), fields: [] };
    const [name = "", ...fields] = token === "." ? [""] : token.split(".");
    if (name === "" || name.startsWith("$")) return { variable: name || ".", fields };
    if (CONSTANTS.has(name)) return { literal: CONSTANTS.get(name), fields };
    if (!/^\w+$/.test(name)) fault(`"${name.slice(0, 2)}" is out of place`);
    return isFunction(name) ? { call: name, fields } : fault(`Davit does not know the function "${name}"`, true);
  }

  const whole = pipeline(0);
  return tokens.length > 0 ? fault('a ")" closes nothing') : whole;
}

function literalOf(token: string): unknown {
  if (token.startsWith("`")) return token.slice(1, -1);
  if (/^[-+]?(0|[1-9]\d*)$/.test(token)) return BigInt(token);
  return attempt(() => JSON.parse(token));
}
