// The machines that take a change while they run, each with its row in the plan. Pure.

import { listed } from "../base/listed.ts";
import { restartsOf } from "../blueprint/in-place.ts";
import type { Standing } from "../blueprint/machines.ts";
import type { ResolvedPool } from "../blueprint/resolved.ts";
import type { Component } from "../bootstrap/change.ts";
import { META } from "../resources/marker.ts";
import { hasJoined } from "../rollout/fleet.ts";
import { plainChange } from "./changes.ts";
import { type Desired, staying } from "./desired.ts";
import type { ObservedMachine } from "./machines.ts";
import type { Observed } from "./observe.ts";
import { outdatedFields } from "./outdated.ts";
import type { Change } from "./results.ts";

export interface MachineUpdate {
  seen: ObservedMachine & { standing: Standing };
  /** As the file wants it. */
  pool: ResolvedPool;
  fields: string[];
  restarts: Component[];
  change: Change;
}

/** The control plane first. */
export function plannedUpdates(desired: Desired, observed: Observed): MachineUpdate[] {
  const { pools } = desired.resolved;
  return staying(desired, observed).flatMap((seen): MachineUpdate[] => {
    const { machine, standing } = seen;
    const pool = pools.find(({ name }) => name === machine.pool);
    if (!pool || !standing || !machine.inPlace || machine.outdated.length === 0 || !hasJoined(machine)) return [];
    const edits = seen.settings.filter(({ field }) => machine.outdated.includes(field));
    const restarts = restartsOf(edits, machine.role);
    const shown = withKubelet(restarts, observed);
    const change = plainChange("update", "machine", machine.name, "machines", {
      summary: `in place; restarts ${listed(shown, shown.length) || "nothing"}`,
      reason: standing.server.metadata[META.changing] ? "an earlier change of this machine did not finish" : undefined,
      fields: outdatedFields(seen, observed),
      restarts: shown,
    });
    return [{ seen: { ...seen, standing }, pool, fields: machine.outdated, restarts, change }];
  });
}

/** A machine's program also restarts the kubelet beside the only API server. */
export function withKubelet(restarts: Component[], { fleet }: Observed): Component[] {
  const isAlone = fleet.machines.filter(({ role }) => role === "controlPlane").length === 1;
  return isAlone && restarts.includes("kube-apiserver") ? [...new Set([...restarts, "kubelet" as const])] : restarts;
}
