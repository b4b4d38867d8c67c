import { DavitError } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { unreachable } from "../cluster/api-state.ts";
import { type Target, withContext } from "../cluster/context.ts";
import { identifyWithKeys, observeApplied } from "../cluster/existing.ts";
import type { Options } from "../cluster/options.ts";
import { type BackupResult, takeBackup } from "../tasks/backup.ts";

/** Backs up etcd with the cluster's keys and file. `identity` opens it when the file names no recipient. */
export function backup(target: Target, options: Options = {}): Promise<BackupResult & { identity: Secret }> {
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
    return { ...result, identity: record.keys.backupIdentity };
  });
}
