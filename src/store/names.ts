import { failure } from "../base/problems.ts";

/** Whether a cluster's id or an entry's name is safe as a file name, a step of a URL and a label. */
export function isName(name: string): boolean {
  return /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/.test(name);
}

/** Ids come from the cloud and entries from the command line, so neither may lead out of the store. */
export function checkName(name: string): string {
  if (isName(name)) return name;
  throw failure("store-name-invalid", `${JSON.stringify(name.slice(0, 80))} is not a valid name in a store.`, {
    hint: "A name has up to 63 letters and digits, with dashes, dots and underscores between them.",
  });
}
