import { resolve } from "node:path";
import { failure } from "../base/problems.ts";
import { readText } from "../base/text.ts";
import type { Environment } from "../openstack/config.ts";
import type { ContentSource } from "../spec/addons.ts";
import type { Options } from "./options.ts";

/** What a cluster file may read. */
export interface Surroundings {
  /** Not set for a cluster that came from someone else, who may read nothing of this machine. */
  directory: string | undefined;
  env: Environment;
  options: Options;
}

export function requireDirectory({ directory }: Surroundings, what: string): string {
  if (directory !== undefined) return directory;
  throw failure("local-not-allowed", `This cluster did not come from a file, so it may not name ${what}.`, {
    hint: "Use a pinned URL or a Secret.",
  });
}

export function localPath(around: Surroundings, path: string): string {
  return resolve(requireDirectory(around, `the local path ${path}`), path);
}

export async function readContent(around: Surroundings, { file, env, secret }: ContentSource): Promise<string> {
  if (file) return readText(localPath(around, file));
  if (secret) return readSecret(around, secret.name, secret.key);
  requireDirectory(around, `the variable ${env}`);
  const value = around.env[env ?? ""];
  if (value) return value;
  throw failure("variable-missing", `The environment variable ${env} is not set.`, { hint: "Set it." });
}

export async function readSecret({ options }: Surroundings, name: string, key: string): Promise<string> {
  if (options.readSecret) return options.readSecret(name, key);
  throw failure("secret-unreadable", `The Secret ${name} can be read only under the operator.`, {
    hint: "On the command line, name a file, a variable or an entry of clouds.yaml.",
  });
}
