// Where the sandbox is kept between commands: apart from real clusters' keys, inside the state folder.

import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { makeFolder, writeWhole } from "../../base/files.ts";
import { failure } from "../../base/problems.ts";
import type { ProfileName } from "../../sandbox/profiles.ts";
import type { State } from "../../sandbox/state.ts";
import { openStore } from "../../store/open.ts";
import type { Run } from "../run.ts";
import { isShared } from "../stores.ts";

const FORMAT = 1;

export interface Saved {
  /** It stays the same, so that a kubeconfig printed today leads to the sandbox tomorrow. */
  port: number;
  profile: ProfileName;
  state: State;
}

/** What it takes to use a running sandbox. */
export interface SandboxAccess {
  url: string;
  cloudsFile: string;
  store: string;
  artifacts: string;
}

/** Makes the folder. No cluster's id starts with a dot, so the real store does not see it. */
export async function makeSandboxFolder({ flags, host }: Run): Promise<string> {
  if (isShared(flags.state)) {
    throw failure("usage-invalid", "The sandbox is kept in a folder, not at a URL.", {
      hint: "Give --state a folder.",
    });
  }
  const env = { ...host.env, ...(isShared(host.env.DAVIT_STATE) && { DAVIT_STATE: "" }) };
  const folder = join((await openStore({ state: flags.state, env })).location, ".sandbox");
  await makeFolder(folder, 0o700);
  return folder;
}

export function accessTo(folder: string, url: string): SandboxAccess {
  const [cloudsFile, store, artifacts] = [
    join(folder, "clouds.yaml"),
    join(folder, "store"),
    join(folder, "artifacts"),
  ];
  return { url, cloudsFile, store, artifacts };
}

export async function load(folder: string): Promise<Saved | undefined> {
  const file = join(folder, "cloud.json");
  let cause: unknown;
  try {
    const { format, ...saved } = JSON.parse(await readFile(file, "utf8"));
    if (format === FORMAT && Array.isArray(saved.state.servers)) return saved;
  } catch (thrown) {
    if ((thrown as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    cause = thrown;
  }
  const hint = "Start afresh with `davit sandbox --reset`, or delete that folder.";
  throw failure("sandbox-damaged", `The sandbox in ${folder} is damaged, or from another release.`, { hint, cause });
}

export async function save(folder: string, saved: Saved): Promise<void> {
  await writeWhole(join(folder, "cloud.json"), JSON.stringify({ format: FORMAT, ...saved }), 0o600);
}

export async function forget(folder: string): Promise<void> {
  for (const name of ["cloud.json", "store"]) await rm(join(folder, name), { recursive: true, force: true });
}
