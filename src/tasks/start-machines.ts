import { plainChange } from "../cluster/changes.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import { isInitialised, type Observed } from "../cluster/observe.ts";
import type { Planner, Task } from "../cluster/task.ts";
import { all } from "../engine/delete.ts";
import { persist } from "../engine/writes.ts";
import { type Instance, server } from "../resources/server.ts";
import { attachEndpoint } from "./endpoint-port.ts";
import { controlPlaneServers, unfinishedFounders } from "./standby.ts";

export const startMachines: Planner = (_, observed) => {
  const needed = neededForQuorum(observed);
  const stopped = observed.machines.filter((each) => each.machine.server === "stopped" || needed.includes(each));
  return [...reattachEndpoint(observed), ...startTasks(stopped)];
};

/** A restore that was cut off may have taken the endpoint's port from the machine that is to go on serving. */
function reattachEndpoint(observed: Observed): Task[] {
  const live = controlPlaneServers(observed)[0]?.standing?.server;
  const isLoose =
    observed.source.cluster.spec.endpoint.type === "node" && observed.cloud.endpointPort?.device_id === "";
  if (!isLoose || !live || !["ACTIVE", "SHUTOFF"].includes(live.status)) return [];
  const summary = `goes back to ${live.name}`;
  const changes = [plainChange("update", "port", observed.cloud.endpointPort?.name ?? "", "endpoint", { summary })];
  return [{ changes, run: (cluster) => attachEndpoint(cluster, live) }];
}

export const regainQuorum: Planner = (_, observed) => startTasks(neededForQuorum(observed));

/** Of two members etcd needs both, even to remove one. A rollout passes through two, and a failed one may end there. */
function neededForQuorum(observed: Observed): ObservedMachine[] {
  const members = observed.machines.filter(({ machine }) => machine.role === "controlPlane");
  if (!isInitialised(observed) || !("reason" in observed.api) || members.length !== 2) return [];
  if (unfinishedFounders(observed).length > 0) return [];
  if (!members.some(({ machine }) => machine.server === "running")) return [];
  return members.filter(
    ({ machine }) => machine.server === "stopped" || (machine.server === "error" && machine.booted),
  );
}

function startTasks(machines: ObservedMachine[]): Task[] {
  const stopped = machines.flatMap(({ standing }) => standing?.server ?? []);
  return [
    {
      changes: stopped.map(({ name }) => plainChange("update", "machine", name, "machines", { summary: "is started" })),
      run: async (cluster) => void (await all(stopped.map((live) => start(cluster, live)))),
    },
  ];
}

const starting: typeof server = {
  ...server,
  state: (live) => (["SHUTOFF", "HARD_REBOOT"].includes(live.status) ? { waiting: "stopped" } : "ready"),
};

function start({ context, engine }: LockedCluster, live: Instance): Promise<void> {
  const { cache } = engine;
  return context.timeline.span({ title: `start ${live.name}` }, async (onWait) => {
    await persist(engine, async (attempt) => {
      const now = attempt > 0 ? (await cache.poll(server)).find(({ id }) => id === live.id) : live;
      if (now?.status === "SHUTOFF") await context.os.nova.servers.start(live.id);
      if (now?.status === "ERROR") await context.os.nova.servers.reboot(live.id, "HARD");
    });
    await cache.ready(starting, { ...live, status: "SHUTOFF" }, { onWait });
  });
}
