import { failure } from "../base/problems.ts";
import { type ChunkSource, chunksOf } from "../base/stream.ts";
import { didYouMean } from "../base/suggest.ts";
import { type Context, type Target, withContext } from "../cluster/context.ts";
import { explainNotFound, fingerprint, type Identity, identify, lastSource } from "../cluster/identity.ts";
import type { RepairOptions } from "../cluster/options.ts";
import type { Outcome } from "../cluster/results.ts";
import { proposer } from "../runner/propose.ts";
import { Runner } from "../runner/run.ts";
import type { ClusterSource } from "../spec/source.ts";
import { minorOf } from "../spec/units.ts";
import { listBackups } from "../store/backup.ts";
import { type Backup, openBackup } from "../store/backup-format.ts";
import type { ClusterRecord } from "../store/record.ts";
import { writeRecord } from "../store/records.ts";
import { readChunks } from "../store/streams.ts";
import { updateAnchor } from "../tasks/anchor.ts";
import { convergeCloud } from "../tasks/cloud.ts";
import { bootFromSnapshot, restoreIntents } from "../tasks/restore.ts";
import { applying, replacing } from "./commands.ts";

export interface RestoreOptions extends RepairOptions {
  /** A backup, a function that streams one from its start, or its name in the store. Default: the store's newest. */
  from?: Uint8Array | ChunkSource | string;
  /** age private keys to open it with, besides the one in the store. */
  identities?: readonly string[];
  /** Only put the backup's keys back in a store that has lost them, and leave the cluster as it is. */
  keysOnly?: boolean;
}

/** Rebuilds the control plane from a backup, at the same endpoint. The workers carry on. */
export function restore(target: Target, options: RestoreOptions = {}): Promise<Outcome> {
  return withContext(target, options, async (context) => {
    const identity = await identify(context);
    const backup = await findBackup(context, identity, options);
    if (!identity.anchor) throw await explainNotFound(context);
    if (backup.record.id !== identity.anchor.id || fingerprint(backup.record) !== identity.anchor.ca) {
      throw failure(
        "backup-mismatch",
        `The backup is of the cluster ${backup.record.name} (${backup.record.id}), not of this one (${identity.anchor.id}).`,
        {
          hint: "A backup can only go back to the cluster that it was taken from.",
        },
      );
    }
    const record = identity.record ?? backup.record;
    const source = sourceFor(context, record, backup);
    if (options.keysOnly) return restoreKeys(context, source, { ...identity, record });

    const runner = new Runner(context, { ...identity, record });
    const first = await runner.run(
      proposer(context, source, {
        planners: [updateAnchor, convergeCloud, bootFromSnapshot(backup)],
        decide: (observed, targets) => ({ intents: restoreIntents(observed, targets, backup), problems: [] }),
        askKubernetes: false,
      }),
    );
    const rejoin = replacing(() => ({ toReplace: new Map(), problems: [] }));
    return first.applied ? runner.run(proposer(context, source, rejoin), { approved: true }) : first;
  });
}

async function restoreKeys(
  context: Context,
  source: ClusterSource,
  identity: Identity & { record: ClusterRecord },
): Promise<Outcome> {
  const { plan } = await proposer(context, source, applying("prerequisites"))(identity);
  await writeRecord(context.store, identity.record);
  return { ...plan, changes: [], problems: [], applied: true, timeline: [] };
}

async function findBackup(
  { store, name }: Context,
  { anchor, record }: Identity,
  { from, identities = [] }: RestoreOptions,
): Promise<Backup> {
  const keys = [...identities, ...(record ? [record.keys.backupIdentity] : [])];
  if (typeof from === "object") return openBackup(() => chunksOf(from), keys);
  if (typeof from === "function") return openBackup(from, keys);
  const id = anchor?.id ?? record?.id;
  const entries = id ? (await listBackups(store, id)).map(({ entry }) => entry) : [];
  const entry = from === undefined ? entries.at(-1) : entries.find((each) => each === from);
  if (id && entry) return openBackup(() => readChunks(store, id, entry), keys);
  throw failure("backup-not-found", `${store.location} holds no backup ${from ?? `of ${name}`}.`, {
    hint: entries.length > 0 ? didYouMean(from ?? "", entries) : "Name a backup file with --from.",
  });
}

/** A file may change the machines, but etcd's data only suits the minor version that wrote it. */
function sourceFor({ source }: Context, record: ClusterRecord, backup: Backup): ClusterSource {
  const version = backup.kubernetesVersion;
  if (!source) {
    // The control plane's settings go back with its data. The rest, such as who may reach it, stays as it is today.
    const { kubernetes, machineDefaults, controlPlane } = backup.record.cluster.spec;
    const spec = { ...record.cluster.spec, machineDefaults, controlPlane, kubernetes: { ...kubernetes, version } };
    return lastSource({ ...record, cluster: { ...record.cluster, spec } });
  }
  const wanted = source.cluster.spec.kubernetes.version;
  if (minorOf(wanted) === minorOf(version)) return source;
  throw failure("version-skew", `The backup is of Kubernetes ${version}, and the file asks for ${wanted}.`, {
    hint: "Restore by the cluster's name, which takes the version from the backup, and upgrade afterwards.",
    path: ["spec", "kubernetes", "version"],
  });
}
