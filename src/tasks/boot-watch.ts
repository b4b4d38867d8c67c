import { findUnhealthyAddons } from "../addons/install/diagnosis.ts";
import { SECOND } from "../base/clock.ts";
import { DavitError, error, type Problem } from "../base/problems.ts";
import { type BootConsole, fetchConsole, quoteConsole } from "../cluster/console.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import { faultOf } from "../rollout/fleet.ts";
import { milliseconds } from "../spec/units.ts";

const CONSOLES_EVERY = 20 * SECOND;
const CONSOLES_AT_ONCE = 3;

/** Gives up on machines that have failed for good or have had their time, and says what their consoles show. */
export class BootWatch {
  /** The machines that it has given up on. */
  readonly failed = new Set<string>();
  readonly #cluster: LockedCluster;
  readonly #since = new Map<string, number>();
  readonly #readAt = new Map<string, number>();
  #lastRound: number;

  constructor(cluster: LockedCluster) {
    this.#cluster = cluster;
    this.#lastRound = cluster.context.clock.now();
  }

  /** Answers with the consoles that it read. */
  async check(names: string[]): Promise<BootConsole[]> {
    const { context, state, desired } = this.#cluster;
    const now = context.clock.now();
    const { joinTimeout } = desired.resolved.spec.health;
    const waiting = new Set(names);
    for (const name of names) if (!this.#since.has(name)) this.#since.set(name, now);
    const isOverdue = ({ machine }: ObservedMachine): boolean =>
      now - (this.#since.get(machine.name) ?? now) > milliseconds(joinTimeout);
    const watched = state.machines.filter(({ machine }) => waiting.has(machine.name));
    const overdue = watched.filter(isOverdue);
    if (overdue.length === 0 && now - this.#lastRound < CONSOLES_EVERY) return [];

    this.#lastRound = now;
    const readAt = ({ machine }: ObservedMachine): number => this.#readAt.get(machine.name) ?? 0;
    const booted = watched.filter(({ machine }) => machine.server !== "building").sort((a, b) => readAt(a) - readAt(b));
    const results = await Promise.all(
      (overdue.length > 0 ? overdue : booted).slice(0, CONSOLES_AT_ONCE).map(async (seen) => {
        this.#readAt.set(seen.machine.name, now);
        return { seen, console: await fetchConsole(context.os, seen) };
      }),
    );
    const lost = results.filter(({ seen, console }) => console.failed || isOverdue(seen));
    if (lost.length === 0) return results.map(({ console }) => console);
    for (const { seen } of lost) this.failed.add(seen.machine.name);
    // A node that has joined and stays NotReady is most often waiting for its pod network.
    const { connection } = this.#cluster;
    const causes =
      connection && lost.some(({ seen }) => seen.node) ? await findUnhealthyAddons(connection.kubernetes) : [];
    throw new DavitError([...causes, ...lost.map(({ seen, console }) => this.#problem(seen, console, joinTimeout))]);
  }

  #problem({ machine, node }: ObservedMachine, console: BootConsole, timeout: string): Problem {
    const what = console.failed ? "failed to join" : `${faultOf(machine)} after ${timeout}`;
    const evidence = node && !node.ready ? [`The node says: ${node.reason}`] : [];
    return error(
      "join-failed",
      [`The machine ${machine.name} ${what}.`, ...evidence, ...quoteConsole(console)].join("\n"),
      {
        hint: `\`davit logs ${this.#cluster.context.name} ${machine.name}\` shows the whole console. Correct or revert the file, and apply again.`,
      },
    );
  }
}
