import { lookup } from "node:dns";
import type { LookupFunction } from "node:net";
import { DavitError, error } from "../base/problems.ts";

/** Asked about each host, and each address that its name resolves to here. A proxy is trusted. */
export type AllowHost = (hostOrAddress: string) => boolean;

export class HostNotAllowed extends DavitError {
  readonly host: string;

  constructor(host: string) {
    const hint = "Ask whoever runs Davit here to allow that host.";
    super([error("host-not-allowed", `Davit is not allowed to contact ${host}.`, { hint })]);
    this.host = host;
  }
}

export function checkHost(host: string, allowHost: AllowHost | undefined): void {
  if (allowHost && !allowHost(host)) throw new HostNotAllowed(host);
}

/** Judges the very addresses that will be dialled, so a name cannot change its answer after the check. */
export function guardedLookup(allowHost: AllowHost = () => true): LookupFunction {
  return (name, options, done) =>
    lookup(name, options, (problem, found, family) => {
      const addresses = problem ? [] : [found].flat().map((each) => (typeof each === "string" ? each : each.address));
      const refused = addresses.find((address) => !allowHost(address));
      done(refused ? new HostNotAllowed(`${name} (${refused})`) : problem, found, family);
    });
}
