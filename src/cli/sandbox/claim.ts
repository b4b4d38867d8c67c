// One process at a time runs the saved cloud. Each leaves a claim and then looks for others, so two never both win,
// and the claim of one that was killed needs no takeover: it is simply ignored.

import { randomUUID } from "node:crypto";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { MINUTE } from "../../base/clock.ts";
import { unwritable, writeWhole } from "../../base/files.ts";
import { poll } from "../../base/poll.ts";
import { failure } from "../../base/problems.ts";
import { probeProcess } from "../../base/process.ts";
import type { Run } from "../run.ts";

const PATIENCE = 5 * MINUTE;
/** In containers every run has the same pid, so this process's claims carry a mark as well. */
const OURS = `claim-${process.pid}-${randomUUID()}`;

export interface Claim {
  /** Lets other commands use this process's sandbox instead of waiting for it. */
  share(url: string): Promise<void>;
  release(): Promise<void>;
}

interface Rival {
  pid: number;
  file: string;
  /** Empty unless it serves. */
  url: string;
}

/** Waits for its turn, or returns the process that serves the sandbox. */
export async function claim(run: Run, folder: string): Promise<Claim | Rival> {
  const file = join(folder, `${OURS}-${randomUUID()}`);
  const release = (): Promise<void> => rm(file, { force: true });
  return poll<Claim | Rival>(run.host, { every: () => 100 + Math.random() * 300 }, async ({ number, waited }) => {
    await writeFile(file, "").catch((cause) => Promise.reject(unwritable(folder, cause)));
    const rivals = await findRivals(folder, file);
    const rival = rivals.find(({ url }) => url) ?? rivals[0];
    if (!rival) return { share: (url) => writeWhole(file, url), release };
    await release();
    if (rival.url) return rival;
    if (number === 3) run.say(`Waiting for process ${rival.pid}, which is using the sandbox.`);
    if (waited > PATIENCE) {
      const hint = `Run \`davit sandbox\` to use it from several commands at once. If that is not Davit, delete ${rival.file}.`;
      throw failure("sandbox-busy", `Process ${rival.pid} is still using the sandbox.`, { hint });
    }
  });
}

async function findRivals(folder: string, own: string): Promise<Rival[]> {
  const rivals: Rival[] = [];
  for (const name of await readdir(folder)) {
    const file = join(folder, name);
    const pid = Number(/^claim-(\d+)-[\w-]+$/.exec(name)?.[1]);
    if (!pid || file === own) continue;
    if (pid === process.pid ? name.startsWith(OURS) : probeProcess(pid) === "running")
      rivals.push({ pid, file, url: await readFile(file, "utf8").catch(() => "") });
    else await rm(file, { force: true });
  }
  return rivals;
}
