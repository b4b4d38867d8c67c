// kubectl runs its plugin at every call, so a certificate is kept for most of its life. This file loads nothing heavy.
import { mkdir, readdir, readFile, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { writeWhole } from "../base/files.ts";
import type { Secret } from "../base/secret.ts";
import { sha256 } from "../base/sha256.ts";
import type { Host } from "./host.ts";

/** The part of its life for which a certificate is handed out. The rest is for the command that got it. */
const FRESH = 0.8;

/** The credential that is kept for `request`, or else a new one. A file's name is the request's hash and its last use. */
export async function cachedCredential(
  { env, clock }: Host,
  request: unknown,
  issue: () => Promise<{ credential: Secret; expires: number }>,
): Promise<string> {
  const { XDG_CACHE_HOME = "", HOME } = env;
  const root = isAbsolute(XDG_CACHE_HOME) ? XDG_CACHE_HOME : join(HOME || homedir(), ".cache");
  const folder = join(root, "davit", "credentials");
  const key = sha256(JSON.stringify(request));
  const names = (await readdir(folder).catch(() => [])).filter((name) => /^\w+-\d+$/.test(name));
  const isFresh = (name: string): boolean => Number(name.split("-")[1]) > clock.now();

  const fresh = names.find((name) => name.startsWith(key) && isFresh(name));
  const kept = fresh && (await readFile(join(folder, fresh), "utf8").catch(() => ""));
  if (kept) return kept;

  const { credential, expires } = await issue();
  const until = Math.floor(clock.now() + (expires - clock.now()) * FRESH);
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeWhole(join(folder, `${key}-${until}`), credential.reveal(), 0o600);
    for (const name of names) if (!isFresh(name)) await rm(join(folder, name), { force: true });
  } catch {
    // With a home that cannot be written to, kubectl is slower and still works.
  }
  return credential.reveal();
}
