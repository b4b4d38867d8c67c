// Makes the file's changes on the machines that can take them while they run.

import { DavitError, hasErrors, type Problem } from "../base/problems.ts";
import { isUnique } from "../bootstrap/labels.ts";
import { updateOf } from "../bootstrap/update.ts";
import { plainChange } from "../cluster/changes.ts";
import { type Desired, staying } from "../cluster/desired.ts";
import { markUndone, markUpdated, markUpdating, writeMetadata } from "../cluster/hashes.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import { factsOf } from "../cluster/machine-facts.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Observed } from "../cluster/observe.ts";
import type { Change } from "../cluster/results.ts";
import type { Planner } from "../cluster/task.ts";
import { type MachineUpdate, plannedUpdates } from "../cluster/updates.ts";
import { readKubeletConfig } from "../kubernetes/control-plane.ts";
import { META } from "../resources/marker.ts";
import { healthOf } from "../rollout/fleet.ts";
import { changeMachines, isCutOff } from "./change-machines.ts";
import { rewritesControlPlane, writeKubeadmConfig } from "./kubeadm-config.ts";

/** A machine with no `update` only lacks programs. */
interface Due {
  seen: ObservedMachine;
  update?: MachineUpdate;
}

const WRITTEN_BY_KUBEADM = ["kubelet", "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"] as const;

/** Before the rollout, which may wait for nodes that this makes Ready. A mistake then also meets no new machine. */
export const updateMachines: Planner = (desired, observed) => {
  const due = dueMachines(desired, observed);
  return due.length > 0
    ? [{ changes: due.map(changeOf), run: async (cluster) => void (await updateAll(cluster, due)) }]
    : [];
};

/** The last task. The rollout may have mended what kept a machine from its change, and if not, the run fails for it. */
export const updateMachinesLeft: Planner = (desired, observed) => {
  const planned = new Set(dueMachines(desired, observed).map(({ seen }) => seen.machine.name));
  async function run(cluster: LockedCluster): Promise<Problem[]> {
    const due = dueMachines(desired, { ...observed, ...cluster.state }).filter(({ seen }) =>
      planned.has(seen.machine.name),
    );
    const problems = await updateAll(cluster, due);
    if (due.some(({ update }) => update) && hasErrors(problems)) throw new DavitError(problems);
    // The file asks for nothing that is missing.
    return problems.map((each) => ({ ...each, severity: "warning" }));
  }
  return planned.size > 0 ? [{ changes: [], run }] : [];
};

function dueMachines(desired: Desired, observed: Observed): Due[] {
  const updates = new Map(plannedUpdates(desired, observed).map((each) => [each.seen.machine.name, each]));
  const inOrder = staying(desired, observed).toSorted((a, b) => Number(isCutOff(b)) - Number(isCutOff(a)));
  return inOrder.flatMap((seen) => {
    const { machine } = seen;
    const update = updates.get(machine.name);
    const pool = desired.resolved.pools.find(({ name }) => name === machine.pool);
    const isFit = observed.fleet.online && healthOf(machine, observed.fleet) === "healthy";
    return update || (isFit && pool && pool.update !== "replace" && lacksPrograms(seen)) ? [{ seen, update }] : [];
  });
}

/** As a machine of 0.1.0 does, until its first change in place. */
function lacksPrograms({ machine, standing }: ObservedMachine): boolean {
  const { [META.token]: label, [META.programs]: added, [META.renewal]: renews } = standing?.server.metadata ?? {};
  return label !== undefined && (machine.role === "controlPlane" ? !renews : !isUnique(label) && !added);
}

function changeOf({ seen, update }: Due): Change {
  const { name, role } = seen.machine;
  const change = update?.change ?? plainChange("update", "machine", name, "machines", { summary: "in place" });
  if (!lacksPrograms(seen)) return change;
  const timer = role === "controlPlane" ? ", and the timer that renews its certificates" : "";
  return { ...change, summary: `${change.summary}; gets the service that reports failures on the console${timer}` };
}

async function updateAll(cluster: LockedCluster, due: Due[]): Promise<Problem[]> {
  if (due.length === 0) return [];
  const updates = new Map(due.map(({ seen, update }) => [seen, update]));
  const rewritesKubelet = due.some(({ update }) => update && restartsOf(update).includes("kubelet"));
  const kubeletBase = rewritesKubelet ? await readKubeletConfig(cluster.kubernetes) : undefined;
  const problems = await changeMachines(
    cluster,
    due.map(({ seen }) => seen),
    {
      title: "update",
      changeOf(seen) {
        const update = updates.get(seen);
        const { cluster: whole, machine } = factsOf(cluster.desired, seen);
        const [fields, restarts] = update ? [update.fields, restartsOf(update)] : [[], []];
        return updateOf(whole, machine, { fields, restarts, lacksPrograms: lacksPrograms(seen), kubeletBase });
      },
      async begin(seen) {
        const update = updates.get(seen);
        if (update) await markUpdating(cluster, update);
      },
      async undone(seen) {
        const update = updates.get(seen);
        if (update) await markUndone(cluster, update);
      },
      done: (seen) => finish(cluster, seen, updates.get(seen)),
    },
  );
  await cluster.refreshPatiently();
  return problems;
}

/** After a change of `patches` that did not end, nothing tells which components it reached. */
function restartsOf({ seen, restarts }: MachineUpdate): MachineUpdate["restarts"] {
  if (!seen.standing.server.metadata[META.changing]?.split(",").includes("patches")) return restarts;
  return [
    ...new Set([...restarts, ...(seen.machine.role === "controlPlane" ? WRITTEN_BY_KUBEADM : ["kubelet" as const])]),
  ];
}

async function finish(cluster: LockedCluster, seen: ObservedMachine, update: MachineUpdate | undefined): Promise<void> {
  const isControlPlane = seen.machine.role === "controlPlane";
  const rewritten = update && rewritesControlPlane(update) ? restartsOf(update) : undefined;
  // Only now, so that machines that join later never get what has broken one.
  if (rewritten) await writeKubeadmConfig(cluster);
  const marks = {
    ...(lacksPrograms(seen) && (isControlPlane ? { [META.renewal]: "timer" } : { [META.programs]: "added" })),
    ...(rewritten?.includes("kube-apiserver") &&
      cluster.desired.resolved.verifiesKubelets && { [META.kubelets]: "verified" }),
  };
  if (update) await markUpdated(cluster, update, marks);
  else if (seen.standing) await writeMetadata(cluster, seen.standing.server, marks);
}
