// How a cluster's keys go from one stage of a rotation to the next. At each, a machine that is a stage behind still works.
import { randomBytes } from "node:crypto";
import type { Clock } from "../base/clock.ts";
import type { KeyName } from "../spec/key-names.ts";
import { withEarlier } from "../store/age.ts";
import { type ClusterKeys, foundingCAOf, type MachineKeys, type Rotation } from "../store/record.ts";
import { createKeys } from "./keys.ts";
import { encryptionKeysOf } from "./trust.ts";

export type RotationStage = Rotation["stage"];
export type RotatingKeys = ClusterKeys & { rotation: Rotation };

const FIELDS: Partial<Record<KeyName, (keyof MachineKeys)[]>> = {
  authorities: ["ca", "etcdCA", "frontProxyCA"],
  "service-account": ["serviceAccount"],
  encryption: ["encryptionKey", "encryptionKeyName"],
  ssh: ["ssh"],
};

/** Those that are left, from `stage` on. */
export function stagesOf(names: readonly KeyName[], stage: RotationStage = "trust"): RotationStage[] {
  const all: RotationStage[] = ["trust", "sign", ...(names.includes("authorities") ? ["serve" as const] : []), "drop"];
  return all.slice(all.indexOf(stage));
}

/**
 * No machine holds the seed or the backup key, so they change at once. The backup key must: from now on a backup holds
 * the new keys.
 */
export async function beginRotation(
  keys: ClusterKeys,
  { names, credentials, generation, epoch }: Pick<Rotation, "names" | "credentials" | "generation"> & { epoch: number },
  clock: Clock,
): Promise<RotatingKeys> {
  const suffix = `-${randomBytes(4).toString("hex")}`;
  const fresh = { ...(await createKeys(clock, suffix)), encryptionKeyName: `davit${suffix}` };
  const startedAt = new Date(clock.now()).toISOString();
  return {
    ...keys,
    ...(names.includes("token-seed") && { tokenSeed: fresh.tokenSeed }),
    ...(names.includes("backup") && { backupIdentity: withEarlier(fresh.backupIdentity, keys.backupIdentity) }),
    epoch,
    rotation: { names, stage: "trust", startedAt, other: chosen(fresh, names), credentials, generation },
  };
}

export function enterStage(keys: RotatingKeys, stage: RotationStage): RotatingKeys {
  const { rotation, epoch = 0 } = keys;
  const next = { ...keys, epoch: epoch + 1, rotation: { ...rotation, stage } };
  if (stage === "sign") {
    const founding = rotation.other.ca && { foundingCA: foundingCAOf(keys) };
    const other = chosen(keys, rotation.names);
    return { ...next, ...rotation.other, ...founding, rotation: { ...next.rotation, other } };
  }
  if (stage !== "drop") return next;
  const rewritten = rotation.names.includes("encryption") && { restoredEncryptionKeys: undefined };
  return { ...next, ...rewritten, rotation: { ...next.rotation, other: {} } };
}

export function endRotation({ rotation, ...keys }: RotatingKeys): ClusterKeys {
  const times = Object.fromEntries(rotation.names.map((name) => [name, rotation.startedAt]));
  return { ...keys, rotatedAt: { ...keys.rotatedAt, ...times } };
}

/** A restored control plane has today's keys, since the workers trust no others, and can also read the backup's data. */
export function readingBackup(keys: ClusterKeys, backedUp: ClusterKeys): ClusterKeys {
  const known = encryptionKeysOf(keys).map(({ name }) => name);
  const lacking = encryptionKeysOf(backedUp).filter(({ name }) => !known.includes(name));
  if (lacking.length === 0) return keys;
  return { ...keys, restoredEncryptionKeys: [...(keys.restoredEncryptionKeys ?? []), ...lacking] };
}

function chosen(keys: MachineKeys, names: readonly KeyName[]): Partial<MachineKeys> {
  return Object.fromEntries(names.flatMap((name) => FIELDS[name] ?? []).map((field) => [field, keys[field]]));
}
