import { stat } from "node:fs/promises";
import { addAbortSignal } from "node:stream";
import { note } from "../base/problems.ts";
import type { ReadSource } from "../interop/read.ts";
import type { Run } from "./run.ts";

/** A cluster as its files describe it, or its name. */
export type CommandTarget = ReadSource | string;

export async function readSource(run: Run, paths: readonly string[]): Promise<ReadSource> {
  const { readCluster } = await import("../interop/read.ts");
  const { env, clock, signal } = run.host;
  const stdin = paths.includes("-") ? addAbortSignal(signal, run.host.stdin) : undefined;
  const { var: vars, varFile: varFiles, name, cni, cloudController, vipHolder } = run.flags;
  const source = await readCluster(paths, { vars, varFiles, name, cni, cloudController, vipHolder, env, stdin, clock });
  run.tell(source.problems);
  return source;
}

/** A path that exists wins over a cluster of the same name. So does what can only be a path, even a mistyped one. */
export async function readTarget(run: Run, words: readonly string[]): Promise<CommandTarget> {
  const [word = "", other] = words;
  if (other !== undefined || /^[-.]+$|[/\\]|\.(ya?ml|json)$/i.test(word)) return readSource(run, words);
  if (!(await exists(word))) return word;
  return readSource(run, words).catch((thrown) => {
    const hint = "If you meant the cluster of that name, run the command in another folder.";
    run.tell([note("name-read-as-path", `"${word}" was read as a path, since there is one of that name.`, { hint })]);
    throw thrown;
  });
}

export function nameOf(target: CommandTarget): string {
  return typeof target === "string" ? target : target.cluster.metadata.name;
}

export async function exists(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined)) !== undefined;
}
