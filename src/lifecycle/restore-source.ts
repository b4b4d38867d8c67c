// What a restore starts from: the backup, and the file that goes with it.

import { DavitError, failure } from "../base/problems.ts";
import { type ChunkSource, chunksOf } from "../base/stream.ts";
import { didYouMean } from "../base/suggest.ts";
import { type Context, type Target, withStore } from "../cluster/context.ts";
import { lastSource } from "../cluster/identity.ts";
import type { Options } from "../cluster/options.ts";
import { contentKey } from "../cluster/pools.ts";
import { loadCloudConfig } from "../openstack/config.ts";
import { checkImmutable } from "../preflight/immutable.ts";
import type { Spec } from "../spec/cluster.ts";
import type { MachineSettings } from "../spec/machine.ts";
import { poolsOf } from "../spec/pools.ts";
import type { ClusterSource } from "../spec/source.ts";
import { compareVersions, minorOf } from "../spec/units.ts";
import { listStoredBackups } from "../store/backup.ts";
import { type Backup, openBackup } from "../store/backup-format.ts";
import { findClusters, isIn, type KnownCluster } from "../store/lineage.ts";
import type { ClusterRecord } from "../store/record.ts";
import { readChunks } from "../store/streams.ts";

export interface BackupChoice {
  /**
   * A backup, a function that streams one from its start, or its name in the store. Default: the store's newest, apart
   * from those that were taken before a restore.
   */
  from?: Uint8Array | ChunkSource | string;
  /** age private keys to open it with, besides those in the store. */
  identities?: readonly string[];
}

/** A destroyed cluster that is given by name comes back on the cloud that its last file named, not the environment's. */
export async function chooseCloud(target: Target, options: Options): Promise<Options["cloud"]> {
  const { cloud, connection, env = process.env } = options;
  if (cloud || connection || typeof target !== "string") return cloud;
  const known = await withStore(options, (store) => findClusters(store, target));
  const { login } = known[0] ?? {};
  const isClear = known.every(
    (each) => !each.record && each.login?.cloud === login?.cloud && each.login?.region === login?.region,
  );
  return isClear && (login?.cloud || login?.region) ? loadCloudConfig({ ...login, env }) : undefined;
}

/** `owners` are the clusters whose backups may be meant. */
export async function findBackup(
  { os, store, name }: Context,
  owners: KnownCluster[],
  { from, identities = [] }: BackupChoice,
): Promise<Backup & { entry?: string }> {
  const keys = [...identities, ...owners.flatMap(({ backupIdentity }) => backupIdentity ?? [])];
  if (typeof from === "object") return openBackup(() => chunksOf(from), keys);
  if (typeof from === "function") return openBackup(from, keys);

  const lists = owners.map(async (owner) =>
    (await listStoredBackups(store, owner.id)).map((each) => ({ ...each, owner })),
  );
  const all = (await Promise.all(lists)).flat().sort((a, b) => a.takenAt - b.takenAt);
  // What was saved before a restore is the state that someone wanted to be rid of.
  const wanted = all.filter(({ entry, before }) => (from === undefined ? before !== "restore" : entry === from));
  // A namesake in another project is another cluster.
  const local = wanted.findLast(({ owner }) => isIn(os, owner))?.owner;
  const { owner, entry } = wanted.findLast((each) => !local || each.owner.lineage === local.lineage) ?? {};
  if (owner && entry) return { ...(await openBackup(() => readChunks(store, owner.id, entry), keys)), entry };
  const earlier = (await findClusters(store, name)).filter(
    ({ id, record }) => !record && !owners.some((each) => each.id === id),
  );
  const theirs = (await Promise.all(earlier.map(({ id }) => listStoredBackups(store, id)))).flat();
  if (theirs.some((each) => each.entry === (from ?? each.entry))) {
    const what = from ? `${from} is` : `The backups in ${store.location} are`;
    throw failure("backup-mismatch", `${what} of an earlier cluster named ${name}, not of the one that exists now.`, {
      hint: "To restore the earlier cluster, destroy the current one with --no-backup, and restore again.",
    });
  }
  const entries = all.map((each) => each.entry);
  throw failure("backup-not-found", `${store.location} holds no backup ${from ?? `of ${name}`}.`, {
    hint:
      from && all.length > 0
        ? didYouMean(from, entries)
        : "Name a file, or an entry of `davit backups list`, with --from.",
  });
}

/** A file may change the machines, but etcd's data only suits the minor version and the ranges that it was written with. */
export function sourceFor({ source }: Context, record: ClusterRecord, backup: Backup, protect: boolean): ClusterSource {
  const chosen = source ?? sourceByName(record, backup);
  const { spec } = chosen.cluster;
  const [version, wanted] = [backup.kubernetesVersion, spec.kubernetes.version];
  if (minorOf(wanted) !== minorOf(version)) {
    throw failure("version-skew", `The backup is of Kubernetes ${version}, and the file asks for ${wanted}.`, {
      hint: "Restore by the cluster's name, which takes the version from the backup, and upgrade afterwards.",
      path: ["spec", "kubernetes", "version"],
    });
  }
  const changed = checkImmutable(spec, backup.record, { hasMachines: true, hasNetwork: true }).filter(
    ({ path }) => path?.[1] === "kubernetes" || path?.[1] === "addons",
  );
  if (changed.length > 0) throw new DavitError(changed);
  // Lifting it is an apply of its own.
  return { ...chosen, cluster: { ...chosen.cluster, spec: { ...spec, protect: protect || spec.protect } } };
}

/** The control plane's settings go back with its data. The rest, such as who may reach it, stays as it is today. */
function sourceByName(record: ClusterRecord, { record: old, kubernetesVersion: version }: Backup): ClusterSource {
  const { kubernetes, machineDefaults, controlPlane } = old.cluster.spec;
  const today = record.cluster.spec;
  const isNewer = (other: string): boolean => compareVersions(other, version) > 0;
  // A pool that has been upgraded since goes back too, with the image that suited it.
  const workers = today.workers.map((pool): Spec["workers"][number] => {
    if (!isNewer(pool.version ?? today.kubernetes.version)) return pool;
    const { image, version: _, ...rest } = pool;
    const former = old.cluster.spec.workers.find(({ name }) => name === pool.name);
    const pinned = former?.version && !isNewer(former.version) && { version: former.version };
    return { ...rest, ...(former?.image && { image: former.image }), ...pinned };
  });
  const spec = {
    ...today,
    machineDefaults: withAccessOf(today.machineDefaults, machineDefaults),
    controlPlane: withAccessOf(today.controlPlane, controlPlane),
    workers,
    kubernetes: { ...kubernetes, version },
  };
  return lastSource({
    ...record,
    cluster: { ...record.cluster, spec },
    contents: { ...old.contents, ...record.contents, ...controlPlaneContents(old) },
  });
}

/** A key or a security group that has been taken off the machines must not come back with a backup. */
function withAccessOf<Settings extends MachineSettings>(today: MachineSettings, old: Settings): Settings {
  const access = ["sshAuthorizedKeys", "securityGroups", "allowedAddressPairs", "metadata", "update"];
  const entries = (settings: object, among: boolean): [string, unknown][] =>
    Object.entries(settings).filter(([key]) => access.includes(key) === among);
  return Object.fromEntries([...entries(old, false), ...entries(today, true)]) as Settings;
}

/** Those that only workers read stay as they are today. */
function controlPlaneContents({ cluster, contents = {} }: ClusterRecord): ClusterRecord["contents"] {
  const [controlPlane] = poolsOf(cluster.spec);
  const keys = (controlPlane?.files ?? []).flatMap(({ contentFrom }) => (contentFrom ? [contentKey(contentFrom)] : []));
  return Object.fromEntries(Object.entries(contents).filter(([key]) => keys.includes(key)));
}
