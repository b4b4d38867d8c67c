import { listed } from "../../base/listed.ts";
import { type DavitError, failure } from "../../base/problems.ts";
import type { Environment } from "../config.ts";
import { splitCommands, type WordPiece } from "./shell-words.ts";

const MAX_VALUE_LENGTH = 65_536;
const DECLARING = ["export", "declare", "typeset", "readonly"];
const OPENING = ["if", "for", "while", "until", "case", "{"];
const CLOSING = ["fi", "done", "esac", "}"];
const LEADING = ["then", "else", "elif", "do", "!", ...OPENING];

/** A value that only running the file would give. `asked` means that the file prompts for it. */
interface Unknown {
  line: number;
  asked?: boolean;
}

type Value = string | Unknown;

/**
 * The OS_* variables that an openrc file sets. The file is read and never run, so a value that it would prompt
 * for or compute is taken from `env`.
 */
export function readOpenrc(text: string, file: string, env: Environment): Record<string, string> {
  const escaped = text.split("\n").findIndex((line) => line.includes("\u001b["));
  if (escaped >= 0) throw refusal(file, escaped + 1, "it has a terminal's colour codes", "Download the file again.");
  const variables = assignments(text, file, env);
  const found: Record<string, string> = {};
  const unknown: (Unknown & { name: string })[] = [];
  for (const [name, value] of variables) {
    if (!/^OS_/i.test(name) || name.endsWith("_INPUT")) continue;
    const known = typeof value === "string" ? value : env[name];
    if (known !== undefined) found[name] = known;
    // A missing password has a message of its own.
    else if (typeof value !== "string" && !(value.asked && name === "OS_PASSWORD")) unknown.push({ ...value, name });
  }
  if (unknown.length > 0) throw notPlain(file, unknown);
  if (Object.keys(found).length > 0) return found;
  throw failure("credentials-invalid", `${file} sets no OS_* variable.`, {
    hint: "An openrc file has lines such as `export OS_AUTH_URL=...`. The dashboard offers one under API Access.",
    file,
  });
}

function assignments(text: string, file: string, env: Environment): Map<string, Value> {
  const variables = new Map<string, Value>();
  const commands = splitCommands(text, (line) => {
    throw refusal(file, line, "a quote or bracket is never closed", "Close it, or put the value in single quotes.");
  });

  function expand(pieces: readonly WordPiece[], line: number): Value {
    let result = "";
    for (const piece of pieces) {
      if ("unknowable" in piece) return { line };
      const value = "text" in piece ? piece.text : lookUp(piece.variable, piece.otherwise, line);
      if (typeof value !== "string") return value;
      result += value;
      if (result.length > MAX_VALUE_LENGTH) throw refusal(file, line, "a value is too long", "Check the file.");
    }
    return result;
  }

  // To the shell an unset variable is empty, which would silently cut a password such as "pa$word" short.
  function lookUp(name: string, otherwise: WordPiece | undefined, line: number): Value {
    const value = variables.get(name) ?? (Object.hasOwn(env, name) ? env[name] : undefined);
    return value || (otherwise ? expand([otherwise], line) : (value ?? { line }));
  }

  function assign(operands: readonly WordPiece[][], line: number, certain: boolean): void {
    const written = operands.map(literal);
    // The shell would cut OS_NAME=My Project short, and takes neither OS_NAME = x nor “x” as it was meant.
    const isSlip = (word: string): boolean => !/^([A-Za-z_]\w*=|OS_\w+$|-\w+$)/.test(word);
    const sound = !written.some(isSlip);
    for (const [first, ...pieces] of operands) {
      const [, name, equals, text = ""] = /^([A-Za-z_]\w*)(=?)(.*)$/s.exec(literal(first && [first])) ?? [];
      if (name && (!sound || /^[“”„‘’]/.test(text))) variables.set(name, { line });
      else if (name && equals) {
        const value = expand([{ text }, ...pieces], line);
        variables.set(name, certain || typeof value !== "string" ? value : { line });
      }
    }
  }

  let depth = 0;
  for (const { words, line, conditional } of commands) {
    let start = 0;
    for (; LEADING.includes(literal(words[start])); start++) if (OPENING.includes(literal(words[start]))) depth++;
    const [verb = "", ...rest] = words.slice(start).map(literal);
    const certain = depth === 0 && !conditional;

    if (CLOSING.includes(verb)) depth = Math.max(0, depth - 1);
    else if (verb === "function" && rest.includes("{")) depth++;
    else if (verb === "read") for (const name of rest) variables.set(name, { line, asked: true });
    // The dashboard's files unset a variable if it is empty, which comes to the same as leaving it.
    else if (verb === "unset") for (const name of certain ? rest : []) variables.set(name, "");
    else if (DECLARING.includes(verb.toLowerCase())) assign(words.slice(start + 1), line, certain);
    else if (/^\w+=/.test(verb) || /^OS_/.test(verb)) assign(words.slice(start), line, certain);
  }
  return variables;
}

/** A word's text, with a `$` for each part that is not text. */
function literal(word: readonly WordPiece[] = []): string {
  return word.map((piece) => ("text" in piece ? piece.text : "$")).join("");
}

function notPlain(file: string, unknown: (Unknown & { name: string })[]): DavitError {
  const names = listed(
    unknown.map(({ name }) => name),
    40,
  );
  const hint =
    "Davit never runs this file. `source` it in your shell and leave out --openrc, or write each as NAME='value' outside any `if`.";
  const first = unknown.reduce((least, { line }) => Math.min(least, line), Infinity);
  return refusal(file, first, `${names} ${unknown.length > 1 ? "are" : "is"} not set to a literal value`, hint);
}

function refusal(file: string, line: number, what: string, hint: string): DavitError {
  return failure("credentials-invalid", `${file}, line ${line}: ${what}.`, { hint, file, line });
}
