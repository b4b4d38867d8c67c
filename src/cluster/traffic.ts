// A machine gets traffic only once it works, and keeps it until another can take over. Pure.

import { healthOf } from "../rollout/fleet.ts";
import type { MachineState } from "./machine-state.ts";

/** The control plane's Nodes are all marked so while there are workers. */
const NO_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers";
const CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane";

/** The control-plane machines that are not healthy, and that the API's balancer does not know yet. */
export function outsideBalancer({ cloud, fleet, machines }: MachineState): string[] {
  const members = cloud.balancer?.parts?.pool?.members.map(({ address }) => address) ?? [];
  return machines
    .filter(({ machine }) => machine.role === "controlPlane" && healthOf(machine, fleet) !== "healthy")
    .filter(({ addresses }) => !addresses.some((address) => members.includes(address)))
    .map(({ machine }) => machine.name);
}

/** Whether the balancers of Services may be sending to the control plane, as they do in a cluster with no workers. */
export function controlPlaneServes({ machines }: MachineState): boolean {
  return machines.some(({ node }) => node && CONTROL_PLANE_ROLE in node.labels && !(NO_BALANCERS in node.labels));
}

/** Whether the control plane's NodePorts are open, and may still be in use. */
export function needsNodePorts(state: MachineState): boolean {
  const { cloud, fleet } = state;
  const rules = cloud.controlPlaneGroup?.security_group_rules ?? [];
  if (!rules.some(({ description }) => description === "NodePorts")) return false;
  const hasWorker = fleet.machines.some((each) => each.role === "workers" && healthOf(each, fleet) === "healthy");
  return !fleet.online || !hasWorker || controlPlaneServes(state);
}
