import { DavitError, note, type Problem } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { type Chunks, readAll } from "../base/stream.ts";
import { unreachable } from "../cluster/api-state.ts";
import { type Target, withContext } from "../cluster/context.ts";
import { identifyWithKeys, observeApplied } from "../cluster/existing.ts";
import { isStale, staleStore } from "../cluster/generation.ts";
import type { Options } from "../cluster/options.ts";
import { createIdentity, recipientOf } from "../store/age.ts";
import { readChunks } from "../store/streams.ts";
import { takeBackup } from "../tasks/backup.ts";

export interface BackupOptions extends Options {
  /** False leaves `data` out of the result, so that the backup is never held in memory. */
  data?: boolean;
  /** Is given the stored backup, a chunk at a time. */
  copyTo?(chunks: Chunks): Promise<void>;
}

interface Taken {
  /** Its name in the store. */
  entry: string;
  bytes: number;
  /** Opens it. Where the file names recipients, this key opens no other backup and is kept nowhere. */
  identity: Secret;
  problems: Problem[];
}

/** Backs up etcd with the cluster's keys and file. */
export function backup(target: Target, options: BackupOptions & { data: false }): Promise<Taken>;
export function backup(target: Target, options?: BackupOptions): Promise<Taken & { data: Uint8Array }>;
export function backup(target: Target, options: BackupOptions = {}): Promise<Taken & { data?: Uint8Array }> {
  return withContext(target, options, async (context) => {
    const { name, store } = context;
    const identity = await identifyWithKeys(context);
    // An older record would come back with a restore, and may name former recipients.
    if (isStale(identity.record, identity.anchor)) throw new DavitError([staleStore(context)]);
    const observed = await observeApplied(context, identity, "patiently");
    const { api, record } = observed;
    if (api.state !== "up")
      throw new DavitError([unreachable(name, "reason" in api ? api.reason : "it has no machine")]);
    const source = context.source ?? observed.source;
    const own = source.cluster.spec.backup.recipients.length > 0 ? await createIdentity() : undefined;
    const recipient = own && (await recipientOf(own));
    const { entry, bytes } = await takeBackup(context, { ...observed, source }, api.connection, { recipient });

    const stored = (): Chunks => readChunks(store, record.id, entry);
    await options.copyTo?.(stored());
    const data = options.data === false ? {} : { data: await readAll(stored()) };
    const problems = own ? [] : [keyInStore(entry, store.location)];
    return { entry, bytes, ...data, identity: own ?? record.keys.backupIdentity, problems };
  });
}

function keyInStore(entry: string, location: string): Problem {
  return note("backup-key-in-store", `The backup ${entry} is encrypted to a key that is kept only in ${location}.`, {
    hint: "Copy the key elsewhere (`davit backup --identity-out FILE`), or set spec.backup.recipients.",
  });
}
