// Where a tenant's keys and backups are: in a namespace of their own, which outlives the tenant's and the operator's.

import { failure } from "../base/problems.ts";
import { sha256 } from "../base/sha256.ts";
import type { KubeObject } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { hasStatus, ignoring } from "../kubernetes/errors.ts";
import { moveCluster } from "../store/move.ts";
import { findRecords } from "../store/records.ts";
import { secretsStore } from "../store/secrets.ts";
import { GROUP, MANAGED_BY, type Named, NEVER_PRUNED, OPERATOR, PROTECTED } from "./names.ts";

const TENANT = `${GROUP}/tenant`;
const LONGEST_NAME = 63;

/** Only a shortened name has the full length, so no tenant can choose a name that gives it another's store. */
export function storeNamespace(tenant: string): string {
  const name = `davit-store-${tenant}`;
  if (name.length < LONGEST_NAME) return name;
  const digest = sha256(tenant).slice(0, 20);
  return `${name.slice(0, LONGEST_NAME - digest.length - 1)}-${digest}`;
}

export function storeNamespaceObject(tenant: string): KubeObject {
  const metadata = {
    name: storeNamespace(tenant),
    labels: { [MANAGED_BY]: OPERATOR, [PROTECTED]: "true" },
    annotations: { [TENANT]: tenant, ...NEVER_PRUNED },
  };
  return { apiVersion: "v1", kind: "Namespace", metadata };
}

/** Makes the tenant's store if there is none. One that someone else made may be theirs to read, and is refused. */
export async function ensureStore(api: Kubernetes, tenant: string): Promise<void> {
  const name = storeNamespace(tenant);
  const path = `/api/v1/namespaces/${name}`;
  const create = async (): Promise<KubeObject | undefined> =>
    (await api.create<KubeObject>("/api/v1/namespaces", storeNamespaceObject(tenant)).catch(ignoring(409))) ??
    api.get<KubeObject>(path);
  try {
    const found = (await api.get<KubeObject>(path)) ?? (await create());
    if (found?.metadata.annotations?.[TENANT] === tenant) return;
  } catch (cause) {
    if (!hasStatus(cause, 403)) throw cause;
    throw failure(
      "store-unwritable",
      `The operator has no access to the namespace ${name}, which holds keys and backups.`,
      {
        hint: "Apply this release's `davit operator manifests`.",
        cause,
      },
    );
  }
  throw failure("name-taken", `The namespace ${name} exists, and is not the store of ${tenant}.`, {
    hint: `Check who can read its Secrets. Then give it the annotation ${TENANT}=${tenant}, or delete it.`,
  });
}

/**
 * Moves an object's keys and backups from its own namespace into the store, and returns their names. That is how a
 * tenant hands a cluster over, and where 0.1.0 kept them. Other clusters there are the command line's, and stay.
 */
export async function moveIntoStore(api: Kubernetes, { namespace, name }: Named, id?: string): Promise<string[]> {
  const [from, to] = [secretsStore(api, namespace), secretsStore(api, storeNamespace(namespace))];
  const present = await from.clusterIDs();
  if (present.length === 0) return [];
  const records = [...(await findRecords(from, name)), ...(await findRecords(to, name))];
  const own = [id, ...records.map((record) => record.id)];
  const moved: string[] = [];
  for (const each of present) if (own.includes(each)) moved.push(...(await moveCluster(from, to, each)));
  return moved;
}
