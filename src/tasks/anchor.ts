// The cluster's own bookkeeping: its record in the store, and its anchor in the cloud.

import { plainChange } from "../cluster/changes.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Change } from "../cluster/results.ts";
import type { Planner } from "../cluster/task.ts";
import { compare } from "../engine/kind.ts";
import type { Anchor } from "../resources/anchor.ts";

/** The runner has made a missing anchor by the time that this runs, since the lease lives on it. */
export const updateAnchor: Planner = ({ record }, { anchor }) => {
  const { protect } = record.cluster.spec;
  const fields = anchor ? compare("protect", anchor.protect, protect) : [];
  const changes = anchor
    ? fields.map((field) => plainChange("update", "anchor", record.name, "cluster", { fields: [field] }))
    : [plainChange("create", "anchor", record.name, "cluster", { summary: "marks the name as taken" })];
  async function run(cluster: LockedCluster): Promise<void> {
    await cluster.saveRecord();
    if (fields.length > 0) await cluster.lease.mark({ protect });
  }
  return [{ changes, run }];
};

export function phaseChange({ name, phase }: Anchor, to: string): Change {
  return plainChange("update", "anchor", name, "cluster", { fields: [{ field: "phase", from: phase, to }] });
}
