import { DavitError } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { linkTo } from "../cluster/connection.ts";
import { type Target, withContext } from "../cluster/context.ts";
import type { Options } from "../cluster/options.ts";
import { type BackupResult, takeBackup } from "./execute/snapshot.ts";
import { openWithKeys } from "./observe/inspect.ts";
import { observe } from "./observe/observe.ts";
import { ask, unreachable } from "./observe/situation.ts";

/** Backs up etcd with the cluster's keys and file. `identity` opens it when the file names no recipient. */
export function backup(target: Target, options: Options = {}): Promise<BackupResult & { identity: Secret }> {
  return withContext(target, options, async (context) => {
    const { cache, lens, where } = await openWithKeys(context);
    const { record } = where;
    const link = await linkTo(context, where);
    const observation = await ask(link, true, () => observe(cache, lens, link));
    if (typeof observation === "string" || !link)
      throw new DavitError([unreachable({ record, silence: String(observation) })]);
    const result = await takeBackup(context, { record, observation, source: context.source ?? where.source }, link);
    return { ...result, identity: record.keys.backupIdentity };
  });
}
