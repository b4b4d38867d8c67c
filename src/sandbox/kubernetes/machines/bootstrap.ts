// What the bootstrap script does on a machine, phase by phase.
import type { Wiring } from "../network/route.ts";
import { clusterOf, isUp, type Machine } from "../world.ts";
import { found } from "./init.ts";
import { tryJoin } from "./join.ts";
import { spendToken } from "./parcel.ts";
import { prepareInit } from "./receiver.ts";
import { enter, fail, type Step, say } from "./step.ts";
import { finishTurn } from "./turn.ts";

const PHASES: Partial<Record<Machine["phase"], (step: Step) => void>> = {
  booting: start,
  founding: found,
  waiting: tryJoin,
  joining: finishTurn,
};

/** Takes every step that is due. One machine's progress may be what another waits for, so they go round until none moves. */
export function runMachines(wiring: Wiring): void {
  const { world } = wiring;
  const isDue = (machine: Machine): boolean => machine.next !== null && machine.next <= world.at && isUp(machine);
  let due = Object.values(world.machines).filter(isDue);
  let moved = true;
  while (moved) {
    moved = due.sort((a, b) => (a.next ?? 0) - (b.next ?? 0)).filter((machine) => advance(wiring, machine)).length > 0;
    due = due.filter(isDue);
  }
  for (const machine of due) machine.next = world.at + world.settings.delays.retry;
}

/** Whether the machine got any further. */
function advance(wiring: Wiring, machine: Machine): boolean {
  const { phase, next, userData } = machine;
  const step = userData.node && { ...wiring, machine, setup: userData.node, at: next ?? 0 };
  if (step) PHASES[phase]?.(step);
  else Object.assign(machine, { phase: "idle", next: null });
  const cluster = machine.phase === "done" && clusterOf(wiring.world, machine);
  if (step && cluster) spendToken(step, cluster);
  return machine.phase !== phase;
}

function start(step: Step): void {
  const { topology, machine, setup } = step;
  const own = topology.portsOf(machine.id).flatMap((port) => port.fixed_ips.map((ip) => ip.ip_address));
  machine.addresses = setup.kubeletArgs["node-ip"]?.split(",") ?? own.slice(0, 1);
  const foreign = machine.addresses.find((address) => !own.includes(address));
  const typo = step.world.unknownFlags?.find(({ name }) => name in setup.kubeletArgs);
  say(step, "starting");
  if (machine.mishap?.failure) fail(step, machine.mishap.failure);
  else if (machine.mishap) enter(step, "failed", null);
  else if (foreign) fail(step, `this machine does not have the address ${foreign}`);
  else if (typo) {
    say(step, `kubelet complains: "command failed" err="failed to parse kubelet flag: unknown flag: --${typo.name}"`);
    enter(step, "failed", null);
  } else if (setup.task === "join") enter(step, "waiting", 0);
  else {
    say(step, "checking the machine and pulling images");
    prepareInit(step);
  }
}
