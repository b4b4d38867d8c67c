import { existsSync } from "node:fs";
import { addAbortSignal } from "node:stream";
import { DavitError, failure, note } from "../base/problems.ts";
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

const isPath = (word: string): boolean => /^[-.]+$|[/\\]|\.(ya?ml|json)$/i.test(word);

/**
 * A bare word is a cluster's name. A path of that name is read for what it says of that cluster, and stands for another
 * only if --name names that one. What can only be a path is one, even if it is mistyped.
 */
export async function readTarget(run: Run, words: readonly string[]): Promise<CommandTarget> {
  const bare = words.filter((each) => !isPath(each));
  const [word] = bare;
  if (word === undefined) return readSource(run, words);
  const { name: chosen } = run.flags;
  if (words.length === 1 && !existsSync(word)) {
    if ((chosen ?? word) === word) return word;
    throw failure("name-mismatch", `Both "${word}" and --name ${chosen} name the cluster.`, { hint: "Give one name." });
  }

  const hint = `Write ./${word} for the files, or add --name ${word} for the cluster of that name.`;
  const target = await readSource(run, words).catch((thrown) => {
    const isElsewhere = thrown instanceof DavitError && thrown.code === "cluster-not-described";
    if (isElsewhere && chosen === word && words.length === 1) return word;
    run.tell([
      note("name-read-as-path", `"${word}" was read as a path, because a file or folder has that name.`, { hint }),
    ]);
    throw thrown;
  });
  if ([chosen, ...bare].includes(targetName(target))) return target;
  throw failure("name-mismatch", `"${word}" is also a path here, and describes the cluster ${targetName(target)}.`, {
    hint,
  });
}

/** How a later command should name a cluster: by its name, unless there is a path of that name. */
export function chooseWords(name: string, given: readonly string[]): readonly string[] {
  return existsSync(name) ? given.map((word) => (isPath(word) || word === name ? word : `./${word}`)) : [name];
}

export function targetName(target: CommandTarget): string {
  return typeof target === "string" ? target : target.cluster.metadata.name;
}
