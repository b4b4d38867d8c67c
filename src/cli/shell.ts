import type { Run } from "./run.ts";

/** A word as a POSIX shell would have to be given it. */
export function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** A command to suggest, with the flags that lead it to the same cloud and store as this one. */
export function suggested({ flags }: Pick<Run, "flags">, ...words: string[]): string {
  const valued = (["cloud", "openrc", "state"] as const).flatMap((name) =>
    flags[name] ? [`--${name}`, flags[name]] : [],
  );
  return ["davit", ...words, ...valued, ...(flags.sandbox ? ["--sandbox"] : [])].map(quoted).join(" ");
}
