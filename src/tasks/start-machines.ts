import { plainChange } from "../cluster/changes.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { Planner } from "../cluster/task.ts";
import { all } from "../engine/delete.ts";
import { persist } from "../engine/writes.ts";
import { type Instance, server } from "../resources/server.ts";

export const startMachines: Planner = (_, { machines }) => {
  const stopped = machines.flatMap(({ machine, standing }) =>
    standing && machine.server === "stopped" ? [standing.server] : [],
  );
  return [
    {
      changes: stopped.map(({ name }) => plainChange("update", "machine", name, "machines", { summary: "is started" })),
      run: async (cluster) => void (await all(stopped.map((live) => start(cluster, live)))),
    },
  ];
};

const starting: typeof server = {
  ...server,
  state: (live) => (live.status === "SHUTOFF" ? { waiting: "stopped" } : "ready"),
};

function start({ context, engine }: LockedCluster, live: Instance): Promise<void> {
  const { cache } = engine;
  return context.timeline.span({ title: `start ${live.name}` }, async (onWait) => {
    await persist(engine, async (attempt) => {
      const now = attempt > 0 ? (await cache.poll(server)).find(({ id }) => id === live.id) : live;
      if (now?.status === "SHUTOFF") await context.os.nova.servers.start(live.id);
    });
    await cache.ready(starting, live, { onWait });
  });
}
