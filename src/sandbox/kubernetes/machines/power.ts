// Notices what has become of the cloud's servers.
import { discard } from "../../cloud.ts";
import type { Server } from "../../nova/records.ts";
import { elect } from "../etcd/members.ts";
import { clusterOf, type Machine, type Mishap, type NodeSetup, type Scene, stir, type World } from "../world.ts";
import { register } from "./kubelet.ts";
import { readUserData } from "./user-data.ts";

const RUNNING = ["ACTIVE", "MIGRATING", "PASSWORD"];

export function observe(scene: Scene): void {
  const { state, world } = scene;
  const present: Machine[] = [];
  for (const server of state.servers) {
    const { launched, started } = server.hidden;
    if (launched === null || server.status === "SOFT_DELETED") continue;

    const machine = world.machines[server.id] ?? boot(scene, server, launched);
    present.push(machine);
    if (!RUNNING.includes(server.status)) powerOff(world, machine, "stopped");
    else if (machine.downSince !== null || machine.started !== (started ?? launched))
      powerOn(world, machine, started ?? launched);
  }
  if (present.length === Object.keys(world.machines).length) return;
  const kept = new Set(present);
  for (const machine of Object.values(world.machines)) if (!kept.has(machine)) forget(world, machine);
}

function boot(scene: Scene, server: Server, launched: number): Machine {
  const { id, name, hidden } = server;
  const userData = readUserData(hidden.user_data ?? "");
  const mishap = userData.node && mishapFor(scene, server, userData.node);
  const machine: Machine = {
    ...{ id, name, userData, started: launched, downSince: null, console: [], addresses: [] },
    ...(mishap && (mishap.joinFailure ? { joinFailure: mishap.joinFailure } : { mishap: { failure: mishap.failure } })),
    ...(hidden.user_data
      ? { phase: "booting", next: launched + scene.world.settings.delays.boot }
      : { phase: "idle", next: null }),
  };
  scene.world.machines[id] = machine;
  return machine;
}

function mishapFor({ state, world }: Scene, server: Server, { task, controlPlane }: NodeSetup): Mishap | undefined {
  const image = state.images.find(({ id }) => id === server.hidden.image_id);
  const mishap = world.mishaps.find(
    (each) =>
      each.times !== 0 &&
      (!each.joinFailure || (controlPlane && task === "join")) &&
      server.name.includes(each.name ?? "") &&
      [undefined, image?.id, image?.name].includes(each.image),
  );
  if (mishap?.times) mishap.times--;
  return mishap;
}

/** The cloud has the clusters catch up before it stops or deletes a server, so it ran until the last look. */
function powerOff(world: World, machine: Machine, what: string): void {
  if (machine.downSince !== null) return;
  machine.downSince = Math.max(world.at, machine.started);
  const cluster = clusterOf(world, machine);
  if (!cluster) return;
  cluster.silentSince[machine.id] ??= machine.downSince;
  elect(world, cluster, machine.downSince, `${machine.name} was ${what}`);
  stir(world, cluster, machine.downSince);
}

function powerOn(world: World, machine: Machine, started: number): void {
  const at = Math.max(world.at, started);
  machine.started = started;
  machine.downSince = null;
  if (machine.next !== null) machine.next = Math.max(machine.next, at + world.settings.delays.boot);
  const cluster = clusterOf(world, machine);
  if (!cluster) return;
  elect(world, cluster, at, `${machine.name} was started`);
  stir(world, cluster, at);
  if (machine.phase === "done") register(cluster, machine);
}

function forget(world: World, machine: Machine): void {
  powerOff(world, machine, "deleted");
  delete world.machines[machine.id];
  const cluster = clusterOf(world, machine);
  if (!cluster || Object.values(world.machines).some((other) => other.cluster === cluster.id)) return;
  delete world.clusters[cluster.id];
  // No cluster can be destroyed without losing its quorum on the way.
  discard(
    world.breaches,
    ({ kind, at, cluster: name }) => kind === "quorum-lost" && name === cluster.name && at === cluster.brokenAt,
  );
}
