// Deletes the credentials that a cluster no longer uses, and remembers those that only their owner can delete.

import { type Problem, warning } from "../../base/problems.ts";
import type { OpenStack } from "../../openstack/connect.ts";
import { isRefusal } from "../../openstack/errors.ts";
import type { ClusterRecord, Credential } from "../../store/record.ts";
import type { AddonContext } from "../context.ts";
import type { PreparedAddons } from "../prepared.ts";
import { descriptionOf } from "./mint.ts";
import { type Caller, findValid } from "./probe.ts";

type Named = Omit<Credential, "secret">;

/**
 * The credentials to delete before add-ons are installed, or after they are healthy. Davit can tell when its own
 * controller has moved on to a new one. One that the user runs is given until the next apply.
 */
export function retiring(
  { spec, login, management }: PreparedAddons,
  { os, record }: Pick<AddonContext, "os" | "record">,
  when: "before" | "after",
): Credential[] {
  const { cloudController } = spec.addons;
  const usersOwn = cloudController === "external" || (cloudController === "hosted" && !management);
  const unused = login?.minted ? record.credentials.slice(0, -1) : record.credentials;
  const left = record.leftCredentials?.filter(({ userID }) => userID === os.user.id) ?? [];
  return [...(when === (usersOwn ? "before" : "after") ? unused : []), ...(when === "after" ? left : [])];
}

export function retireCredentials(
  prepared: PreparedAddons,
  context: AddonContext,
  when: "before" | "after",
): Promise<Problem[]> {
  return retireEach(retiring(prepared, context, when), context);
}

export async function retireEach(credentials: Credential[], context: AddonContext): Promise<Problem[]> {
  const { os, record } = context;
  const problems: Problem[] = [];
  for (const credential of credentials) {
    const left = (await deleteCredential(os, credential)) ? [] : await findValid([credential], context);
    const others = (all: readonly Credential[] = []): Credential[] => all.filter(({ id }) => id !== credential.id);
    const leftCredentials = [...others(record.leftCredentials), ...left];
    record.credentials = others(record.credentials);
    record.leftCredentials = leftCredentials.length > 0 ? leftCredentials : undefined;
    await context.saveRecord();
    problems.push(...left.map(stillValid));
  }
  return problems;
}

/** False if Keystone refuses, as it does anyone but the owner. That must not keep a colleague from finishing. */
export async function deleteCredential(os: OpenStack, { id, userID }: Named): Promise<boolean> {
  try {
    await os.keystone.applicationCredentials(userID).delete(id);
    return true;
  } catch (thrown) {
    if (isRefusal(thrown)) return false;
    throw thrown;
  }
}

/** A warning for each old credential that still logs in. One that does not is tried again, since its user may be back. */
export async function checkLeftCredentials(record: ClusterRecord | undefined, caller: Caller): Promise<Problem[]> {
  return (await findValid(record?.leftCredentials ?? [], caller)).map(stillValid);
}

/** Keystone deletes an application credential with its user, and when the user loses a role that it has. */
export async function checkCurrentCredential(record: ClusterRecord | undefined, caller: Caller): Promise<Problem[]> {
  const current = record?.credentials.at(-1);
  if (!current || (await findValid([current], caller)).length > 0) return [];
  const message = `The cluster's application credential ${current.name}, which ${current.userName} created, no longer works.`;
  const hint = "New nodes, load balancers and volumes fail until it is replaced. Anyone's `davit apply` replaces it.";
  return [warning("cluster-credential-lost", message, { hint })];
}

export function stillValid({ id, name, userName }: Named): Problem {
  const message = `The cluster no longer uses ${userName}'s application credential ${name}, which stays valid.`;
  const hint = `Have ${userName} run: openstack application credential delete ${id}. Or have an administrator remove ${userName}'s roles in the project.`;
  return warning("cluster-credential-left", message, { hint });
}

/** Those of this user, whether the record has heard of them or not, and those of others that still log in. */
export async function listCredentials(
  cluster: Caller & Pick<ClusterRecord, "name" | "id"> & { record?: ClusterRecord },
): Promise<Named[]> {
  const { os, record } = cluster;
  const own = await os.keystone
    .applicationCredentials(os.user.id)
    .list()
    .catch((thrown) => (isRefusal(thrown) ? undefined : Promise.reject(thrown)));
  const found = (own ?? [])
    .filter(({ description }) => description === descriptionOf(cluster))
    .map(({ id, name }) => ({ id, name, userID: os.user.id, userName: os.user.name }));
  const recorded = [
    ...(record?.leftCredentials ?? []),
    ...(record?.credentials ?? []),
    ...(record?.autoscalerCredentials ?? []),
  ];
  const unlisted = recorded.filter(({ userID }) => !own || userID !== os.user.id);
  return [...found, ...(await findValid(unlisted, cluster))];
}
