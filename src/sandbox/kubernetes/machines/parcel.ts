// How a machine comes by its secret files, and what it does with its join token.

import { all, drop, find, inSystem } from "../objects.ts";
import { roleAllows } from "../rbac.ts";
import type { Data } from "../shapes.ts";
import { type Cluster, stir } from "../world.ts";
import { fail, type Step } from "./step.ts";
import { userOf } from "./tokens.ts";
import { keysIn, readParcel } from "./user-data.ts";

const PARCEL = { group: "", resource: "secrets", prefix: "davit-parcel-" };
const TICKET = { group: "rbac.authorization.k8s.io", resource: "roles", prefix: "davit-join-" };

/** False if the machine has failed over it. */
export function openParcel(step: Step, encoded: string): boolean {
  const { machine, setup } = step;
  try {
    const files = readParcel(encoded);
    if (setup.controlPlane) Object.assign(setup.controlPlane, keysIn(files));
    machine.parcel = Object.fromEntries(files);
    setup.awaitsParcel = false;
    return true;
  } catch (error) {
    fail(step, `its parcel is of no use: ${error instanceof Error ? error.message : error}`);
    return false;
  }
}

/** Undefined while the cluster does not give it to this machine's token. */
export function fetchParcel(step: Step, cluster: Cluster): string | undefined {
  const name = ownObject(step, cluster, "get", PARCEL);
  return name && find<Data>(cluster, "secrets", inSystem(name))?.data?.parcel;
}

export const discardParcel = (step: Step, cluster: Cluster): void => deleteOwn(step, cluster, PARCEL);

export function spendToken(step: Step, cluster: Cluster): void {
  if (step.setup.spendsToken) deleteOwn(step, cluster, TICKET);
}

/** Those that came with a snapshot. */
export function forgetTokens(cluster: Cluster): void {
  const resource = `${TICKET.resource}.${TICKET.group}`;
  for (const { metadata } of all(cluster, resource))
    if (metadata.labels?.["davit.dev/join-token"]) drop(cluster, resource, metadata);
}

function deleteOwn(step: Step, cluster: Cluster, kind: typeof PARCEL): void {
  const name = ownObject(step, cluster, "delete", kind);
  if (!name) return;
  const { revision } = cluster;
  drop(cluster, kind.group ? `${kind.resource}.${kind.group}` : kind.resource, inSystem(name));
  if (cluster.revision !== revision) stir(step.world, cluster, step.at);
}

/** The name of the machine's object of a kind, if its token may do that to it. */
function ownObject({ setup, at }: Step, cluster: Cluster, verb: string, kind: typeof PARCEL): string | undefined {
  const { token = "" } = setup;
  const name = kind.prefix + token.slice(0, 6);
  const user = userOf(cluster, token, at);
  return user && roleAllows(cluster, user, { verb, ...kind, ...inSystem(name) }) ? name : undefined;
}
