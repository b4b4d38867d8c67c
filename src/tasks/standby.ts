// In a restore, the old control plane is stopped, not deleted, until the new one answers. It is the way back.

import { MINUTE, SECOND } from "../base/clock.ts";
import { listed } from "../base/listed.ts";
import { poll } from "../base/poll.ts";
import { DavitError, error, failure, note, type Problem } from "../base/problems.ts";
import type { Desired } from "../cluster/desired.ts";
import { engineOf, type LockedCluster } from "../cluster/locked.ts";
import type { MachineState } from "../cluster/machine-state.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Observed } from "../cluster/observe.ts";
import { all, deleteAll } from "../engine/delete.ts";
import { survey } from "../engine/diff.ts";
import { persist } from "../engine/writes.ts";
import { KINDS } from "../resources/kinds.ts";
import { META, machineOf } from "../resources/marker.ts";
import { server } from "../resources/server.ts";
import { removeMachines } from "./remove-machines.ts";

export function controlPlaneServers({ machines }: MachineState): ObservedMachine[] {
  return machines.filter(({ machine, standing }) => machine.role === "controlPlane" && standing);
}

/** A machine that was made to take a snapshot, while one from before it is still there. */
export function unfinishedFounders(state: MachineState): ObservedMachine[] {
  return controlPlaneServers(state)
    .slice(1)
    .filter(({ standing }) => standing?.server.metadata[META.task] === "restore");
}

/** Starting the old machines, or joining new ones, would put two clusters behind one endpoint. */
export function checkUnfinishedRestore(observed: Observed): Problem[] {
  const names = listed(unfinishedFounders(observed).map(({ machine }) => machine.name));
  if (!names) return [];
  const hint = `Run \`davit restore\` again. To keep the old control plane instead, delete the server ${names} and run \`davit repair\`.`;
  return [error("restore-unfinished", `A restore of ${observed.record.name} was cut off.`, { hint })];
}

/** None where the new machine needs the old one's port, or where `maxSurge: 0` says that there is no room for it. */
export function standbysOf({ resolved, targets: [target] }: Desired, state: MachineState): ObservedMachine[] {
  const founders = unfinishedFounders(state);
  const usable = controlPlaneServers(state).filter(
    (each) => ["running", "stopped"].includes(each.machine.server) && !founders.includes(each),
  );
  const hasRoom = target && (target.maxSurge > 0 || usable.length < target.replicas);
  return hasRoom && resolved.spec.endpoint.type !== "node" ? usable : [];
}

/** `boot` brings up the new control plane, and keeps the machines that it is told of out of the balancer. */
export async function replaceControlPlane(
  cluster: LockedCluster,
  boot: (resting: ReadonlySet<string>) => Promise<void>,
): Promise<void> {
  const standbys = standbysOf(cluster.desired, cluster.state);
  const others = controlPlaneServers(cluster.state).filter((each) => !standbys.includes(each));
  cluster.connection = undefined;
  await all(standbys.map((each) => power(cluster, each, "stop")));
  await removeServers(cluster, others);
  try {
    await boot(new Set(standbys.map(({ machine }) => machine.name)));
  } catch (thrown) {
    if (!(thrown instanceof DavitError) || standbys.length === 0) throw thrown;
    await goBack(cluster, standbys);
    const names = listed(standbys.map(({ machine }) => machine.name));
    const undone = note(
      "restore-undone",
      `The new machine is deleted, and the old control plane (${names}) is started again.`,
      {
        hint: "Nothing was lost. `davit status` shows when it is back.",
      },
    );
    throw new DavitError([...thrown.problems, undone], { cause: thrown });
  }
  await removeServers(cluster, standbys);
}

/** The etcd that knew them is no more, so there is nothing to drain or to leave. */
async function removeServers(cluster: LockedCluster, machines: ObservedMachine[]): Promise<void> {
  const { connection } = cluster;
  cluster.connection = undefined;
  await cluster.refresh();
  const leaving = machines.map(({ machine }) => machine);
  if (leaving.length > 0) await removeMachines(cluster, leaving);
  await cluster.refresh();
  cluster.connection = connection;
}

async function goBack(cluster: LockedCluster, standbys: ObservedMachine[]): Promise<void> {
  const { context, desired, observed } = cluster;
  const { cache } = observed;
  const made = desired.intents.adding.map(({ name }) => name);
  cluster.connection = undefined;
  await cache.poll(server);
  const parts = (await survey(cache, KINDS)).filter(({ key }) => made.includes(machineOf(key)));
  await deleteAll(
    engineOf(context, cache, () => true),
    parts,
  );
  const { cluster: file, contents } = observed.record;
  Object.assign(desired.record, { cluster: file, contents });
  await cluster.saveRecord();
  await all(standbys.map((each) => power(cluster, each, "start")));
  await cluster.refresh();
  await cluster.converge();
}

function power({ context, engine }: LockedCluster, seen: ObservedMachine, action: "start" | "stop"): Promise<void> {
  const id = seen.standing?.server.id ?? "";
  const before = action === "stop" ? "ACTIVE" : "SHUTOFF";
  const checkDone = async (): Promise<boolean> =>
    (await engine.cache.poll(server)).find((each) => each.id === id)?.status !== before;
  return context.timeline.span({ title: `${action} ${seen.machine.name}` }, async () => {
    await persist(engine, async () => {
      if (!(await checkDone())) await context.os.nova.servers[action](id);
    });
    if (await poll(context, { every: 2 * SECOND, timeout: 10 * MINUTE }, checkDone)) return;
    throw failure("server-busy", `The cloud does not ${action} ${seen.machine.name}.`, {
      hint: "Look at the server in Nova, and run the restore again.",
    });
  });
}
