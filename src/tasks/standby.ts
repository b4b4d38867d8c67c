// In a restore, the old control plane is stopped, not deleted, until the new one answers. It is the way back.

import { MINUTE, SECOND } from "../base/clock.ts";
import { listed } from "../base/listed.ts";
import { poll } from "../base/poll.ts";
import { DavitError, error, failure, note, type Problem } from "../base/problems.ts";
import { engineOf, type LockedCluster } from "../cluster/locked.ts";
import type { MachineState } from "../cluster/machine-state.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Observed } from "../cluster/observe.ts";
import { all, deleteAll } from "../engine/delete.ts";
import { survey } from "../engine/diff.ts";
import { persist } from "../engine/writes.ts";
import { KINDS } from "../resources/kinds.ts";
import { META, machineOf } from "../resources/marker.ts";
import { type Instance, server } from "../resources/server.ts";
import { isAlive, type PoolTarget } from "../rollout/fleet.ts";
import { attachEndpoint, detachEndpoint } from "./endpoint-port.ts";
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
  return [error("restore-unfinished", `A restore of ${observed.record.name} was interrupted.`, { hint })];
}

/**
 * The old machines that stay until the new one answers. They are enough for etcd's quorum whatever `maxSurge` says. Beyond
 * that, one that is unfit goes at once, and so does one whose room the new machine needs.
 */
export function standbysOf({ replicas, maxSurge }: PoolTarget, state: MachineState): ObservedMachine[] {
  const founders = unfinishedFounders(state);
  const holders = controlPlaneServers(state).filter(
    (each) =>
      each.machine.booted && !["building", "deleting"].includes(each.machine.server) && !founders.includes(each),
  );
  const rank = ({ machine }: ObservedMachine): number =>
    isAlive(machine.member) ? -1 : ["running", "stopped", "error", "busy"].indexOf(machine.server);
  const quorum = Math.floor(Math.max(holders.length, replicas) / 2) + 1;
  const fit = holders.filter(({ machine }) => ["running", "stopped"].includes(machine.server)).length;
  const room = maxSurge > 0 ? fit : Math.min(fit, replicas - 1);
  return holders.toSorted((a, b) => rank(a) - rank(b)).slice(0, Math.max(quorum, room));
}

export function checkStoppable(standbys: ObservedMachine[]): Problem[] {
  return standbys
    .filter(({ machine }) => machine.server === "busy")
    .map(({ machine: { name }, standing }) =>
      error("server-busy", `${name} is ${standing?.server.status}, so it cannot be stopped and kept for a rollback.`, {
        hint: "Wait until it is ACTIVE or SHUTOFF. If you do not need its data, delete that server and restore again.",
      }),
    );
}

/** `boot` brings up the new control plane while the machines of these names stand by. */
export async function replaceControlPlane(
  cluster: LockedCluster,
  resting: ReadonlySet<string>,
  boot: () => Promise<void>,
): Promise<void> {
  const old = controlPlaneServers(cluster.state);
  const standbys = old.filter(({ machine }) => resting.has(machine.name));
  const servers = standbys.flatMap(({ standing }) => standing?.server ?? []);
  cluster.connection = undefined;
  try {
    await all(servers.map((each) => power(cluster, each, "stop")));
    await removeServers(
      cluster,
      old.filter((each) => !standbys.includes(each)),
    );
    for (const each of servers) await detachEndpoint(cluster, each);
    await boot();
  } catch (thrown) {
    if (!(thrown instanceof DavitError) || standbys.length === 0) throw thrown;
    await goBack(cluster, servers).catch((further) => {
      throw further instanceof DavitError ? new DavitError([...thrown.problems, ...further.problems]) : further;
    });
    const hint =
      standbys.length < old.length
        ? "No data was lost. Once `davit status` shows that the control plane is back, `davit repair` recreates its missing machine."
        : "Nothing was lost. `davit status` shows when the control plane is back.";
    const message = `The restore was rolled back, and the old control plane (${listed([...resting])}) is started again.`;
    const undone = note("restore-undone", message, { hint });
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

async function goBack(cluster: LockedCluster, standbys: Instance[]): Promise<void> {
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
  for (const each of standbys) await attachEndpoint(cluster, each);
  await all(standbys.map((each) => power(cluster, each, "start")));
  await cluster.refresh();
  await cluster.converge();
}

function power({ context, engine }: LockedCluster, { id, name }: Instance, action: "start" | "stop"): Promise<void> {
  async function checkDone(): Promise<boolean> {
    const live = (await engine.cache.poll(server)).find((each) => each.id === id);
    return !live || (live.status === "SHUTOFF") === (action === "stop");
  }
  return context.timeline.span({ title: `${action} ${name}` }, async () => {
    await persist(engine, async () => {
      if (!(await checkDone())) await context.os.nova.servers[action](id);
    });
    if (await poll(context, { every: 2 * SECOND, timeout: 10 * MINUTE }, checkDone)) return;
    throw failure("server-busy", `The cloud did not ${action} ${name}.`, {
      hint: "Check the server in Nova. If you do not need its data, delete it. Then restore again.",
    });
  });
}
