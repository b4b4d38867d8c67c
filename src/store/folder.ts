import { randomBytes } from "node:crypto";
import { createReadStream, type Dirent } from "node:fs";
import { chmod, mkdir, open, readdir, readFile, rename, rm, rmdir, stat, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { DavitError, failure, messageOf } from "../base/problems.ts";
import { probeProcess } from "../base/process.ts";
import type { Chunks } from "../base/stream.ts";
import { checkName, isName } from "./names.ts";
import type { Store } from "./store.ts";
import { withStreams } from "./streams.ts";

/** An entry in the making: `.ENTRY.PID-RANDOM.tmp`. */
const DRAFT = /^\.(.+)\.(\d+)-[0-9a-f]+\.tmp$/;

const ELSEWHERE = "or choose another store with --state";
const CAUSES: Record<string, [reason: string, hint: string]> = {
  ENOSPC: ["the disk is full", `Free some space, ${ELSEWHERE}.`],
  EDQUOT: ["your disk quota is used up", `Free some space, ${ELSEWHERE}.`],
  EFBIG: ["the file would be too large", `Raise the limit on file size, ${ELSEWHERE}.`],
  EROFS: ["the file system is read-only", `Mount it for writing, ${ELSEWHERE}.`],
  EACCES: ["you lack the permission", `Check the folder's owner and permissions, ${ELSEWHERE}.`],
  EPERM: ["you lack the permission", `Check the folder's owner and permissions, ${ELSEWHERE}.`],
  ENOTDIR: ["a part of the path is a file, not a folder", `Move that file, ${ELSEWHERE}.`],
};

/** A folder for each cluster and a file for each entry, which only their owner may read. */
export function folderStore(folder: string): Store {
  const root = resolve(folder);
  const folderOf = (clusterID: string): string => join(root, checkName(clusterID));

  function fail(verb: "read" | "write to", cause: unknown): never {
    if (cause instanceof DavitError) throw cause;
    const [reason, hint] = CAUSES[codeOf(cause)] ?? [messageOf(cause), `Check the folder, ${ELSEWHERE}.`];
    const code = verb === "read" ? "store-unreadable" : "store-unwritable";
    throw failure(code, `Cannot ${verb} the store at ${root}: ${reason}.`, { hint, cause });
  }

  async function attempt<T>(verb: "read" | "write to", work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (cause) {
      fail(verb, cause);
    }
  }

  async function* streamFile(file: string): Chunks {
    try {
      yield* createReadStream(file);
    } catch (cause) {
      fail("read", cause);
    }
  }

  const entries = async (clusterID: string): Promise<string[]> =>
    names(await listFolder(folderOf(clusterID)), (item) => !item.isDirectory());

  const store: Store = {
    location: root,
    read: (clusterID, entry) =>
      attempt("read", () => readFile(join(folderOf(clusterID), checkName(entry))).catch(ignoring("ENOENT"))),
    write: (clusterID, entry, data) => attempt("write to", () => write(folderOf(clusterID), checkName(entry), data)),
    remove: (clusterID, entry) => attempt("write to", () => remove(folderOf(clusterID), checkName(entry))),
    entries: (clusterID) => attempt("read", () => entries(clusterID)),
    clusterIDs: () =>
      attempt("read", async () => {
        const ids: string[] = [];
        for (const id of names(await listFolder(root), (item) => !item.isFile())) {
          // A folder that cannot be listed may still be a cluster's.
          if ((await entries(id).catch(() => [id])).length > 0) ids.push(id);
        }
        return ids;
      }),
  };
  return withStreams(store, {
    read: (clusterID, entry) =>
      attempt("read", async () => {
        const file = join(folderOf(clusterID), checkName(entry));
        return (await stat(file).catch(ignoring("ENOENT"))) && streamFile(file);
      }),
    write: (clusterID, entry, source) =>
      attempt("write to", () => write(folderOf(clusterID), checkName(entry), source())),
  });
}

/** The old content stays until the new one is wholly on the disk. */
async function write(folder: string, entry: string, data: Uint8Array | Chunks): Promise<void> {
  const created = await mkdir(folder, { recursive: true, mode: 0o700 });
  await removeAbandonedDrafts(folder);
  const draft = join(folder, `.${entry}.${process.pid}-${randomBytes(6).toString("hex")}.tmp`);
  try {
    const file = await open(draft, "wx", 0o600);
    try {
      await writeFile(file, data);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(draft, join(folder, entry));
  } finally {
    await rm(draft, { force: true }).catch(() => {});
  }
  // A folder that was copied here may have lost its mode. Some file systems have none to set.
  await chmod(folder, 0o700).catch(() => {});
  await syncFolders(folder, created ? dirname(created) : folder);
}

async function remove(folder: string, entry: string): Promise<void> {
  await rm(join(folder, entry), { force: true });
  await removeAbandonedDrafts(folder);
  await rmdir(folder).catch(ignoring("ENOENT", "ENOTEMPTY", "EEXIST", "ENOTDIR", "EBUSY"));
}

/** What a killed process left behind holds keys, and takes room. */
async function removeAbandonedDrafts(folder: string): Promise<void> {
  for (const { name } of await listFolder(folder)) {
    const pid = DRAFT.exec(name)?.[2];
    if (pid && probeProcess(Number(pid)) === "gone") await rm(join(folder, name), { force: true });
  }
}

/** A name survives a power cut once its folder is synced. Windows and some mounts cannot do that. */
async function syncFolders(folder: string, last: string): Promise<void> {
  const unsupported = ignoring("EISDIR", "EPERM", "EACCES", "EINVAL", "ENOTSUP");
  const handle = await open(folder, "r").catch(unsupported);
  await handle
    ?.sync()
    .catch(unsupported)
    .finally(() => handle.close());
  if (folder !== last && folder !== dirname(folder)) await syncFolders(dirname(folder), last);
}

async function listFolder(folder: string): Promise<Dirent[]> {
  return (await readdir(folder, { withFileTypes: true }).catch(ignoring("ENOENT"))) ?? [];
}

function names(items: Dirent[], wanted: (item: Dirent) => boolean): string[] {
  return items.flatMap((item) => (wanted(item) && isName(item.name) ? [item.name] : [])).sort();
}

function codeOf(thrown: unknown): string {
  return (thrown as NodeJS.ErrnoException).code ?? "";
}

function ignoring(...codes: string[]): (thrown: unknown) => undefined {
  return (thrown) => {
    if (!codes.includes(codeOf(thrown))) throw thrown;
  };
}
