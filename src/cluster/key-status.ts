// What `status` says about a cluster's keys. Pure.
import { listed } from "../base/listed.ts";
import { error, type Problem, warning } from "../base/problems.ts";
import { isUnique } from "../bootstrap/labels.ts";
import { META } from "../resources/marker.ts";
import type { Instance } from "../resources/server.ts";
import { KEY_NAMES } from "../spec/key-names.ts";
import type { ClusterRecord } from "../store/record.ts";
import type { ObservedMachine } from "./machines.ts";

/** What the user data of Davit 0.1.0 held. */
const EXPOSED = ["authorities", "service-account", "encryption"] as const;

export function exposedKeys({ name, keys, keysUnexposed, adopted }: ClusterRecord): Problem[] {
  const exposed = keysUnexposed || adopted ? [] : EXPOSED.filter((each) => !keys.rotatedAt?.[each]);
  if (exposed.length === 0) return [];
  const message = `The keys of ${name} are exposed until they are rotated: Davit 0.1.0 put them in the machines' user data.`;
  const only = exposed.length < EXPOSED.length ? ` --only ${exposed.join(",")}` : "";
  return [warning("keys-exposed", message, { hint: `Run \`davit rotate ${name}${only}\`.` })];
}

export function unfinishedRotation({ name, keys: { rotation } }: ClusterRecord): Problem[] {
  if (!rotation) return [];
  const message = `The rotation that began at ${rotation.startedAt} has not finished, so old keys may still work.`;
  return [warning("rotation-unfinished", message, { hint: `\`davit rotate ${name}\` finishes it.` })];
}

/** Until each has been rotated again. Davit made the cloud credential anew if it had been deleted. */
export function unrotatedSinceRestore({ name, keys, oldKeysRestoredAt: since }: ClusterRecord): Problem[] {
  const old = KEY_NAMES.filter(
    (each) => since && each !== "cloud-credential" && (keys.rotatedAt?.[each] ?? "") < since,
  );
  if (old.length === 0) return [];
  const message = `The restore at ${since} brought back keys from before a rotation: ${listed(old)}.`;
  return [warning("old-keys-restored", message, { hint: `Run \`davit rotate ${name}\`.` })];
}

export function oldKeysRestored(name: string): Problem {
  return warning("old-keys-restored", `${name} is restored with the backup's keys, which are from before a rotation.`, {
    hint: `Run \`davit rotate ${name}\` afterwards.`,
  });
}

/** The stage of a rotation that a machine was last taken through. */
export function epochOf({ standing }: ObservedMachine): number {
  return epochOn(standing?.server);
}

function epochOn(server?: Instance): number {
  return Number(server?.metadata[META.keys]) || 0;
}

/** It has keys that the record does not. After the first stage of a rotation, a machine still takes the old ones. */
export function isAhead({ keys }: ClusterRecord, server?: Instance): boolean {
  return epochOn(server) > (keys.epoch ?? 0) + (keys.rotation ? 0 : 1);
}

export function findAhead(record: ClusterRecord, machines: readonly ObservedMachine[]): ObservedMachine[] {
  return machines.filter(({ standing }) => isAhead(record, standing?.server));
}

/** A rotation has taken its keys further than the other's. */
export function hasLaterKeys(record: ClusterRecord, other: ClusterRecord): boolean {
  return (record.keys.epoch ?? 0) > (other.keys.epoch ?? 0);
}

/** No catching up brings them back, and it would make the copy that has them look stale. */
export function laterKeys(record: ClusterRecord, machines: readonly ObservedMachine[]): Problem[] {
  return findAhead(record, machines).length > 0 ? [keysRotated(record.name)] : [];
}

export function keysRotated(name: string): Problem {
  return error("keys-mismatch", `The keys of ${name} have been rotated since this copy of them was made.`, {
    hint: "Point --state at the current store, or take the keys from a later backup with `davit restore --keys-only`.",
  });
}

/** For a cluster that is not initialised. */
export function undeliveredKeys({ deliveredTo }: ClusterRecord, machines: ObservedMachine[]): Problem | undefined {
  const first = machines.find(({ machine }) => machine.init);
  const label = first?.standing?.server.metadata[META.token];
  if (!label || !isUnique(label) || label === deliveredTo) return undefined;
  return warning("cluster-not-initialised", `${first.machine.name} is still waiting for Davit to send its keys.`, {
    hint: "Run `davit apply` without --until, from where the endpoint can be reached.",
  });
}
