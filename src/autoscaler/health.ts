// Which workers are dead. It judges as `repair` does, and within the same limits. Pure.

import type { Problem } from "../base/problems.ts";
import { stemOf } from "../blueprint/names.ts";
import type { Resolved, ResolvedPool } from "../blueprint/resolved.ts";
import { overdueAmong } from "../cluster/overdue.ts";
import type { Machine } from "../rollout/fleet.ts";
import { repairsFor } from "../rollout/guards.ts";
import { milliseconds } from "../spec/units.ts";
import type { Worker } from "./ledger.ts";

export interface HealthVerdict {
  dead: { worker: Worker; reason: string }[];
  /** Why others are left as they are. */
  problems: Problem[];
}

export function findDead({ name, spec, pools }: Resolved, staying: Worker[], now: number): HealthVerdict {
  const { joinTimeout, notReadyFor, maxUnhealthy } = spec.health;
  const overdue = overdueAmong(staying, joinTimeout, now);
  const verdicts = pools.map((pool): HealthVerdict => {
    const own = staying.filter(({ machine }) => machine.pool === pool.name);
    const machines = own.map(({ machine }) => byItsNode(machine, pool));
    const fleet = { machines, online: true, foreignMembers: [], notReadyCutoff: now - milliseconds(notReadyFor) };
    const target = { ...pool, replicas: own.length, stem: stemOf(name, pool.name), lastNumber: 0 };
    const { toReplace, problems } = repairsFor(fleet, [target], maxUnhealthy, overdue);
    if (problems.some(({ severity }) => severity === "error")) return { dead: [], problems };
    const dead = own.flatMap((worker) => {
      const reason = toReplace.get(worker.machine.name);
      return reason ? [{ worker, reason }] : [];
    });
    return { dead, problems };
  });
  return { dead: verdicts.flatMap(({ dead }) => dead), problems: verdicts.flatMap(({ problems }) => problems) };
}

/**
 * The provider may not start a server, and drains none. So whatever Nova says, a machine is dead once its Node has long
 * been. But a stopped one with data volumes is left to `repair`, which starts it and so keeps them.
 */
function byItsNode(machine: Machine, { volumes = [] }: ResolvedPool): Machine {
  const goesByNode = machine.server === "error" || (machine.server === "stopped" && volumes.length === 0);
  return goesByNode ? { ...machine, server: "running" } : machine;
}
