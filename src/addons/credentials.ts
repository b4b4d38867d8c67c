// The application credentials that Davit makes for a cluster.

import { failure, messageOf, type Problem, warning } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import type { OpenStack } from "../openstack/connect.ts";
import { OpenStackError } from "../openstack/errors.ts";
import type { ClusterRecord } from "../store/record.ts";
import { cloudClusterName } from "./catalog/names.ts";
import type { AddonContext } from "./context.ts";
import { CREDENTIAL, isRefusal } from "./login.ts";
import type { PreparedAddons } from "./prepare.ts";

type Credential = ClusterRecord["credentials"][number];
type Cluster = Pick<ClusterRecord, "name" | "id">;

/** Marks a credential as one cluster's, from its create call. */
const descriptionOf = ({ name, id }: Cluster): string => `Made by Davit for cluster ${name} (${id})`;

/** Names end in the file's generation and a serial number. */
function numbersOf(credential: Credential | undefined): { generation: number; serial: number } {
  const [, generation = 0, serial = 0] = /-(\d+)\.(\d+)$/.exec(credential?.name ?? "") ?? [];
  return { generation: Number(generation), serial: Number(serial) };
}

/** The credential to make, if the cluster is due one. Its id and secret are blank so far. */
export async function dueCredential(context: AddonContext): Promise<(Credential & { reason?: string }) | undefined> {
  const { os, record, spec, options } = context;
  const { generation } = spec.addons.cloudConfig.credential;
  const current = record.credentials.at(-1);
  const name = `davit-${cloudClusterName(record.name, record.id)}-${generation}.${numbersOf(current).serial + 1}`;
  const next = { id: "", name, secret: new Secret(""), userID: os.user.id, userName: os.user.name };
  if (!current) return next;
  if (options.rotateCredential || generation > numbersOf(current).generation) return { ...next, reason: "rotation" };
  // Only its owner may look.
  if (current.userID !== os.user.id || (await os.keystone.applicationCredentials(os.user.id).get(current.id)))
    return undefined;
  return { ...next, reason: `${current.name} has been deleted` };
}

export async function mintCredential(name: string, { os, record, spec, saveRecord }: AddonContext): Promise<void> {
  const credentials = os.keystone.applicationCredentials(os.user.id);
  const { roles } = spec.addons.cloudConfig.credential;
  const description = descriptionOf(record);
  const body = { name, description, ...(roles.length > 0 && { roles: roles.map((name) => ({ name })) }) };

  for (let tried = 1; ; tried++) {
    // One whose reply was lost is of no use, since Keystone tells the secret only once.
    for (const lost of await credentials.list({ name })) {
      if (lost.description === description) await credentials.delete(lost.id);
    }
    try {
      const { id, secret } = await credentials.create(body);
      record.credentials.push({ id, name, secret, userID: os.user.id, userName: os.user.name });
      return await saveRecord();
    } catch (cause) {
      if (cause instanceof OpenStackError && cause.uncertain && tried < 3) continue;
      if (!isRefusal(cause)) throw cause;
      throw failure(
        "cluster-credential-refused",
        `The cloud refused the cluster an application credential. ${messageOf(cause)}`,
        {
          hint: "In `addons.cloudConfig.credential`, name a service credential as `cloud` or set `useLogin`, and apply again.",
          path: CREDENTIAL,
          cause,
        },
      );
    }
  }
}

/**
 * The credentials to delete before add-ons are installed, or after they are healthy. Davit can tell when its own
 * controller has moved on to a new one. One that the user runs is given until the next apply.
 */
export function retiring(
  { spec, login, management }: PreparedAddons,
  record: ClusterRecord,
  when: "before" | "after",
): Credential[] {
  const { cloudController } = spec.addons;
  const usersOwn = cloudController === "external" || (cloudController === "hosted" && !management);
  if (when !== (usersOwn ? "before" : "after")) return [];
  return login?.minted ? record.credentials.slice(0, -1) : [...record.credentials];
}

export async function retireCredentials(
  prepared: PreparedAddons,
  context: AddonContext,
  when: "before" | "after",
): Promise<Problem[]> {
  const { os, record } = context;
  const problems: Problem[] = [];
  for (const credential of retiring(prepared, record, when)) {
    problems.push(...(await deleteCredential(os, credential)));
    record.credentials.splice(record.credentials.indexOf(credential), 1);
    await context.saveRecord();
  }
  return problems;
}

/** Keystone lets only its owner delete one, which must not keep a colleague from finishing. */
export async function deleteCredential(
  os: OpenStack,
  { id, name, userID, userName }: Omit<Credential, "secret">,
): Promise<Problem[]> {
  try {
    await os.keystone.applicationCredentials(userID).delete(id);
    return [];
  } catch (thrown) {
    if (!isRefusal(thrown)) throw thrown;
    const message = `Davit may not delete ${userName}'s application credential ${name}, which stays valid.`;
    const hint = `Have ${userName} run: openstack application credential delete ${id}`;
    return [warning("cluster-credential-left", message, { hint })];
  }
}

/** Those in the record, and those of this user that the record never heard of. */
export async function credentialsOf(
  os: OpenStack,
  cluster: Cluster,
  record?: ClusterRecord,
): Promise<Omit<Credential, "secret">[]> {
  const own = await os.keystone
    .applicationCredentials(os.user.id)
    .list()
    .catch((thrown) => (isRefusal(thrown) ? [] : Promise.reject(thrown)));
  const found = own
    .filter(({ description }) => description === descriptionOf(cluster))
    .map(({ id, name }) => ({ id, name, userID: os.user.id, userName: os.user.name }));
  return [...found, ...(record?.credentials ?? []).filter(({ userID }) => userID !== os.user.id)];
}
