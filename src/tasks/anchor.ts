// The cluster's own bookkeeping: its record in the store, and its anchor in the cloud.

import { isDeepStrictEqual } from "node:util";
import { listed } from "../base/listed.ts";
import { error, type Problem } from "../base/problems.ts";
import { plainChange } from "../cluster/changes.ts";
import { isStale, saveRecord } from "../cluster/generation.ts";
import { actorOf, checkUndoing, findLeftRunning } from "../cluster/history.ts";
import { laterKeys } from "../cluster/key-status.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Change } from "../cluster/results.ts";
import type { Check, Planner, Task } from "../cluster/task.ts";
import { compare } from "../engine/kind.ts";
import type { Anchor } from "../resources/anchor.ts";
import type { Spec } from "../spec/cluster.ts";
import type { ClusterRecord } from "../store/record.ts";

/** What the record knows of the file: whose change it would undo, or which cluster it made before. */
export const checkHistory: Check = ({ anchor, record, source, machines }, { context }) =>
  anchor
    ? [...laterKeys(record, machines), ...checkUndoing(record, source.cluster, actorOf(context))]
    : findLeftRunning(context, source, record.id);

/** The runner has made a missing anchor by the time that this runs, since the lease lives on it. */
export const updateAnchor: Planner = ({ record }, observed) => {
  const { anchor } = observed;
  const { protect } = record.cluster.spec;
  const wasProtected = (anchor ?? observed.record.cluster.spec).protect;
  if (anchor?.protect && !protect) return [liftProtection(observed)];
  const fields = anchor
    ? [...compare("protect", anchor.protect, protect), ...compare("destroying", anchor.destroying ?? false, false)]
    : [];
  const changes = anchor
    ? fields.map((field) => plainChange("update", "anchor", record.name, "cluster", { fields: [field] }))
    : [plainChange("create", "anchor", record.name, "cluster", { summary: "reserves the cluster's name" })];
  async function run(cluster: LockedCluster): Promise<void> {
    await cluster.saveRecord();
    if (fields.length > 0) await cluster.lease.mark({ protect, destroying: false });
  }
  const problems = wasProtected && !protect ? refuseOtherEdits(observed) : [];
  return [{ changes: [...changes, ...recordChanges(record, observed)], problems, run }];
};

/** A file that has lost its `protect` by a slip has often lost more, so nothing else happens in the same run. */
function liftProtection(observed: Observed): Task {
  const { record } = observed;
  const fields = compare("protect", true, false);
  const lifted = { ...record, cluster: { ...record.cluster, spec: { ...record.cluster.spec, protect: false } } };
  return {
    alone: true,
    changes: [plainChange("update", "anchor", record.name, "cluster", { fields })],
    problems: refuseOtherEdits(observed),
    async run({ context, lease, desired }) {
      await saveRecord(context, lease, { ...lifted, history: desired.record.history });
      await lease.mark({ protect: false });
    },
  };
}

function refuseOtherEdits({ source, record }: Observed): Problem[] {
  // A record of 0.1.0 has the surge filled in.
  const filled = (spec: Spec): object => ({ ...spec, workers: spec.workers.map((pool) => ({ maxSurge: 1, ...pool })) });
  const [applied, wanted] = [record.cluster, source.cluster].map(({ spec }) =>
    JSON.parse(JSON.stringify(filled(spec))),
  );
  const edited = Object.keys({ ...applied, ...wanted }).filter(
    (key) => key !== "protect" && !isDeepStrictEqual(applied[key], wanted[key]),
  );
  if (edited.length === 0) return [];
  const message = `The cluster ${record.name} is protected, and this file both removes the protection and changes ${listed(edited)}.`;
  const hint = "Keep `protect: true` for those changes. To remove the protection, apply a file with no other change.";
  return [error("cluster-protected", message, { hint, path: ["spec", "protect"] })];
}

/** The settings that live only in the record, so that no other row shows them. */
function recordChanges({ name, cluster }: ClusterRecord, { anchor, record }: Observed): Change[] {
  const [applied, wanted] = [storedSettings(record.cluster.spec), storedSettings(cluster.spec)];
  const fields = Object.keys({ ...applied, ...wanted }).flatMap((key) => compare(key, applied[key], wanted[key]));
  const summary = isStale(record, anchor) ? "catches up with the cluster" : undefined;
  return summary || fields.length > 0 ? [plainChange("update", "record", name, "cluster", { summary, fields })] : [];
}

function storedSettings({ backup, health }: Spec): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries({ backup, health }).flatMap(([section, settings]) =>
      Object.entries(settings).map(([key, value]) => [`${section}.${key}`, value]),
    ),
  );
}

export function phaseChange({ name, phase }: Anchor, to: string): Change {
  return plainChange("update", "anchor", name, "cluster", { fields: [{ field: "phase", from: phase, to }] });
}
