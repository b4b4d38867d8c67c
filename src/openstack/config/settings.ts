import type { Environment } from "../config.ts";

/** One cloud's settings, flat and under their usual names, whatever they were read from. None is empty. */
export type CloudSettings = Partial<Record<string, string>>;

export interface SelectedCloud {
  name: string;
  source: string;
  settings: CloudSettings;
}

const SYNONYMS: ReadonlyMap<string, string> = new Map([
  ["tenant_id", "project_id"],
  ["tenant_name", "project_name"],
  ["userid", "user_id"],
  ["user_name", "username"],
  ["auth_token", "token"],
  ["auth_plugin", "auth_type"],
  ["endpoint_type", "interface"],
  ["cloud", "profile"],
  ["region", "region_name"],
  ["default_domain_id", "default_domain"],
]);

/** Blanks around these may be meant. */
const VERBATIM = ["password", "application_credential_secret"];

export function normalKey(key: string): string {
  return key.trim().toLowerCase().replaceAll("-", "_");
}

/** Where a setting is there under two names, the usual one wins. */
export function toSettings(pairs: readonly (readonly [string, string | undefined])[]): CloudSettings {
  const given = pairs
    .map(([key, value = ""]) => [normalKey(key), VERBATIM.includes(normalKey(key)) ? value : tidy(value)] as const)
    .filter(([, value]) => value !== "");
  const renamed = given.flatMap(([key, value]) => (SYNONYMS.has(key) ? [[SYNONYMS.get(key), value]] : []));
  return Object.fromEntries([...renamed, ...given.filter(([key]) => !SYNONYMS.has(key))]);
}

/** Text pasted from a web page has non-breaking spaces. */
function tidy(value: string): string {
  return value.replaceAll("\u00a0", " ").trim();
}

export function fromVariables(env: Environment): CloudSettings {
  const ours = Object.entries(env).filter(([name]) => /^OS_/i.test(name));
  return toSettings(ours.map(([name, value]) => [name.slice("OS_".length), value]));
}
