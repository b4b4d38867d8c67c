// A login that Davit did not make is kept nowhere but in the cluster's cloud-config. It is read back from there, so
// that a colleague needs no copy of it, and does not swap in their own.

import type { KubeObject } from "../../kubernetes/api.ts";
import { path } from "../../openstack/service.ts";
import { hashKeyOf } from "../../store/record.ts";
import { CLOUD_CONFIG, cloudConfigSecret } from "../catalog/cloud-conf.ts";
import { globalSettingsIn, loginIn } from "../catalog/cloud-conf-login.ts";
import { digest } from "../catalog/digest.ts";
import { SYSTEM } from "../catalog/objects.ts";
import type { AddonContext, ClusterView } from "../context.ts";
import { withManagement } from "../hosted/management.ts";
import type { Inventory } from "../install/inventory.ts";
import type { PreparedAddons } from "../prepared.ts";
import { cloudConfInput } from "../wanted.ts";
import { tryLogin } from "./probe.ts";

/** Puts the login that the cluster has in the place of this machine's, where preflight has allowed that. */
export async function settleLogin(
  prepared: PreparedAddons,
  inventory: Inventory,
  context: AddonContext,
): Promise<PreparedAddons> {
  const { login } = prepared;
  const secret = login?.mayKeep ? await readCloudConfig(prepared, inventory, context) : undefined;
  const installed = secret && loginIn(secret);
  if (!login || !secret || !installed) return prepared;
  const { record, os } = context;
  const isIntact = inventory.login ? inventory.login === digestOf(secret, context) : record.credentials.length === 0;
  if (!isIntact) return prepared;
  if (!login.unusable) {
    if (loginDigest(prepared, context) === digestOf(secret, context)) return prepared;
    const owner = await tryLogin(installed.auth, context);
    if (!owner || owner === os.user.id) return prepared;
  }
  return { ...prepared, login: { cloud: { ...login.cloud, ...installed }, minted: false } };
}

/** For the inventory, by which a later run knows that nobody has edited the login. */
export function loginDigest(prepared: PreparedAddons, view: ClusterView): string | undefined {
  const { login } = prepared;
  if (!login || login.minted || login.unusable) return undefined;
  return digestOf(cloudConfigSecret(cloudConfInput(prepared, view)), view);
}

function digestOf(secret: KubeObject, { record }: ClusterView): string {
  const files = ["ca.crt", "tls.crt", "tls.key"].map((name) => Object(secret.data)[name]);
  return digest([globalSettingsIn(secret), files], hashKeyOf(record));
}

async function readCloudConfig(
  { management }: PreparedAddons,
  { hosted, addons }: Inventory,
  context: AddonContext,
): Promise<KubeObject | undefined> {
  const at = (namespace: string): string => path`/api/v1/namespaces/${namespace}/secrets/${CLOUD_CONFIG}`;
  if (!hosted || !management || addons.some(({ name }) => name === CLOUD_CONFIG)) {
    return context.kubernetes.get(at(SYSTEM));
  }
  return withManagement(management, context, (each) => each.get(at(hosted.namespace)));
}
