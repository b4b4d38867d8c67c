// What `status` says about a cluster's keys. Pure.
import { type Problem, warning } from "../base/problems.ts";
import { isUnique } from "../bootstrap/labels.ts";
import { META } from "../resources/marker.ts";
import type { ClusterRecord } from "../store/record.ts";
import type { ObservedMachine } from "./machines.ts";

export function exposedKeys({ name, keysUnexposed }: ClusterRecord): Problem[] {
  if (keysUnexposed) return [];
  const message = `The keys of ${name} are exposed until they are rotated: Davit 0.1.0 made it, and put them in its machines' user data.`;
  const hint =
    "Replacing the machines takes them out of the reach of pods, but not out of Nova's database. " +
    "Davit cannot rotate keys yet, so only a new cluster has unexposed ones.";
  return [warning("keys-exposed", message, { hint })];
}

/** For a cluster that is not initialised. */
export function undeliveredKeys({ deliveredTo }: ClusterRecord, machines: ObservedMachine[]): Problem | undefined {
  const first = machines.find(({ machine }) => machine.init);
  const label = first?.standing?.server.metadata[META.token];
  if (!label || !isUnique(label) || label === deliveredTo) return undefined;
  return warning("cluster-not-initialised", `${first.machine.name} has not been sent its keys, and waits for them.`, {
    hint: "Run `davit apply` without --until, from where the endpoint can be reached.",
  });
}
