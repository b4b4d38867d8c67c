import type { Secret } from "../base/secret.ts";
import type { Cluster } from "../spec/cluster.ts";
import type { KeyName } from "../spec/key-names.ts";

/** A certificate or a public key, with its private key. */
export interface KeyPair {
  public: string;
  private: Secret;
}

/** The keys that machines hold or admit, and that a rotation therefore changes in stages. */
export interface MachineKeys {
  ca: KeyPair;
  etcdCA: KeyPair;
  frontProxyCA: KeyPair;
  serviceAccount: KeyPair;
  /** Encrypts Secrets in etcd: 32 bytes, as base64. */
  encryptionKey: Secret;
  /** What etcd's data calls that key. Not set for a cluster's first. */
  encryptionKeyName?: string;
  /** Davit's own, in OpenSSH's formats. */
  ssh: KeyPair;
}

export interface EncryptionKey {
  name: string;
  secret: Secret;
}

/** A stage is written before it starts, and only once every machine has been through the one before. */
export interface Rotation {
  names: KeyName[];
  /** `serve` is the end of signing: the API's own certificate changes last, when the pods trust the new one. */
  stage: "trust" | "sign" | "serve" | "drop";
  /** In ISO 8601, like the next. */
  startedAt: string;
  /** When every machine had come to trust the new keys. */
  trustedAt?: string;
  /** Trusted beside the keys in use: the new ones in `trust`, then the old ones, and none in `drop`. */
  other: Partial<MachineKeys>;
  /** The ids of the cloud credentials that are to be replaced. */
  credentials: string[];
  /** The `operator.rotation.generation` that it answers. Not set for one that a person began. */
  generation?: number;
}

/** Everything secret that makes a cluster itself. Made by `createKeys`, and changed only by a rotation. */
export interface ClusterKeys extends MachineKeys {
  /** Join tokens, and all else that user data holds to prove who a machine is, are derived from it. */
  tokenSeed: Secret;
  /** The host key of a bastion that 0.1.0 made. */
  bastionHost: KeyPair;
  /** The age identity for backups when the file names no recipient, and on further lines those before it. */
  backupIdentity: Secret;
  /** The certificate of the first authority, once `ca` is another. */
  foundingCA?: string;
  /** Counts the stages that rotations have begun. A server's metadata says which it has been through. */
  epoch?: number;
  rotation?: Rotation;
  /** When each was last rotated, in ISO 8601. */
  rotatedAt?: Partial<Record<KeyName, string>>;
  /** Those of a restored backup, which only read. The next rotation of the encryption key ends them. */
  restoredEncryptionKeys?: EncryptionKey[];
}

/** With the id, this is who the cluster is, however often its keys change. */
export function foundingCAOf({ foundingCA, ca }: ClusterKeys): string {
  return foundingCA ?? ca.public;
}

/** Counts a record's versions. The random `stamp` tells apart two copies that each went on from one version. */
export interface Generation {
  count: number;
  stamp: string;
}

/** An application credential that Davit made. */
export interface Credential {
  id: string;
  name: string;
  secret: Secret;
  userID: string;
  userName: string;
}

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

/** What a pool's `securityGroups`, `allowedAddressPairs` and `metadata` put on its ports and servers. */
export interface CloudEntries {
  /** Their names, by id. */
  securityGroups: Record<string, string>;
  allowedAddressPairs: string[];
  /** The keys. */
  metadata: string[];
}

/** What a hash on some servers stands for, where the applied file does not tell. */
export interface HashedValue {
  field: string;
  /** Empty for a field that was not set. */
  hash: string;
  /** As JSON. */
  value?: Secret;
  /** Their ids. */
  servers: string[];
}

/** A resource as Cluster API left it. */
export interface FormerResource {
  /** Such as `network` or `listener`. */
  kind: string;
  id: string;
  name: string;
  /** Those that Davit may change, by their names in the cloud's API. */
  fields: Record<string, unknown>;
}

/** What it takes to give a cluster back to Cluster API. */
export interface Adoption {
  /** Of its objects in the management cluster. */
  namespace: string;
  /** Once one of these has begun, the other is refused. */
  stage?: "undoing" | "finishing";
  resources: FormerResource[];
  /** The ClusterConfiguration in kubeadm's ConfigMap. Not set once it has been put back. */
  kubeadmConfig?: Secret;
}

/** What the store holds of one cluster: only what cannot be read back from the cloud. */
export interface ClusterRecord {
  id: string;
  name: string;
  keys: ClusterKeys;
  /** No user data has ever held the keys. A cluster of 0.1.0 lacks this, whatever machines it has now. */
  keysUnexposed?: true;
  /** The `operator.rotation.generation` that the cluster was made with, or for which a rotation last began. */
  rotationGeneration?: number;
  /** When a restore brought back keys that a rotation had ended, in ISO 8601. */
  oldKeysRestoredAt?: string;
  /** The snapshot that this machine was given holds what other keys made, until a run has put that right. */
  staleSnapshot?: { machine: string; keys: KeyName[] };
  /** The label of the last machine that started the cluster, once it has its parcel, which is then never sent again. */
  deliveredTo?: string;
  /** The host key that the bastion with this label made itself. */
  bastion?: { label: string; hostKey: string };
  /** The file as it was last applied, with the defaults of that release filled in. */
  cluster: Cluster;
  /** Where that file's relative paths started. */
  directory?: string;
  /** What that file's `contentFrom` entries held, by source. A record of format 1 has none. */
  contents?: Record<string, Secret>;
  /** The first `tokenSeed`, once that has been rotated. See `hashKeyOf`. */
  hashKey?: Secret;
  hashed?: HashedValue[];
  /** The digests of the contents, commands and patches that stood in the file as they are, which a plan may quote. */
  literalTexts?: string[];
  /** By pool. Davit takes off a machine only what is listed here. A record of format 1 has none. */
  added?: Record<string, CloudEntries>;
  /** The anchor has it too, which tells an older copy of the store. A record of format 1 has none. */
  generation?: Generation;
  /** The last runs that changed the cluster, oldest first. */
  history?: HistoryEntry[];
  /** For a cluster that came from Cluster API: the machines that it came with, each with its pool. */
  adopted?: Record<string, string>;
  /** Set until the adoption is finished. */
  adoption?: Adoption;
  /** Choices made at creation, which stay. */
  pinned: {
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
  };
  /** For each pool, the highest machine number that was removed, so that no name is used twice. */
  retired: Record<string, number>;
  /** The application credentials made for the cluster, newest last. An older one awaits deletion. */
  credentials: Credential[];
  /** The same for the autoscaler's provider. */
  autoscalerCredentials?: Credential[];
  /** Those that it no longer uses, and that only their owners can delete. */
  leftCredentials?: Credential[];
}

/** Keys the hashes of secrets that others can read. It is the same in every record and backup of a cluster. */
export function hashKeyOf({ hashKey, keys }: Pick<ClusterRecord, "hashKey" | "keys">): Secret {
  return hashKey ?? keys.tokenSeed;
}
