// What a restore does to the other machines once Kubernetes is back. Its first plan lists that, and checks the room.

import { plainChange } from "../cluster/changes.ts";
import { withDataVolumes } from "../cluster/data-volumes.ts";
import type { Decide } from "../cluster/decide.ts";
import { type Desired, staying } from "../cluster/desired.ts";
import { findAhead } from "../cluster/key-status.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Change, Plan } from "../cluster/results.ts";
import type { Planner } from "../cluster/task.ts";
import type { Fleet, Machine, PoolTarget } from "../rollout/fleet.ts";
import { type Intents, intentsFor } from "../rollout/intents.ts";
import { type Pool, poolsOf } from "../spec/pools.ts";
import { compareVersions } from "../spec/units.ts";
import type { ClusterRecord } from "../store/record.ts";

/** What the second plan will intend, as far as the cloud tells it, once `founder` is the whole control plane. */
export function laterIntents(observed: Observed, pools: PoolTarget[], founder: Machine): Intents {
  const { fleet } = observed;
  const machines = [founder, ...fleet.machines.filter(({ role }) => role === "workers")];
  const targets = pools.map((each) => (each.name === founder.pool ? { ...each, lastNumber: founder.number } : each));
  return intentsFor(sparingFailed({ ...fleet, machines }), { ...chooseTooNew(observed), targets, followFile: false });
}

/** No kubelet may be newer than the API server, or trust only keys that the store has lost. */
export function chooseTooNew({ fleet, source, record, machines }: Observed): {
  toReplace: Map<string, string>;
  problems: [];
} {
  const { version } = source.cluster.spec.kubernetes;
  const newer = fleet.machines.filter(
    (each) => each.role === "workers" && each.version && compareVersions(each.version, version) > 0,
  );
  const toReplace = new Map(
    newer.map((each) => [each.name, `it runs ${each.version}, and the API server goes back to ${version}`]),
  );
  for (const { machine } of findAhead(record, machines))
    if (machine.role === "workers") toReplace.set(machine.name, "it has newer keys than the store");
  return { toReplace, problems: [] };
}

export function sparingFailedWorkers(decide: Decide): Decide {
  return (observed, targets) => decide({ ...observed, fleet: sparingFailed(observed.fleet) }, targets);
}

/** A worker in ERROR may have served although the snapshot has no Node for it, so it is left to `repair`. */
function sparingFailed(fleet: Fleet): Fleet {
  const spare = (each: Machine): Machine =>
    each.server === "error" && each.booted && (!fleet.online || !each.node) ? { ...each, server: "stopped" } : each;
  return { ...fleet, machines: fleet.machines.map(spare) };
}

/** New workers are counted, not named: their numbers come after those of the Nodes in the snapshot. */
export function previewRejoin(backedUp: ClusterRecord): Planner {
  return (desired, observed) => {
    const { leaving = [], adding = [] } = desired.stages?.at(-1)?.intents ?? {};
    const workers = new Set(observed.fleet.machines.filter(({ role }) => role === "workers").map(({ name }) => name));
    const ending = leaving.filter(({ name }) => workers.has(name));
    const rows = ending.map(({ name, reason, successor }) => {
      const details = { destructive: true, reason, summary: "once Kubernetes is back" };
      return plainChange(successor ? "replace" : "delete", "machine", name, "machines", details);
    });
    const ends = withDataVolumes(rows, observed.cloud.volumes);
    const successors = new Set(ending.map(({ successor }) => successor));
    const grown = desired.targets.flatMap(({ name }) => {
      const count = adding.filter(
        (each) => each.pool === name && each.task === "join" && !successors.has(each.name),
      ).length;
      const summary = `${count} new, once Kubernetes is back`;
      return count > 0 ? [plainChange("create", "pool", name, "machines", { summary })] : [];
    });
    const previews = [...grown, ...snapshotUpdates(desired)];
    const evictions = evictionsSince(backedUp, desired, observed).filter(
      ({ name }) => !ending.some((each) => each.name === name),
    );
    return [{ changes: [...ends, ...evictions, ...previews], previews, run: async () => {} }];
  };
}

/** Only the restored cluster knows what it holds, so these rows say by which rule it is brought up to date. */
function snapshotUpdates({ resolved: { name } }: Desired): Change[] {
  const nodes = "a Node with no server is deleted, and the others get their pools' labels and taints";
  const addons = "CoreDNS is spread; Davit's own, and Services, get the current credentials and addresses";
  return [
    plainChange("update", "nodes", name, "machines", { summary: nodes }),
    plainChange("update", "addons", name, "addons", { summary: addons }),
  ];
}

/** A machine that had no server before the restore is only a Node of the snapshot, and nothing is lost with it. */
export function namingNodes(changes: readonly Change[], first: Plan): Change[] {
  const servers = new Set(
    [...first.machines.filter(({ id }) => id !== null), ...first.changes].map(({ name }) => name),
  );
  const isNode = ({ kind, name, destructive }: Change): boolean =>
    kind === "machine" && destructive && !servers.has(name);
  return changes.map((change) => (isNode(change) ? { ...change, kind: "node", destructive: false } : change));
}

/** The snapshot's Nodes lack the taints that their pools have got since. */
function evictionsSince({ cluster }: ClusterRecord, desired: Desired, observed: Observed): Change[] {
  const evicting = (pools: readonly Pool[], name: string): string[] =>
    (pools.find((each) => each.name === name)?.taints ?? [])
      .filter(({ effect }) => effect === "NoExecute")
      .map(({ key, value }) => `${key}${value ? `=${value}` : ""}:NoExecute`);
  const then = poolsOf(cluster.spec);
  return staying(desired, observed).flatMap(({ machine: { name, pool } }) => {
    const added = evicting(desired.resolved.pools, pool).filter((each) => !evicting(then, pool).includes(each));
    const reason = `${added.join(", ")} evicts the pods that ran there at the time of the backup`;
    return added.length > 0 ? [plainChange("update", "node", name, "machines", { destructive: true, reason })] : [];
  });
}

/** The snapshot has Nodes whose servers are gone. Nothing is lost with those, and no plan could have named them. */
export const implyLostMachines: Planner = (_, { fleet }) => {
  const implied = fleet.machines
    .filter(({ server }) => server === "gone")
    .map(({ name }) => plainChange("delete", "machine", name, "machines", { destructive: true }));
  return [{ changes: [], implied, run: async () => {} }];
};
