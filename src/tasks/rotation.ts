// Gives a running cluster new keys. Each stage is in the record before it starts, and all of it may be done twice.

import { listed } from "../base/listed.ts";
import { DavitError, error, note, type Problem, warning } from "../base/problems.ts";
import { beginRotation, endRotation, enterStage, type RotatingKeys, stagesOf } from "../bootstrap/rotation.ts";
import { bundleOf } from "../bootstrap/trust.ts";
import { unreachable } from "../cluster/api-state.ts";
import { plainChange } from "../cluster/changes.ts";
import { epochOf } from "../cluster/key-status.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Change } from "../cluster/results.ts";
import type { Check, Planner } from "../cluster/task.ts";
import { limitClientAuthorities, publishAuthorities, renewTokenSecrets, rewriteSecrets } from "../kubernetes/keys.ts";
import { KEY_NAMES, type KeyName } from "../spec/key-names.ts";
import { type ClusterKeys, type ClusterRecord, hashKeyOf, type Rotation } from "../store/record.ts";
import { backupTasks, takeBackup } from "./backup.ts";
import { checkMachines, markControlPlane, rekeyChanges, rekeyMachines } from "./rekey-machines.ts";
import { checkLeft, findClients, restartChanges, restartClients } from "./restart-clients.ts";
import { ownCredentials, planKeyAddons } from "./rotation-addons.ts";
import { checkReach } from "./rotation-reach.ts";

export interface RotationWish {
  /** Not set: all that the cluster has, or those of the rotation that is under way. */
  names?: KeyName[];
  until?: "trust";
  restartPods: boolean;
  /** The operator's request that a new rotation answers. */
  generation?: number;
}

const ENDS: Record<KeyName, string> = {
  authorities: "the CAs of Kubernetes, etcd and the front proxy; older kubeconfigs stop working",
  "service-account": "older tokens stop working",
  encryption: "every Secret is re-encrypted",
  ssh: "Davit's SSH key, on every machine",
  "token-seed": "the source of join tokens",
  backup: "for future backups",
  "cloud-credential": "the cluster's application credential",
};

export function checkRotation({ names, until }: RotationWish): Check {
  return (observed) => {
    const { name, keys } = observed.record;
    const rotation = underWay(keys, names);
    const refuse = (message: string): Problem[] => [
      error("rotation-unfinished", message, { hint: `Finish it with \`davit rotate ${name}\`, without other flags.` }),
    ];
    if (rotation && names && namesOf(observed.record, names).join() !== rotation.names.join())
      return refuse(`A rotation of other keys is under way in ${name}: ${listed(rotation.names)}.`);
    if (rotation && until && rotation.stage !== "trust")
      return refuse(`The rotation of ${name} is past its first stage, and cannot stop there.`);
    const chosen = rotation?.names ?? namesOf(observed.record, names);
    if (chosen.length === 0) {
      const hint = "Change the credential at its source, and run `davit apply`.";
      return [
        error("cluster-credential-not-rotatable", `${name} has no cloud credential that Davit created.`, { hint }),
      ];
    }
    const { api } = observed;
    // The plan may have other rows, and a run of those alone must not pass for a rotation.
    if (api.state !== "up") return [unreachable(name, "reason" in api ? api.reason : "it has no machine")];
    const needsMachines = chosen.some((each) => each !== "backup" && each !== "cloud-credential");
    return needsMachines ? checkMachines(observed) : [];
  };
}

/** It comes before the record has the new keys, since the old backup key opens it. */
export const backupBeforeRotation: Planner = (_, observed, { context }) => {
  const { rotation, epoch = 0 } = observed.record.keys;
  const occasion = { before: "change" as const, subject: `rotation ${epoch}` };
  return rotation ? [] : backupTasks(context, observed, { occasion }, { summary: "with the old keys", required: true });
};

export function rotateKeys(wish: RotationWish): Planner {
  return async (desired, observed, { context }) => {
    const { api, record } = observed;
    if (api.state !== "up") return [];
    const { kubernetes } = api.connection;
    const rotation = underWay(record.keys, wish.names);
    const first = rotation ? (record.keys.epoch ?? 0) : nextEpoch(observed);
    const known = rotation ?? { names: namesOf(record, wish.names) };
    const { names } = known;
    const stages = wish.until ? ["trust" as const] : stagesOf(names, rotation?.stage);
    const passes = stages.map((stage, index) => ({ stage, epoch: first + index }));
    const credentials = rotation ? rotation.credentials : credentialsIn(record, names);
    const [addons, clients, reach] = await Promise.all([
      planKeyAddons(context, desired, observed, wish.until ? [] : credentials),
      findClients(
        kubernetes,
        stagesOf(names, rotation?.stage).includes("sign") ? known : { names: [] },
        wish.restartPods,
      ),
      checkReach(kubernetes, record, names, wish.names ?? KEY_NAMES),
    ]);
    const machines = rekeyChanges(observed, passes, names);
    const isPaused = wish.until && rotation?.trustedAt && machines.length === 0;
    const backsUp = !wish.until && context.options.backup !== false;
    const changes = [
      ...(isPaused ? [] : names.flatMap((name) => keyChange(name, wish) ?? [])),
      ...(backsUp ? [plainChange("create", "backup", record.name, "cluster", { summary: "with the new keys" })] : []),
      ...machines,
      ...(wish.until ? [] : restartChanges(clients)),
      ...addons.changes,
    ];
    const problems = [...addons.problems, ...checkLeft(clients, known), ...reach, ...resumed(record)];
    return [{ changes, problems, run: (cluster) => run(cluster, { ...wish, names }, addons.update) }];
  };
}

/** Under the operator, a rotation that is asked for meanwhile follows by itself. */
function resumed({ keys: { rotation } }: ClusterRecord): Problem[] {
  if (!rotation || rotation.generation !== undefined) return [];
  const message = `This resumes the rotation that began at ${rotation.startedAt}. Its new keys have been in the store since then.`;
  const hint = "If someone has left or the store has leaked since then, rotate again afterwards.";
  return [note("rotation-resumed", message, { hint })];
}

/** Someone who may make no credential can still finish the rest. */
function underWay({ rotation }: ClusterKeys, wished: readonly KeyName[] = KEY_NAMES): Rotation | undefined {
  if (!rotation || wished.includes("cloud-credential")) return rotation;
  return { ...rotation, names: rotation.names.filter((name) => name !== "cloud-credential"), credentials: [] };
}

function namesOf(record: ClusterRecord, wished: readonly KeyName[] = KEY_NAMES): KeyName[] {
  const has = (name: KeyName): boolean => name !== "cloud-credential" || ownCredentials(record).length > 0;
  return KEY_NAMES.filter((name) => wished.includes(name) && has(name));
}

/** Past the machines' too: the store may be from before a rotation that was given up in its first stage. */
function nextEpoch({ record, machines }: Observed): number {
  return Math.max(record.keys.epoch ?? 0, ...machines.map(epochOf)) + 1;
}

function credentialsIn(record: ClusterRecord, names: readonly KeyName[]): string[] {
  return names.includes("cloud-credential") ? ownCredentials(record) : [];
}

function keyChange(name: KeyName, { until }: RotationWish): Change | undefined {
  if (!until) return plainChange("replace", "key", name, "cluster", { summary: ENDS[name], destructive: true });
  // That is made only at the end.
  if (name === "cloud-credential") return undefined;
  const summary = name === "backup" || name === "token-seed" ? "is used at once" : "the old one keeps working";
  return plainChange("create", "key", name, "cluster", { summary });
}

type UpdateAddons = (cluster: LockedCluster, credentials?: string[]) => Promise<Problem[]>;

async function run(
  cluster: LockedCluster,
  wish: RotationWish & { names: KeyName[] },
  updateAddons: UpdateAddons,
): Promise<Problem[]> {
  const { names, until, restartPods } = wish;
  const problems: Problem[] = [];
  const { keys: found } = cluster.desired.record;
  const rotation = underWay(found, names);
  let keys = rotation ? { ...found, rotation } : await begin(cluster, wish);
  const stages = until ? ["trust" as const] : stagesOf(names, keys.rotation.stage);
  for (const stage of stages) {
    if (stage !== keys.rotation.stage) keys = await adopt(cluster, enterStage(keys, stage));
    if (names.includes("authorities")) await publishAuthorities(cluster.kubernetes, bundleOf(keys));
    await rekeyMachines(cluster, keys);
    if (stage === "trust") keys = await noteTrusted(cluster, keys);
    // In `drop` they wait until whoever has the old keys can no longer read the new credential.
    if (stage === "trust" || stage === "sign") problems.push(...(await updateAddons(cluster)));
    if (stage === "sign") await restartClients(cluster, keys.rotation, restartPods);
    // Last of all, and again in each run, since a restore may have brought back older data.
    if (stage === stages.at(-2) && names.includes("encryption"))
      await cluster.context.timeline.span({ title: "re-encrypt every Secret" }, () =>
        rewriteSecrets(cluster.kubernetes),
      );
  }
  if (until) return problems;
  await forgetOldKeys(cluster, keys);
  if (names.some((name) => name !== "cloud-credential")) await markControlPlane(cluster, keys.epoch);
  problems.push(...(await updateAddons(cluster, keys.rotation.credentials)));
  return [...problems, ...(await finish(cluster, endRotation(keys)))];
}

async function begin(
  cluster: LockedCluster,
  { names, generation }: RotationWish & { names: KeyName[] },
): Promise<RotatingKeys> {
  const { record } = cluster.desired;
  const credentials = credentialsIn(record, names);
  const keys = await beginRotation(
    record.keys,
    { names, credentials, generation, epoch: nextEpoch(cluster.observed) },
    cluster.context.clock,
  );
  if (names.includes("token-seed")) record.hashKey = hashKeyOf(record);
  record.rotationGeneration = generation ?? record.rotationGeneration;
  return adopt(cluster, keys);
}

/** Writes them, and from then on Davit itself uses them. */
async function adopt<Keys extends ClusterKeys>(cluster: LockedCluster, keys: Keys): Promise<Keys> {
  const { record, resolved } = cluster.desired;
  record.keys = keys;
  resolved.keys = keys;
  await cluster.saveRecord();
  cluster.connection = await cluster.connect();
  return keys;
}

async function noteTrusted(cluster: LockedCluster, keys: RotatingKeys): Promise<RotatingKeys> {
  if (keys.rotation.trustedAt) return keys;
  const trustedAt = new Date(cluster.context.clock.now()).toISOString();
  return adopt(cluster, { ...keys, rotation: { ...keys.rotation, trustedAt } });
}

async function forgetOldKeys({ kubernetes }: LockedCluster, keys: RotatingKeys): Promise<void> {
  const { names } = keys.rotation;
  if (names.includes("authorities")) await limitClientAuthorities(kubernetes, keys.ca.public, keys.frontProxyCA.public);
  if (names.includes("service-account")) await renewTokenSecrets(kubernetes);
}

/** The backup comes first, so that no run ends without one that holds the new keys. */
async function finish(cluster: LockedCluster, keys: ClusterKeys): Promise<Problem[]> {
  const { context, observed, desired, connection } = cluster;
  const problems: Problem[] = [];
  if (connection && context.options.backup !== false) {
    const now: Observed = { ...observed, ...(await cluster.refreshPatiently()), record: { ...desired.record, keys } };
    await takeBackup(context, now, connection, {}).catch((cause) => {
      if (!(cause instanceof DavitError)) throw cause;
      const message = `No backup holds the new keys. ${cause.message}`;
      problems.push(warning("backup-not-taken", message, { hint: "Fix that, and run `davit backup`." }));
    });
  }
  await adopt(cluster, keys);
  return problems;
}
