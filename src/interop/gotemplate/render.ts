// Go's text/template, as Cluster API runs it. No JavaScript library has its pipelines, variables and types.

import { LIMITS } from "../../base/limits.ts";
import { isPlainMapping, valueAt } from "../data.ts";
import { FUNCTIONS } from "./functions.ts";
import { GoTemplateError, type Operand, type Pipeline, parseGoTemplate, type SyntaxNode } from "./parse.ts";
import { goKindOf, isNil, isTrue, mismatch, NO_VALUE, show, sortedEntries } from "./values.ts";

type Jump = "break" | "continue" | undefined;
type Block = Extract<SyntaxNode, { body: SyntaxNode[] }>;

/** The innermost first. The dot is a variable like any other. */
type Scope = Map<string, unknown>[];

export function renderTemplate(source: string, data: unknown): string {
  const nodes = parseGoTemplate(source, (name) => FUNCTIONS.has(name) || name === "and" || name === "or");
  const renderer = new Renderer();
  if (
    renderer.walk(nodes, [
      new Map([
        [".", data],
        ["$", data],
      ]),
    ])
  )
    throw new GoTemplateError('a "break" or "continue" is outside any "range"');
  return renderer.output;
}

class Renderer {
  output = "";
  #steps = 0;

  walk(nodes: readonly SyntaxNode[], outer: Scope): Jump {
    const scope = [new Map(), ...outer];
    if (++this.#steps > LIMITS.values) throw new GoTemplateError("it takes too many steps");
    for (const node of nodes) {
      if (typeof node === "string") this.#write(node);
      else if (!("pipeline" in node)) return node.action;
      else if (node.action === "print") this.#print(node.pipeline, scope);
      else {
        const jump = this.#block(node, [new Map(), ...scope]);
        if (jump) return jump;
      }
    }
    return undefined;
  }

  #write(text: string): void {
    this.output = bounded(this.output + text);
  }

  #print(pipeline: Pipeline, scope: Scope): void {
    const value = evaluate(pipeline, scope);
    if (pipeline.names.length === 0) this.#write(isNil(value) ? NO_VALUE : show(value));
  }

  #block({ action, pipeline, body, otherwise }: Block, scope: Scope): Jump {
    const value = evaluate(pipeline, scope);
    const within = (dot: unknown): Scope => [new Map([[".", dot]]), ...scope];
    if (action !== "range")
      return isTrue(value) ? this.walk(body, action === "with" ? within(value) : scope) : this.walk(otherwise, scope);

    const items = atLine(pipeline, () => itemsOf(value));
    for (const item of items) {
      // One name gets the item, and two get its key first.
      for (const [at, name] of pipeline.names.entries())
        set(pipeline, scope, name, item.at(at - pipeline.names.length));
      if (this.walk(body, within(item[1])) === "break") break;
    }
    return items.length === 0 ? this.walk(otherwise, scope) : undefined;
  }
}

function itemsOf(value: unknown): [unknown, unknown][] {
  if (Array.isArray(value)) return value.map((item, index) => [BigInt(index), item]);
  return isPlainMapping(value) ? sortedEntries(value) : isNil(value) ? [] : mismatch(value, "a list or a map");
}

function atLine<Value>({ line }: Pipeline, work: () => Value): Value {
  try {
    return work();
  } catch (thrown) {
    if (thrown instanceof GoTemplateError) thrown.line ??= line;
    throw thrown;
  }
}

function evaluate(pipeline: Pipeline, scope: Scope): unknown {
  return atLine(pipeline, () => {
    const [value] = pipeline.commands.reduce<unknown[]>((piped, command) => [bounded(run(command, piped, scope))], []);
    for (const name of pipeline.names) set(pipeline, scope, name, value);
    return value;
  });
}

/** `piped` holds the value of the command before, which is this one's last argument. */
function run([head, ...operands]: Operand[], piped: unknown[], scope: Scope): unknown {
  if (!head) return undefined;
  const lazy = [...operands.map((each) => () => run([each], [], scope)), ...piped.map((value) => () => value)];
  const values = (): unknown[] => lazy.map((each) => each());
  if ("call" in head) return head.fields.reduce((value, name) => member(value, name, []), call(head.call, lazy));

  const start =
    "literal" in head
      ? head.literal
      : "pipeline" in head
        ? evaluate(head.pipeline, scope)
        : holderOf(scope, head.variable).get(head.variable);
  if (head.fields.length === 0 && lazy.length > 0) mismatch(start, "a function");
  return head.fields.reduce(
    (value, name, at) => member(value, name, at === head.fields.length - 1 ? values() : []),
    start,
  );
}

function call(name: string, lazy: (() => unknown)[]): unknown {
  const known = FUNCTIONS.get(name);
  if (known) return known(...lazy.map((each) => each()));
  // `and` and `or` give the argument that decides, and look no further.
  let value: unknown;
  for (const each of lazy) {
    value = each();
    if (isTrue(value) === (name === "or")) break;
  }
  return value;
}

/** What is missing has every field, each missing too. */
function member(value: unknown, name: string, values: unknown[]): unknown {
  if (value === undefined) return undefined;
  const found = valueAt(value, name);
  if (!isPlainMapping(value) && (goKindOf(value) !== "ptr" || found === undefined))
    mismatch(value, `one with the field ${name}`);
  if (typeof found === "function") return found(...values);
  return values.length > 0 ? mismatch(found, "a function") : found;
}

function holderOf(scope: Scope, name: string): Map<string, unknown> {
  const holder = scope.find((each) => each.has(name));
  if (holder) return holder;
  throw new GoTemplateError(`there is no variable ${name}`);
}

function set({ declares }: Pipeline, scope: Scope, name: string, value: unknown): void {
  (declares ? scope[0] : holderOf(scope, name))?.set(name, value);
}

function bounded<Value>(value: Value): Value {
  const isLong = (typeof value === "string" || Array.isArray(value)) && value.length > LIMITS.bytes;
  if (isLong) throw new GoTemplateError("it produces too much text");
  return value;
}
