import { parse } from "yaml";
import { withheldAs } from "../../spec/secrets.ts";
import type { Variable } from "../clusterapi/out/context.ts";
import { mapStrings } from "../data.ts";

const MARK = /@@davit (.+?)@@|\$/g;

/** Stands for `${expression}` until `asTemplate` writes it out. */
export const placeholder = (expression: string): string => `@@davit ${expression}@@`;

/** Turns placeholders into Flux's variables, and doubles every other dollar so that Flux gives it back. */
export function asTemplate(objects: readonly unknown[]): unknown[] {
  const write = (text: string): string => {
    const secret = withheldAs(text);
    // Flux fills a missing variable with nothing. The default is an alias with no anchor, and stops the build instead.
    if (secret) return `\${${secret}:=*${secret}}`;
    return text.replace(MARK, (_, expression?: string) => (expression ? `\${${expression}}` : "$$"));
  };
  return objects.map((object) => mapStrings(object, write));
}

/** These stand inside longer text, where a value cannot bring quotes. */
const EMBEDDED = new Set(["cluster_name", "namespace"]);

/** Collects a Kustomization's `postBuild.substitute` while its manifests are being built. */
export function parameters(rename: (name: string) => string): {
  variable: Variable;
  substitute: Record<string, string>;
} {
  const substitute: Record<string, string> = {};
  const variable: Variable = (label, value) => {
    // An empty variable would leave a null, which server-side apply refuses.
    if (value === undefined) return value;
    const name = rename(label);
    const text = String(value);
    // Flux pastes a value into YAML, where 007 or "a: b" needs quotes to stay what it is.
    const spelt = typeof value === "string" && !isPlain(value) ? JSON.stringify(value) : text;
    const fits =
      (substitute[name] ?? spelt) === spelt && !text.includes("$") && (spelt === text || !EMBEDDED.has(label));
    if (!fits) return value;
    substitute[name] = spelt;
    return placeholder(name);
  };
  return { variable, substitute };
}

function isPlain(text: string): boolean {
  return (
    /^\w([\w ./+-]*\w)?$/.test(text) && (["1.1", "1.2"] as const).every((version) => parse(text, { version }) === text)
  );
}
