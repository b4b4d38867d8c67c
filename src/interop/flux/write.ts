import { readFile } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { makeFolder, writeWhole } from "../../base/files.ts";
import { DavitError, error, type Problem } from "../../base/problems.ts";
import type { Cluster } from "../../spec/cluster.ts";
import { checkForFolder, listFilesBelow } from "../inputs.ts";
import { exportFlux } from "./export.ts";
import type { FluxOptions } from "./job.ts";
import { MANAGEMENT } from "./layouts.ts";
import { isGenerated } from "./repository.ts";
import { isSealedByDavit } from "./sops.ts";

const FOLDERS = [MANAGEMENT, "catalog", "secrets", "cloud-resources/capi", "infra-controllers/capi"];

interface Written {
  /** Paths from the repository's root. */
  written: string[];
  unchanged: string[];
  problems: Problem[];
}

/** Adds a cluster to the repository in a folder, or brings it up to date. It overwrites only what an export wrote. */
export async function writeFlux(
  root: string,
  cluster: Cluster,
  options: Omit<FluxOptions, "existing"> = {},
): Promise<Written> {
  const existing = await readRepository(root);
  const { files, problems } = await exportFlux(cluster, { ...options, existing });
  const changed = [...files].filter(([path, text]) => existing.get(path) !== text);

  const foreign = changed.filter(([path]) => {
    const text = existing.get(path);
    return text !== undefined && !isGenerated(text) && !isSealedByDavit(text);
  });
  if (foreign.length > 0) {
    const hint = "Move it away, or export to another folder. Nothing has been written.";
    throw new DavitError(
      foreign.map(([path]) =>
        error("file-exists", `${path} was not written by Davit.`, { hint, file: join(root, path) }),
      ),
    );
  }
  for (const [path, text] of changed) {
    await makeFolder(dirname(join(root, path)));
    await writeWhole(join(root, path), text);
  }
  const written = changed.map(([path]) => path);
  return { written, unchanged: [...files.keys()].filter((path) => !written.includes(path)), problems };
}

async function readRepository(root: string): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  for (const folder of FOLDERS.map((each) => join(root, each))) {
    for (const file of (await checkForFolder(folder)) ? await listFilesBelow(folder) : []) {
      // Git on Windows checks files out with carriage returns.
      files.set(relative(root, file).replaceAll(sep, "/"), (await readFile(file, "utf8")).replaceAll("\r\n", "\n"));
    }
  }
  return files;
}
