import { resolve } from "node:path";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { checkAbsent, writeWhole } from "../../base/files.ts";
import { failure, type Problem } from "../../base/problems.ts";
import type { Chunks } from "../../base/stream.ts";
import { printable } from "../../report/printable.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { filled, TARGETS } from "../flags.ts";
import { withProgress } from "../progress.ts";
import type { Run } from "../run.ts";
import { readTarget } from "../target.ts";

export function backupCommand(run: Run): CommandUnknownOpts {
  return define("backup", {
    summary: "save an etcd snapshot with the cluster's keys and file",
    details: "The backup is encrypted with age and kept in the store.",
    examples: ["davit backup dev", "davit backup dev --out dev.age --identity-out key.txt"],
  })
    .argument(...TARGETS)
    .option("-o, --out <file>", "also write the backup to this new file", filled)
    .option("--identity-out <file>", "write the backup's decryption key to this new file", filled)
    .action(async (words, { out, identityOut }) => {
      if (out && identityOut && resolve(out) === resolve(identityOut)) {
        throw failure("usage-invalid", "--out and --identity-out name the same file.", {
          hint: "Give two different files.",
        });
      }
      if (out) await checkAbsent(out, "Choose another name: a backup is never overwritten.");
      if (identityOut) await checkAbsent(identityOut, "Choose another name: a key is never overwritten.");
      const target = await readTarget(run, words);
      const { backup } = await import("../../lifecycle/backup.ts");
      const copyTo = out ? (chunks: Chunks) => writeWhole(out, chunks, 0o600) : undefined;
      const { identity, ...result } = await withProgress(run, ({ onProgress }) =>
        withCloud(run, target, (options) => backup(target, { ...options, onProgress, copyTo, data: false })),
      );
      if (identityOut) await writeWhole(identityOut, `${identity.reveal()}\n`, 0o600);
      const key = identityOut ? ` Its key is in ${identityOut}.` : "";
      const report = (): string =>
        printable(`Saved ${result.entry} in the store${out ? `, and as ${out}` : ""}.${key}`);
      const keyIsCopied = ({ code }: Problem): boolean => Boolean(identityOut) && code === "backup-key-in-store";
      result.problems = result.problems.filter((problem) => !keyIsCopied(problem));
      run.answer({ ...result, file: out }, { report });
    });
}
