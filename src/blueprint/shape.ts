// A server carries a hash of each field that shaped it, so that a plan can say which one changed. Only the file
// goes in, never what Davit makes of it, or a new release would replace machines. A test holds these hashes still.
import { sha256 } from "../base/sha256.ts";
import { META } from "../resources/marker.ts";
import type { Spec } from "../spec/cluster.ts";
import type { Pool } from "../spec/pools.ts";

/** As server metadata. */
export type Shape = Record<string, string>;

const POOL_FIELDS = [
  "version",
  "image",
  "flavor",
  "keypair",
  "sshAuthorizedKeys",
  "rootVolume",
  "volumes",
  "serverGroup",
  "configDrive",
  "metadata",
  "securityGroups",
  "allowedAddressPairs",
  "networks",
  "files",
  "preKubeadmCommands",
  "postKubeadmCommands",
  "templateCommands",
  "kubelet",
  "patches",
  "proxy",
  "trustedCAs",
  "registryMirrors",
  "packages",
] as const satisfies (keyof Pool)[];

const CLUSTER_FIELDS = ["registry", "signedKubeletCertificates"] as const satisfies (keyof Spec["kubernetes"])[];

const CONTROL_PLANE_FIELDS = [
  "apiServer",
  "controllerManager",
  "scheduler",
  "etcd",
  "featureGates",
  "audit",
  "oidc",
] as const satisfies (keyof Spec["kubernetes"])[];

export function poolShape(clusterID: string, { kubernetes, endpoint, addons }: Spec, pool: Pool): Shape {
  const controlPlane = { ...pick(kubernetes, CONTROL_PLANE_FIELDS), host: endpoint.host, vipImage: endpoint.vip.image };
  return shapeOf(clusterID, {
    ...pick(pool, POOL_FIELDS),
    ...pick(kubernetes, CLUSTER_FIELDS),
    cloudController: addons.cloudController !== "none",
    ...(pool.role === "controlPlane" && controlPlane),
  });
}

function pick<From>(from: From, fields: readonly (keyof From)[]): Record<string, unknown> {
  return Object.fromEntries(fields.map((field) => [field, from[field]]));
}

/** A field that is not set has no hash, so one that a later release adds changes nothing. */
export function shapeOf(clusterID: string, fields: Record<string, unknown>): Shape {
  return Object.fromEntries(
    Object.entries(fields).flatMap(([field, value]) => {
      const text = value === false ? undefined : JSON.stringify(canonical(value));
      if (text === undefined) return [];
      return [[META.shape + field, sha256(`${clusterID} ${text}`).slice(0, 12)]];
    }),
  );
}

/** The fields in which a server differs from a shape. */
export function changedFields(shape: Shape, metadata: Record<string, string>): string[] {
  return Object.keys({ ...shape, ...metadata })
    .filter((key) => key.startsWith(META.shape) && shape[key] !== metadata[key])
    .map((key) => key.slice(META.shape.length));
}

/** With keys in order, and without what is empty. */
function canonical(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.length > 0 ? value.map(canonical) : undefined;
  const entries = Object.entries(value)
    .map(([key, each]) => [key, canonical(each)] as const)
    .filter(([, each]) => each !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
