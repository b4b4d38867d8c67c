import { readFile, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { makeFolder, writeWhole } from "../../base/files.ts";
import { failure, note } from "../../base/problems.ts";
import { sha256 } from "../../base/sha256.ts";
import type { Surroundings } from "../../cluster/local-files.ts";
import { download, MAX_BYTES, shown } from "../../net/download.ts";
import type { Artifact } from "../catalog/releases.ts";
import { ADDONS_FIELD, type Findings } from "../findings.ts";

export interface DownloadContext extends Surroundings {
  /** Used instead of the environment's. */
  proxy?: string;
}

/** An artifact whose address may take a request to find. */
export interface WantedArtifact extends Omit<Artifact, "url"> {
  url: string | (() => Promise<string>);
}

export async function findAddress({ url }: WantedArtifact): Promise<string> {
  return typeof url === "string" ? url : url();
}

/** The artifact's bytes, checked: from the folder of artifacts if there is one, else from the cache or its address. */
export async function obtain(artifact: WantedArtifact, route: DownloadContext): Promise<Buffer> {
  const folder = folderOf(route);
  if (folder) {
    const path = join(folder, artifact.file);
    const bytes = await readIfThere(path);
    if (bytes) return verified(bytes, artifact, path);
    throw failure("artifact-not-found", `The artifacts folder ${folder} has no readable ${artifact.file}.`, {
      hint: "`davit export artifacts` lists every file that belongs there, and where it comes from.",
    });
  }

  const slot = cacheSlot(artifact, route);
  const cached = slot ? await readIfThere(slot) : undefined;
  if (cached && sha256(cached) === artifact.sha256) return cached;
  const url = await findAddress(artifact);
  const bytes = verified(await downloadBy(route, url), artifact, shown(url));
  // A cache that cannot be written costs only time.
  const keep = (path: string): Promise<void> => makeFolder(dirname(path)).then(() => writeWhole(path, bytes, 0o600));
  if (slot) await keep(slot).catch(() => undefined);
  return bytes;
}

/** A folder of artifacts may vouch, in SHA256SUMS, for its own edition of a file that Davit pins. */
export async function readPin(artifact: Artifact, route: DownloadContext, findings: Findings): Promise<Artifact> {
  const folder = folderOf(route);
  const list = folder ? await readIfThere(join(folder, "SHA256SUMS")) : undefined;
  const entries = [...(list?.toString() ?? "").matchAll(/^([0-9a-f]{64}) [ *](?:\.\/)?(.+?)\r?$/gm)];
  const sum = entries.find(([, , file]) => file === artifact.file)?.[1];
  if (!sum || sum === artifact.sha256) return artifact;
  findings.add(
    note(
      "artifact-replaced",
      `${artifact.file} in ${folder} is not the upstream release: SHA256SUMS there overrides the pinned checksum.`,
      {
        hint: "Remove its line from SHA256SUMS to require the upstream release.",
        path: [...ADDONS_FIELD, "cni"],
      },
    ),
  );
  return { ...artifact, sha256: sum };
}

function folderOf({ options, env }: DownloadContext): string | undefined {
  return options.artifacts || env.DAVIT_ARTIFACTS || undefined;
}

function cacheSlot({ sha256 }: WantedArtifact, { env }: DownloadContext): string | undefined {
  const root = env.XDG_CACHE_HOME || env.LOCALAPPDATA || (env.HOME && join(env.HOME, ".cache"));
  return root ? join(root, "davit", "artifacts", sha256) : undefined;
}

function verified(bytes: Buffer, artifact: WantedArtifact, origin: string): Buffer {
  const found = sha256(bytes);
  if (found === artifact.sha256) return bytes;
  throw failure("checksum-mismatch", `${origin} has the SHA-256 ${found}, but ${artifact.sha256} is pinned.`, {
    hint: "The file has changed or been tampered with. Find out which before you change the checksum.",
  });
}

async function readIfThere(path: string): Promise<Buffer | undefined> {
  const info = await stat(path).catch(() => undefined);
  return info?.isFile() && info.size <= MAX_BYTES ? readFile(path).catch(() => undefined) : undefined;
}

export function downloadBy({ proxy, env, options: { http, signal } }: DownloadContext, url: string): Promise<Buffer> {
  const proxies = proxy ? { http_proxy: proxy, https_proxy: proxy } : env;
  return download(url, { env: proxies, allowHost: http?.allowHost, signal });
}
