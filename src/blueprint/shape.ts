// A server carries a hash of each field that shaped it, so that a plan can say which one changed. Only the file
// goes in, never what Davit makes of it, or a new release would replace machines. A test holds these hashes still.
import { createHmac } from "node:crypto";
import { HIDDEN, type Secret } from "../base/secret.ts";
import { sha256 } from "../base/sha256.ts";
import { META } from "../resources/marker.ts";
import type { Spec } from "../spec/cluster.ts";
import type { MachineFile } from "../spec/machine.ts";
import { mapScalars } from "../spec/marks.ts";
import type { Pool } from "../spec/pools.ts";
import { isSecretField } from "../spec/secrets.ts";
import { canonicalText, meaningOf } from "./meaning.ts";

/** The values that shape a server, by field. A file from `contentFrom` has its `content` too. */
export type ShapeValues = Record<string, unknown>;

/** What a cluster's hashes are made with. A plan with no store has no key, and compares only what is not secret. */
export interface Hasher {
  clusterID: string;
  key?: Secret;
}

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

export function poolSettings({ kubernetes, endpoint, addons }: Spec, pool: Pool): ShapeValues {
  const controlPlane = { ...pick(kubernetes, CONTROL_PLANE_FIELDS), host: endpoint.host, vipImage: endpoint.vip.image };
  return {
    ...pick(pool, POOL_FIELDS),
    ...pick(kubernetes, CLUSTER_FIELDS),
    cloudController: addons.cloudController !== "none",
    ...(pool.role === "controlPlane" && controlPlane),
  };
}

/** Only its own fields count, so that it stays up while the control plane, whose image it may share, rolls. */
export function bastionSettings({ bastion }: Spec): ShapeValues {
  const { image, flavor, keypair, sshAuthorizedKeys } = bastion ?? {};
  return { image, flavor, keypair, sshAuthorizedKeys };
}

function pick<From>(from: From, fields: readonly (keyof From)[]): ShapeValues {
  return Object.fromEntries(fields.map((field) => [field, from[field]]));
}

/** A field that is not set has no hash, so one that a later release adds changes nothing. */
export function shapeOf(hasher: Hasher, settings: ShapeValues): Shape {
  const hashes = Object.entries(settings).map(([field, value]) => [META.shape + field, hashOf(hasher, field, value)]);
  return Object.fromEntries(hashes.filter(([, hash]) => hash));
}

/** Anyone in the project can read it. So secrets go only into a second, keyed part, which confirms no guess. */
export function hashOf({ clusterID, key }: Hasher, field: string, value: unknown): string {
  const [whole, open] = [value, withoutSecrets(field, value)].map((each) => meantText(field, each));
  const hash = openHash(clusterID, open);
  return whole === open ? hash : `${hash}.${key ? keyedHash(key, field, whole) : ""}`;
}

/** Whether a server's hash was made from this value, by any release. */
export function isHashOf({ clusterID, key }: Hasher, hash: string, field: string, value: unknown): boolean {
  const [open, keyed] = hash.split(".");
  const meant = meantText(field, value);
  if (keyed && key) return keyed === keyedHash(key, field, meant);
  if (keyed) return open === openHash(clusterID, meantText(field, withoutSecrets(field, value)));
  // 0.1.0 hashed a value as it was written, secrets and all.
  return [meant, canonicalText(withoutSources(field, value))].some((text) => hash === openHash(clusterID, text));
}

/** Whether the hash of this value lets its readers try guesses at a secret, as those of 0.1.0 do. */
export function isGuessable(hash: string, field: string, value: unknown): boolean {
  return !hash.includes(".") && !meansTheSame(field, value, withoutSecrets(field, value));
}

export function meansTheSame(field: string, one: unknown, other: unknown): boolean {
  return meantText(field, one) === meantText(field, other);
}

function meantText(field: string, value: unknown): string | undefined {
  return canonicalText(meaningOf(field, withoutSources(field, value)));
}

function openHash(clusterID: string, text: string | undefined): string {
  return text === undefined ? "" : sha256(`${clusterID} ${text}`).slice(0, 12);
}

function keyedHash(key: Secret, field: string, text = ""): string {
  return createHmac("sha256", key.reveal()).update(`shape:${field}:${text}`).digest("hex").slice(0, 12);
}

/** A machine gets a file's content, wherever that came from. */
function withoutSources(field: string, value: unknown): unknown {
  return mapFiles(field, value, ({ contentFrom: _, ...file }) => file);
}

/** With stand-ins for the contents of `contentFrom` files, and for the credentials in fields that the schema marks. */
export function withoutSecrets(field: string, value: unknown): unknown {
  const parent = POOL_FIELDS.some((each) => each === field) ? "machineDefaults" : "kubernetes";
  const open = mapFiles(field, value, (file) => (file.contentFrom ? { ...file, content: HIDDEN } : file));
  return mapScalars(open, (scalar, path) => {
    if (typeof scalar !== "string" || !isSecretField(["spec", parent, field, ...path])) return scalar;
    if (!URL.canParse(scalar)) return HIDDEN;
    const { protocol, username, password, host, pathname, search } = new URL(scalar);
    const [user, query] = [username || password ? "***@" : "", search ? "?***" : ""];
    return user || query ? `${protocol}//${user}${host}${pathname === "/" ? "" : pathname}${query}` : scalar;
  });
}

function mapFiles(field: string, value: unknown, change: (file: MachineFile) => MachineFile): unknown {
  return field === "files" && Array.isArray(value) ? value.map(change) : value;
}
