import { memberOn, memberServes } from "../etcd/members.ts";
import { clusterOf, isUp, type Machine, type World } from "../world.ts";

export type Service = "api" | "etcd" | "restore" | "ssh";

/** What listens on a machine's port. */
export function serviceOn(world: World, machine: Machine, tcpPort: number): Service | undefined {
  if (!isUp(machine) || machine.phase === "booting") return undefined;
  const { ssh, node } = machine.userData;
  if (tcpPort === 22) return (ssh || node) && "ssh";
  const apiPort = tcpPort === node?.controlPlane?.port;
  if (machine.phase === "receiving") return apiPort ? "restore" : undefined;
  // A machine whose member was removed shuts its API server off.
  const cluster = clusterOf(world, machine);
  if (!cluster || memberOn(cluster, machine)?.learner !== false) return undefined;
  if (apiPort) return machine.crashing === "kube-apiserver" ? undefined : "api";
  return tcpPort === 2379 ? "etcd" : undefined;
}

/** Whether `GET /readyz` on that port gives 200. */
export function isHealthy(world: World, machine: Machine, tcpPort: number): boolean {
  const service = serviceOn(world, machine, tcpPort);
  return service === "restore" || (service === "api" && memberServes(world, machine));
}
