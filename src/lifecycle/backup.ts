import { DavitError } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { bytesOf, type Chunks } from "../base/stream.ts";
import { unreachable } from "../cluster/api-state.ts";
import { type Target, withContext } from "../cluster/context.ts";
import { identifyWithKeys, observeApplied } from "../cluster/existing.ts";
import type { Options } from "../cluster/options.ts";
import { readChunks } from "../store/streams.ts";
import { type BackupResult, takeBackup } from "../tasks/backup.ts";

export interface BackupOptions extends Options {
  /** False leaves `data` out of the result, so that the backup is never held in memory. */
  data?: boolean;
  /** Is given the stored backup, a chunk at a time. */
  copyTo?(chunks: Chunks): Promise<void>;
}

/** `identity` opens the backup. */
type Taken = BackupResult & { identity: Secret };

/** Backs up etcd with the cluster's keys and file. */
export function backup(target: Target, options: BackupOptions & { data: false }): Promise<Taken>;
export function backup(target: Target, options?: BackupOptions): Promise<Taken & { data: Uint8Array }>;
export function backup(target: Target, options: BackupOptions = {}): Promise<Taken & { data?: Uint8Array }> {
  return withContext(target, options, async (context) => {
    const observed = await observeApplied(context, await identifyWithKeys(context), "patiently");
    const { api, record } = observed;
    if (api.state !== "up")
      throw new DavitError([unreachable(context.name, "reason" in api ? api.reason : "it has no machine")]);
    const result = await takeBackup(
      context,
      { ...observed, source: context.source ?? observed.source },
      api.connection,
    );
    const stored = (): Chunks => readChunks(context.store, record.id, result.entry);
    await options.copyTo?.(stored());
    const data = options.data === false ? {} : { data: await bytesOf(stored()) };
    return { ...result, ...data, identity: record.keys.backupIdentity };
  });
}
