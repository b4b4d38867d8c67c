import { listed } from "../base/listed.ts";
import { type Problem, warning } from "../base/problems.ts";
import { compareVersions } from "../spec/units.ts";
import type { Fleet } from "./fleet.ts";
import { runningVersions } from "./guards.ts";

/** Kubernetes supports no kubelet that is newer than the API server. A restore that was cut off may leave some. */
export function checkKubeletSkew(fleet: Fleet): Problem[] {
  const newest = runningVersions(fleet).at(-1);
  const ahead = fleet.machines.filter(
    ({ role, version }) => role === "workers" && newest && version && compareVersions(version, newest) > 0,
  );
  if (ahead.length === 0) return [];
  const message = `The kubelets of ${listed(ahead.map(({ name }) => name))} are newer than the API server, which runs ${newest}.`;
  return [warning("version-skew", message, { hint: "`davit apply` brings all machines to the file's version." })];
}
