// A machine's join token is in the cluster from before the machine is made until it is healthy.

import { DAY } from "../base/clock.ts";
import { joinToken } from "../bootstrap/tokens.ts";
import { plainChange } from "../cluster/changes.ts";
import { type Desired, staying } from "../cluster/desired.ts";
import type { MachineState } from "../cluster/machine-state.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Planner } from "../cluster/task.ts";
import { all } from "../engine/delete.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { listJoinTokens, putJoinToken, removeJoinToken } from "../kubernetes/tokens.ts";
import { META } from "../resources/marker.ts";
import { conditionOf, hasJoined } from "../rollout/fleet.ts";

export const removeSpentTokens: Planner = async (desired, observed) => {
  const { api } = observed;
  const spent = api.state === "up" ? await new JoinTokens(api.connection.kubernetes, desired).listSpent(observed) : [];
  return [
    {
      changes: spent.map((id) => plainChange("delete", "joinToken", id, "machines")),
      run: ({ kubernetes, state }) => new JoinTokens(kubernetes, desired).reconcile(state),
    },
  ];
};

export class JoinTokens {
  readonly #kubernetes: Kubernetes;
  readonly #desired: Desired;
  /** The ids of the tokens in the cluster, and whether this run has renewed them. */
  #known: Map<string, boolean> | undefined;

  constructor(kubernetes: Kubernetes, desired: Desired) {
    this.#kubernetes = kubernetes;
    this.#desired = desired;
  }

  async put(labels: string[]): Promise<void> {
    const known = await this.#list();
    const expires = this.#kubernetes.clock.now() + DAY;
    const due = [...new Set(labels)].filter((label) => !known.get(this.#idOf(label)));
    await all(due.map((label) => putJoinToken(this.#kubernetes, joinToken(this.#desired.record.keys, label), expires)));
    for (const label of due) known.set(this.#idOf(label), true);
  }

  async reconcile(state: MachineState): Promise<void> {
    await this.put(
      staying(this.#desired, state)
        .filter(({ machine }) => !hasJoined(machine))
        .flatMap(labelOf),
    );
    for (const id of await this.listSpent(state)) {
      await removeJoinToken(this.#kubernetes, id);
      this.#known?.delete(id);
    }
  }

  /** A join that fails late starts over, so a token stays until its machine is healthy. */
  async listSpent(state: MachineState): Promise<string[]> {
    const waiting = staying(this.#desired, state).filter(
      ({ machine }) => conditionOf(machine, state.fleet) !== "healthy",
    );
    const needed = new Set(waiting.flatMap(labelOf).map((label) => this.#idOf(label)));
    return [...(await this.#list()).keys()].filter((id) => !needed.has(id));
  }

  async #list(): Promise<Map<string, boolean>> {
    this.#known ??= new Map((await listJoinTokens(this.#kubernetes)).map((id) => [id, false]));
    return this.#known;
  }

  #idOf(label: string): string {
    return joinToken(this.#desired.record.keys, label).reveal().slice(0, 6);
  }
}

function labelOf({ standing }: ObservedMachine): string[] {
  const label = standing?.server.metadata[META.token];
  return label ? [label] : [];
}
