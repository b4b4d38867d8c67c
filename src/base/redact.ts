// Takes secrets out of text that others wrote: consoles, journals and events.

import { HIDDEN } from "./secret.ts";

/** Anything shorter is found all over a log by chance. */
const SHORTEST = 4;

const SHAPES: [RegExp, string][] = [
  // A log may begin or end in the middle of a key.
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----(?:.{0,8000}?-----END [A-Z ]*PRIVATE KEY-----|[\w+/=\s\\]*)/gs, HIDDEN],
  [/\b([a-z0-9]{6})\.[a-z0-9]{16}\b/g, `$1.${HIDDEN}`],
  [/:\/\/[^\s/]+@/g, `://${HIDDEN}@`],
  // A JSON Web Token, a token of Keystone's, and an age key.
  [/\b(?:eyJ[\w-]{8,}\.[\w-]+\.[\w-]*|gAAAAA[\w=-]{20,}|AGE-SECRET-KEY-\w+)/g, HIDDEN],
  [/(\bAuthorization\W{1,6}(?:Bearer|Basic) )[\w+/=.~-]+/gi, `$1${HIDDEN}`],
  // The kubelet prints a container that does not start, with its environment.
  [/(EnvVar\{Name:[^,]{0,200},Value:).{0,8000}?(,ValueFrom:)/gs, `$1${HIDDEN}$2`],
  [
    /((?:password|passwd|token|secret|signature|(?:api|access|private)[-_]?key)(?:=|\\?": ?)|(?:password|passwd): )(?:\\"[^"\n]*"|"[^"\n]*"|'[^'\n]*'|(?!\w{6}\.\[)[^\s&"]+)/gi,
    `$1${HIDDEN}`,
  ],
];

/** Hides what has the shape of a secret. */
export function redact(text: string): string {
  return SHAPES.reduce((rest, [shape, standIn]) => rest.replace(shape, standIn), text);
}

/** Also hides these values. */
export function redactor(secrets: readonly string[]): (text: string) => string {
  const hide = hider(secrets.filter(({ length }) => length >= SHORTEST));
  return (text) => redact(hide(text));
}

/** Hides only these values, as they are and as programs commonly encode them. */
export function hider(secrets: readonly string[]): (text: string) => string {
  const known = [...new Set(secrets.filter(Boolean).flatMap(formsOf))];
  known.sort((a, b) => b.length - a.length);
  // Split, since a secret may itself be a part of the word that stands in for it.
  const hide = (text: string, secret: string): string =>
    text
      .split(HIDDEN)
      .map((part) => part.replaceAll(secret, HIDDEN))
      .join(HIDDEN);
  return (text) => known.reduce(hide, text);
}

function formsOf(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const base64 = bytes.toString("base64").replace(/=+$/, "");
  return [secret, base64, JSON.stringify(secret).slice(1, -1), encodeURIComponent(bytes.toString())];
}
