// A worker that is newer than a backup has no Node in its snapshot, and a kubelet registers only when it starts.

import { restoreTime } from "../blueprint/restorer.ts";
import { plainChange } from "../cluster/changes.ts";
import { staying } from "../cluster/desired.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { MachineState } from "../cluster/machine-state.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Planner } from "../cluster/task.ts";
import type { Instance } from "../resources/server.ts";
import { JoinTokens } from "./join-tokens.ts";

/** For a restore that was cut off before it came to them. */
export const rebootUnknownWorkers: Planner = (desired, observed) => {
  if (observed.api.state !== "up") return [];
  const servers = awaitingReboot(staying(desired, observed), observed);
  const summary = "is rebooted, since the restored snapshot has no Node for it";
  const changes = servers.map(({ name }) => plainChange("update", "machine", name, "machines", { summary }));
  async function run(cluster: LockedCluster): Promise<void> {
    const machines = cluster.state.machines.filter(({ standing }) =>
      servers.some(({ id }) => id === standing?.server.id),
    );
    await new JoinTokens(cluster).openForWaiting({ ...cluster.state, machines });
    await rebootServers(cluster, servers);
  }
  return servers.length > 0 ? [{ changes, run }] : [];
};

/** A reboot counts as an update of the server. */
export function awaitingReboot(machines: ObservedMachine[], { cloud }: MachineState): Instance[] {
  const restoredAt = restoreTime(cloud.servers);
  return withoutNodes(machines).filter(({ updated = "" }) => Date.parse(updated) < restoredAt);
}

export function withoutNodes(machines: ObservedMachine[]): Instance[] {
  return machines
    .filter(({ machine }) => machine.role === "workers" && machine.server === "running" && !machine.node)
    .flatMap(({ standing }) => standing?.server ?? []);
}

export async function rebootServers({ context, lease }: LockedCluster, servers: Instance[]): Promise<void> {
  for (const { id, name } of servers) {
    await lease.keep();
    await context.timeline.span({ title: `reboot ${name}` }, () => context.os.nova.servers.reboot(id));
  }
}
