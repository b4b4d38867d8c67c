// What a cluster trusts. Outside a rotation that is the keys in use, and during one their other halves too.
import type { ClusterKeys, EncryptionKey, KeyPair, MachineKeys } from "../store/record.ts";

type PairName = "ca" | "etcdCA" | "frontProxyCA" | "serviceAccount" | "ssh";

/** The public halves, of which the first is that of the key in use. kubeadm and openssl sign with a bundle's first. */
export function trusted(keys: ClusterKeys, name: PairName): string[] {
  return [keys[name], keys.rotation?.other[name]].flatMap((pair) => pair?.public ?? []);
}

/** As one PEM text. */
export function bundleOf(keys: ClusterKeys, name: Exclude<PairName, "ssh"> = "ca"): string {
  return trusted(keys, name).join("");
}

/** Signs for clients outside the machines: the new authority once all machines trust it, so that they outlast the old. */
export function clientAuthority({ ca, rotation }: ClusterKeys): KeyPair {
  return (rotation?.stage === "trust" && rotation.trustedAt && rotation.other.ca) || ca;
}

/**
 * The name of the encryption key of a cluster that came from Cluster API, whose own API servers could read no
 * encrypted Secret. It stands for none, and a rotation leads from it to a real key as from any other.
 */
export const UNENCRYPTED = "none";

/** Those that etcd's data may be encrypted with. The first is the one that writes. */
export function encryptionKeysOf(keys: ClusterKeys): EncryptionKey[] {
  const named = ({ encryptionKey, encryptionKeyName = "davit-1" }: Partial<MachineKeys> = {}): EncryptionKey[] =>
    encryptionKey ? [{ name: encryptionKeyName, secret: encryptionKey }] : [];
  const all = [...named(keys), ...named(keys.rotation?.other), ...(keys.restoredEncryptionKeys ?? [])];
  return all.filter(({ name }, index) => all.findIndex((each) => each.name === name) === index);
}

/** For a new server. kubeadm leaves one with only a part of a stage's files, so a rotation goes over it again. */
export function epochAtBirth({ epoch = 0, rotation }: ClusterKeys): number {
  return rotation ? epoch - 1 : epoch;
}
