import { createReadStream, existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { failure, messageOf } from "../../base/problems.ts";
import type { Chunks } from "../../base/stream.ts";
import type { RestoreOptions } from "../../lifecycle/restore.ts";
import { printable } from "../../report/printable.ts";
import { change, consent } from "../change.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { FORCE_DRAIN, filled, HTML, NO_BACKUP, repeated, TARGETS, YES } from "../flags.ts";
import type { Run } from "../run.ts";
import { readTarget, targetName } from "../target.ts";

export function restoreCommand(run: Run): CommandUnknownOpts {
  return define("restore", {
    summary: "restore the control plane, or a whole cluster, from a backup",
    details: "If the cluster still exists, it keeps its endpoint and its workers keep running.",
    examples: ["davit restore dev", "davit restore dev --from dev.age --identity key.txt"],
  })
    .argument(...TARGETS)
    .option("--from <backup>", "a backup file, or an entry of the store (default: the newest)", filled)
    .option("--identity <file>", "a file with the backup's age key; may be repeated", repeated)
    .option("--keys-only", "restore only the cluster's keys, to the store")
    .option("--original-is-gone", "confirm that the cluster no longer runs in its former project or region")
    .option("--catch-up", "accept an outdated store, or use the backup's record if the store is lost")
    .option(...FORCE_DRAIN)
    .option(...YES)
    .option(...NO_BACKUP)
    .option(...HTML)
    .action(async (words, flags) => {
      if (run.flags.sandbox && run.flags.cloud) {
        throw failure("usage-invalid", "The sandbox has one cloud, so it cannot restore into another.", {
          hint: "Remove --cloud to restore within the sandbox.",
        });
      }
      const target = await readTarget(run, words);
      const from = flags.from && (await readBackupAt(flags.from));
      const identities = flags.identity && (await Promise.all(flags.identity.map(readIdentity)));
      const { restore } = await import("../../lifecycle/restore.ts");
      const name = targetName(target);
      if (!flags.keysOnly) {
        const question = `Restore ${name}? Everything written to Kubernetes since the backup is lost.`;
        const { originalIsGone, catchUp, forceDrain } = flags;
        return change(run, { target, flags, question }, (options) =>
          restore(target, { ...options, from, identities, originalIsGone, catchUp, forceDrain }),
        );
      }
      // The cluster does not change, so there is no plan to approve.
      const refusal = await consent(run, flags, `Restore the keys of ${name} to the store?`);
      if (refusal) return run.answer({ problems: [refusal] });
      const result = await withCloud(run, target, (options) =>
        restore(target, { ...options, from, identities, keysOnly: true }),
      );
      run.answer(result, { report: () => printable(`The store has the current keys of ${name}.`) });
    });
}

async function readBackupAt(word: string): Promise<RestoreOptions["from"]> {
  if (!/[/\\]/.test(word) && !existsSync(word)) return word;
  const fail = (cause: unknown): never => {
    throw failure("file-unreadable", `Cannot read ${word}: ${messageOf(cause)}.`, { hint: "Check the path.", cause });
  };
  // A backup is read twice, which a pipe cannot be.
  if (!(await stat(word).catch(fail)).isFile()) return readFile(word).catch(fail);
  return async function* (): Chunks {
    try {
      yield* createReadStream(word);
    } catch (cause) {
      fail(cause);
    }
  };
}

async function readIdentity(path: string): Promise<string> {
  const { readText } = await import("../../base/text.ts");
  // "There is no file ..." would print the key.
  if (/AGE-SECRET-KEY-/i.test(path)) {
    throw failure("usage-invalid", "--identity was given a key, not the path of a file.", {
      hint: "Put the key in a file.",
    });
  }
  return readText(path);
}
