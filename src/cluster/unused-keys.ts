import { DavitError } from "../base/problems.ts";
import { survey } from "../engine/diff.ts";
import { KINDS } from "../resources/kinds.ts";
import { findRecords, removeRecord } from "../store/records.ts";
import type { Context } from "./context.ts";
import { cacheOf } from "./identity.ts";

/**
 * A run writes its keys before it claims the name, so each that dies in between leaves a record. Removes those of
 * this name and project, other than `id`, that the cloud holds nothing of. It is only tidying, and fails no run.
 */
export async function removeUnusedKeys(context: Context, id: string | undefined): Promise<void> {
  const { os, store, name } = context;
  try {
    for (const { id: other, pinned } of await findRecords(store, name)) {
      if (other === id || pinned.projectID !== os.project.id || pinned.region !== os.region) continue;
      const found = await survey(cacheOf(context, other, []), KINDS);
      if (!found.some(({ kind }) => kind.delete)) await removeRecord(store, other);
    }
  } catch (thrown) {
    if (!(thrown instanceof DavitError)) throw thrown;
  }
}
