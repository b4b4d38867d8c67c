// What the ledger leaves to do in the cloud. Pure.

import { isHalfRemoved } from "../rollout/fleet.ts";
import type { Ledger, Order, Worker } from "./ledger.ts";

export interface Chores {
  toMake: Order[];
  /** Someone else has deleted their servers. */
  lost: Worker[];
  serversToDelete: Worker[];
  nodesToDelete: Worker[];
}

export function choresOf({ workers, orders, released }: Ledger): Chores {
  const holding = new Set(workers.flatMap((each) => (hasEnded(each) ? [] : [each.machine.name])));
  const going = workers.filter(({ machine }) => released.has(machine.name));
  return {
    toMake: orders.filter(({ replaces }) => !replaces || !holding.has(replaces)),
    lost: workers.filter(({ machine, node }) => node && isHalfRemoved(machine) && !released.has(machine.name)),
    serversToDelete: going.filter(({ machine }) => !isHalfRemoved(machine)),
    nodesToDelete: going.filter((each) => each.node && hasEnded(each)),
  };
}

/** Only Nova can tell when that is over. */
export function isChanging(worker: Worker): boolean {
  return ["building", "deleting"].includes(worker.machine.server) && !hasEnded(worker);
}

export function isJoining({ machine, node }: Worker): boolean {
  return machine.server === "running" && !node;
}

/** Its server runs no more, and never will. */
function hasEnded({ standing }: Worker): boolean {
  return !standing || standing.server.status === "SOFT_DELETED";
}
