// What a record holds. Its objects are strict, because a field that a later release added would be lost on the next
// write. The order of the fields is that of the file.

import { z } from "zod";
import { Secret } from "../base/secret.ts";
import { type Cluster, clusterSchema } from "../spec/cluster.ts";
import { KEY_NAMES } from "../spec/key-names.ts";

const secret = z.string().transform((value) => new Secret(value));
const names = z.array(z.string());
const keyName = z.enum(KEY_NAMES);
const cluster: z.ZodType<Cluster> = clusterSchema;

const keyPair = z.strictObject({ public: z.string(), private: secret });
const encryptionKey = z.strictObject({ name: z.string(), secret });
const generation = z.strictObject({ count: z.int(), stamp: z.string() });
const credential = z.object({ id: z.string(), name: z.string(), secret, userID: z.string(), userName: z.string() });
const credentials: z.ZodType<Credential[]> = z.array(credential.loose());

const machineKeys = z.strictObject({
  ca: keyPair,
  etcdCA: keyPair,
  frontProxyCA: keyPair,
  serviceAccount: keyPair,
  /** Encrypts Secrets in etcd: 32 bytes, as base64. */
  encryptionKey: secret,
  /** What etcd's data calls that key. Not set for a cluster's first. */
  encryptionKeyName: z.string().optional(),
  /** Davit's own, in OpenSSH's formats. */
  ssh: keyPair,
});

const rotation = z.strictObject({
  names: z.array(keyName),
  /** `serve` is the end of signing: the API's own certificate changes last, when the pods trust the new one. */
  stage: z.enum(["trust", "sign", "serve", "drop"]),
  /** In ISO 8601, like the next. */
  startedAt: z.string(),
  /** When every machine had come to trust the new keys. */
  trustedAt: z.string().optional(),
  /** Trusted beside the keys in use: the new ones in `trust`, then the old ones, and none in `drop`. */
  other: machineKeys.partial(),
  /** The ids of the cloud credentials that are to be replaced. */
  credentials: names,
  /** The `operator.rotation.generation` that it answers. Not set for one that a person began. */
  generation: z.int().optional(),
});

const clusterKeys = machineKeys.extend({
  /** Join tokens, and all else that user data holds to prove who a machine is, are derived from it. */
  tokenSeed: secret,
  /** The host key of a bastion that 0.1.0 made. */
  bastionHost: keyPair,
  /** The age identity for backups when the file names no recipient, and on further lines those before it. */
  backupIdentity: secret,
  /** The certificate of the first authority, once `ca` is another. */
  foundingCA: z.string().optional(),
  /** Counts the stages that rotations have begun. A server's metadata says which it has been through. */
  epoch: z.int().optional(),
  rotation: rotation.optional(),
  /** When each was last rotated, in ISO 8601. */
  rotatedAt: z.partialRecord(keyName, z.string()).optional(),
  /** Those of a restored backup, which only read. The next rotation of the encryption key ends them. */
  restoredEncryptionKeys: z.array(encryptionKey).optional(),
});

export interface HistoryEntry {
  number: number;
  /** When the run was planned, in ISO 8601. */
  at: string;
  by: string;
  command: string;
  /** The plan's hash. */
  plan: string;
  /** Not set while it is under way, or if it failed or was cut off. */
  finished?: boolean;
  /** The cluster file's path, as it was given. */
  file?: string;
  /** That file as JSON, without its secrets. Not set where it is the same as in the entry before. */
  cluster?: string;
}

const historyEntry: z.ZodType<HistoryEntry> = z.looseObject({
  number: z.int(),
  at: z.string(),
  by: z.string(),
  command: z.string(),
  plan: z.string(),
});

interface Pinned {
  authURL: string;
  projectID: string;
  region: string;
  endpointIP?: string;
  /** Known before the address is. */
  hasFloatingIP?: boolean;
  floatingIP?: string;
  /** Where the nodes of an adopted cluster call the API, if not at `endpointIP`. Its first API servers know no other name. */
  nodeHost?: string;
  externalNetworkID?: string;
  loadBalancerProvider?: string;
}

const pinned: z.ZodType<Pinned> = z.looseObject({ authURL: z.string(), projectID: z.string(), region: z.string() });

const cloudEntries = z.strictObject({
  /** Their names, by id. */
  securityGroups: z.record(z.string(), z.string()),
  allowedAddressPairs: names,
  /** The keys. */
  metadata: names,
});

const hashedValue = z.strictObject({
  field: z.string(),
  /** Empty for a field that was not set. */
  hash: z.string(),
  /** As JSON. */
  value: secret.optional(),
  /** Their ids. */
  servers: names,
});

const formerResource = z.strictObject({
  /** Such as `network` or `listener`. */
  kind: z.string(),
  id: z.string(),
  name: z.string(),
  /** Those that Davit may change, by their names in the cloud's API. */
  fields: z.record(z.string(), z.unknown()),
});

const adoption = z.strictObject({
  /** Of its objects in the management cluster. */
  namespace: z.string(),
  /** Once one of these has begun, the other is refused. */
  stage: z.enum(["undoing", "finishing"]).optional(),
  resources: z.array(formerResource),
  /** The ClusterConfiguration in kubeadm's ConfigMap. Not set once it has been put back. */
  kubeadmConfig: secret.optional(),
});

export const recordSchema = z.strictObject({
  id: z.string(),
  name: z.string(),
  keys: clusterKeys,
  /** The `operator.rotation.generation` that the cluster was made with, or for which a rotation last began. */
  rotationGeneration: z.int().optional(),
  /** When a restore brought back keys that a rotation had ended, in ISO 8601. */
  oldKeysRestoredAt: z.string().optional(),
  /** The snapshot that this machine was given holds what other keys made, until a run has put that right. */
  staleSnapshot: z.strictObject({ machine: z.string(), keys: z.array(keyName) }).optional(),
  /** No user data has ever held the keys. A cluster of 0.1.0 lacks this, whatever machines it has now. */
  keysUnexposed: z.literal(true).optional(),
  /** The label of the last machine that started the cluster, once it has its parcel, which is then never sent again. */
  deliveredTo: z.string().optional(),
  /** The host key that the bastion with this label made itself. */
  bastion: z.strictObject({ label: z.string(), hostKey: z.string() }).optional(),
  /** The file as it was last applied, with the defaults of that release filled in. */
  cluster,
  /** Where that file's relative paths started. */
  directory: z.string().optional(),
  /** What that file's `contentFrom` entries held, by source. A record of format 1 has none. */
  contents: z.record(z.string(), secret).optional(),
  /** The first `tokenSeed`, once that has been rotated. See `hashKeyOf`. */
  hashKey: secret.optional(),
  hashed: z.array(hashedValue).optional(),
  /** The digests of the contents, commands and patches that stood in the file as they are, which a plan may quote. */
  literalTexts: names.optional(),
  /** By pool. Davit takes off a machine only what is listed here. A record of format 1 has none. */
  added: z.record(z.string(), cloudEntries).optional(),
  /** While machines outlive their pool: for each, the pool that takes over its part of the size, if one does. */
  heirs: z.record(z.string(), z.string().nullable()).optional(),
  /** The anchor has it too, which tells an older copy of the store. A record of format 1 has none. */
  generation: generation.optional(),
  /** The last runs that changed the cluster, oldest first. */
  history: z.array(historyEntry).optional(),
  /** For a cluster that came from Cluster API: the machines that it came with, each with its pool. */
  adopted: z.record(z.string(), z.string()).optional(),
  /** Set until the adoption is finished. */
  adoption: adoption.optional(),
  /** The ids of its claims' volumes, if a destroy began while Cinder was down and so could not mark them. */
  unmarkedVolumes: names.optional(),
  /** Choices made at creation, which stay. */
  pinned,
  /** For each pool, the highest machine number that was removed, so that no name is used twice. */
  retired: z.record(z.string(), z.number()),
  /** The application credentials made for the cluster, newest last. An older one awaits deletion. */
  credentials,
  /** The same for the autoscaler's provider. */
  autoscalerCredentials: credentials.optional(),
  /** Those that it no longer uses, and that only their owners can delete. */
  leftCredentials: credentials.optional(),
});

/** What the store holds of one cluster: only what cannot be read back from the cloud. */
export type ClusterRecord = z.output<typeof recordSchema>;
/** Everything secret that makes a cluster itself. Made by `createKeys`, and changed only by a rotation. */
export type ClusterKeys = z.output<typeof clusterKeys>;
/** The keys that machines hold or admit, and that a rotation therefore changes in stages. */
export type MachineKeys = z.output<typeof machineKeys>;
/** A certificate or a public key, with its private key. */
export type KeyPair = z.output<typeof keyPair>;
export type EncryptionKey = z.output<typeof encryptionKey>;
/** A stage is written before it starts, and only once every machine has been through the one before. */
export type Rotation = z.output<typeof rotation>;
/** Counts a record's versions. The random `stamp` tells apart two copies that each went on from one version. */
export type Generation = z.output<typeof generation>;
/** An application credential that Davit made. */
export type Credential = z.output<typeof credential>;
/** What a pool's `securityGroups`, `allowedAddressPairs` and `metadata` put on its ports and servers. */
export type CloudEntries = z.output<typeof cloudEntries>;
/** What a hash on some servers stands for, where the applied file does not tell. */
export type HashedValue = z.output<typeof hashedValue>;
/** A resource as Cluster API left it. */
export type FormerResource = z.output<typeof formerResource>;
/** What it takes to give a cluster back to Cluster API. */
export type Adoption = z.output<typeof adoption>;
