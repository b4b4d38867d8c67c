// What keystonemiddleware does with the token of an application credential that has access rules.
import { byId, type Cloud } from "../cloud.ts";
import type { Token } from "./records.ts";

const WILDCARDS: Readonly<Record<string, string>> = { "**": ".*", "*": "[^/]+" };

/** `service` is the sandbox's name for it, and `path` the whole of the request's. */
export function passesAccessRules(cloud: Cloud, token: Token, service: string, method: string, path: string): boolean {
  const rules = byId(cloud.state.applicationCredentials, token.application_credential_id)?.access_rules;
  if (!rules || (service === "identity" && !cloud.profile.keystoneAccessRules)) return true;
  if (cloud.profile.withoutServiceType.includes(service)) return false;
  const type = service === "volume" ? cloud.profile.volumeServices.findLast((each) => each !== "volumev2") : service;
  return rules.some((rule) => rule.service === type && rule.method === method && patternOf(rule.path).test(path));
}

function patternOf(path: string): RegExp {
  const source = path.replace(/\{[^}]*\}/g, "*").replace(/\*\*?|\W/g, (part) => WILDCARDS[part] ?? `\\${part}`);
  return new RegExp(`^${source}$`);
}
