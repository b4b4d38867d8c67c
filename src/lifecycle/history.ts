import { type Target, withContext } from "../cluster/context.ts";
import { identifyWithKeys } from "../cluster/existing.ts";
import { editsAt, fileAt, topmost } from "../cluster/history.ts";
import type { Options } from "../cluster/options.ts";
import type { Cluster } from "../spec/cluster.ts";
import type { HistoryEntry } from "../store/record.ts";

export interface HistoryItem extends Omit<HistoryEntry, "cluster"> {
  /** The fields of the file that it changed. */
  changed: string[];
  /** The file as it was applied, with a variable in the place of each secret. */
  cluster: Cluster;
}

/** The last runs that changed a cluster, oldest first. */
export function history(target: Target, options: Options = {}): Promise<{ history: HistoryItem[] }> {
  return withContext(target, options, async (context) => {
    const { history: entries = [] } = (await identifyWithKeys(context)).record;
    return {
      history: entries.map((entry, index) => ({
        ...entry,
        changed: topmost([...editsAt(entries, index).keys()]),
        cluster: JSON.parse(fileAt(entries, index) ?? "null"),
      })),
    };
  });
}
