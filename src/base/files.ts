import { randomUUID } from "node:crypto";
import { constants } from "node:fs";
import { access, mkdir, mkdtemp, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { DavitError, failure, messageOf } from "./problems.ts";
import type { Chunks } from "./stream.ts";

/** Finds out before the work, not after it, that its result would have nowhere to go. */
export async function checkWritable(path: string): Promise<void> {
  try {
    if ((await stat(path).catch(() => undefined))?.isDirectory()) throw new Error("it is a folder");
    await access(`${dirname(resolve(path))}/.`, constants.W_OK);
  } catch (cause) {
    throw unwritable(path, cause);
  }
}

export async function checkAbsent(path: string, hint: string): Promise<void> {
  if (await stat(path).catch(() => undefined)) throw failure("file-exists", `${path} exists already.`, { hint });
  await checkWritable(path);
}

/** The file is whole or as it was, whenever the process dies. A link keeps pointing at it. */
export async function writeWhole(path: string, data: string | Uint8Array | Chunks, mode = 0o666): Promise<void> {
  const real = await realpath(path).catch(() => path);
  const draft = `${real}.${randomUUID()}.tmp`;
  try {
    // A device or a pipe is written to, never replaced.
    if ((await stat(path).catch(() => undefined))?.isFile() === false) return await writeFile(path, data);
    await writeFile(draft, data, { mode, flush: true });
    await rename(draft, real);
  } catch (cause) {
    await rm(draft, { force: true }).catch(() => undefined);
    throw cause instanceof DavitError ? cause : unwritable(path, cause);
  }
}

export async function makeFolder(path: string, mode?: number): Promise<void> {
  await mkdir(path, { recursive: true, mode }).catch((cause) => Promise.reject(unwritable(path, cause)));
}

/** Gives `work` a way to write files that only this user can read, and that last until it ends. */
export async function withScratch<Result>(
  purpose: string,
  work: (write: (name: string, data: string | Uint8Array) => Promise<string>, folder: string) => Promise<Result>,
): Promise<Result> {
  const folder = await mkdtemp(join(tmpdir(), `davit-${purpose}-`)).catch((cause) =>
    Promise.reject(unwritable(tmpdir(), cause)),
  );
  const write = async (name: string, data: string | Uint8Array): Promise<string> => {
    await writeFile(join(folder, name), data, { mode: 0o600 });
    return join(folder, name);
  };
  return work(write, folder).finally(() => rm(folder, { recursive: true, force: true }));
}

export function unwritable(path: string, cause: unknown): DavitError {
  // Node's message reads "ENOENT: no such file or directory, open 'PATH'".
  const reason = messageOf(cause).replace(/^E[A-Z]+: (.*?), \w+(?: '.*)?$/s, "$1");
  const hint = "Check that the folder exists, has free space, and is writable.";
  return failure("file-unwritable", `Cannot write ${path}: ${reason}.`, { hint, cause });
}
