// An object's credentials, and the copy that lets it be deleted after its Secret or with its namespace.

import { failure } from "../base/problems.ts";
import { sha256 } from "../base/sha256.ts";
import { fromBase64, toBase64 } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { type CloudConfig, cloudConfigFromText } from "../openstack/config.ts";
import type { Essentials } from "./intent.ts";
import { FINALIZER, type Named } from "./names.ts";
import type { ClusterObject } from "./object.ts";
import { type OwnedName, readOwned, removeOwned, writeOwned } from "./owned.ts";
import { fetchSecret } from "./tenant.ts";

type Written = Parameters<typeof cloudConfigFromText>[0];

export interface Credentials {
  config: CloudConfig;
  /** The same for the same credentials within one namespace. */
  key: string;
  written: Written;
}

const copyOf = ({ namespace, name }: Named): OwnedName => ({
  resource: "secrets",
  namespace,
  name: `${name}-davit-login`,
});

export async function readCredentials(
  { api, namespace }: ClusterObject,
  { credentialsRef, cloud, region }: Essentials,
): Promise<Credentials> {
  if (!credentialsRef) {
    throw failure("credentials-missing", "The DavitCluster names no credentials.", {
      hint: "Set spec.credentialsRef.name to a Secret with the key clouds.yaml.",
      path: ["spec", "credentialsRef"],
    });
  }
  const values = await fetchSecret(api, namespace, credentialsRef.name, "clouds.yaml");
  return credentialsFrom(namespace, {
    cloudsYaml: values.get("clouds.yaml") ?? "",
    cacert: values.get("cacert"),
    cloud,
    region,
  });
}

/** Its finalizer holds the copy when the whole namespace is deleted. */
export function keepCopy(object: ClusterObject, { written }: Credentials): Promise<void> {
  const data = Object.entries(written).flatMap(([key, value]) => (value ? [[key, toBase64(value)]] : []));
  return writeOwned(object, copyOf(object), { data: Object.fromEntries(data), finalizers: [FINALIZER] });
}

export async function readCopy(object: ClusterObject): Promise<Credentials | undefined> {
  const { data } = (await readOwned(object.api, copyOf(object))) ?? {};
  if (!data) return undefined;
  const [cloudsYaml = "", cacert, cloud, region] = [data.cloudsYaml, data.cacert, data.cloud, data.region].map(
    (value) => value && fromBase64(value),
  );
  return credentialsFrom(object.namespace, { cloudsYaml, cacert, cloud, region });
}

export function removeCopy(api: Kubernetes, object: Named): Promise<void> {
  return removeOwned(api, copyOf(object), FINALIZER);
}

function credentialsFrom(namespace: string, written: Written): Credentials {
  const key = sha256(JSON.stringify([namespace, written]));
  return { config: cloudConfigFromText(written), key, written };
}
