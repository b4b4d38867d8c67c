import { ailingAddons } from "../../addons/diagnosis.ts";
import { SECOND } from "../../base/clock.ts";
import { DavitError, error, type Problem } from "../../base/problems.ts";
import { readConsole } from "../../bootstrap/console.ts";
import type { ObservedMachine } from "../../cluster/machines.ts";
import type { OpenStack } from "../../openstack/connect.ts";
import { OpenStackError } from "../../openstack/errors.ts";
import { faultOf } from "../../rollout/fleet.ts";
import { milliseconds } from "../../spec/units.ts";
import type { Run } from "./run.ts";

const CONSOLES_EVERY = 20 * SECOND;
const CONSOLES_AT_ONCE = 3;

type Console = ReturnType<typeof readConsole>;

/** Not every cloud shows consoles, and none shows that of a server that is building. */
export async function consoleOf(os: OpenStack, { standing }: ObservedMachine): Promise<Console> {
  const log = await (standing ? os.nova.servers.consoleLog(standing.server.id, 400) : Promise.resolve("")).catch(
    (thrown) => {
      if (thrown instanceof OpenStackError) return "";
      throw thrown;
    },
  );
  return readConsole(log);
}

/** Gives up on machines that have failed for good or have had their time, and says what their consoles show. */
export class BootWatch {
  readonly #run: Run;
  readonly #since = new Map<string, number>();
  readonly #readAt = new Map<string, number>();
  #lastRound: number;

  constructor(run: Run) {
    this.#run = run;
    this.#lastRound = run.context.clock.now();
  }

  /** Answers with the consoles that it read. */
  async check(names: string[]): Promise<Console[]> {
    const { context, observation, assessment } = this.#run;
    const now = context.clock.now();
    const { joinTimeout } = assessment.resolved.spec.health;
    const waiting = new Set(names);
    for (const name of names) if (!this.#since.has(name)) this.#since.set(name, now);
    const isOverdue = ({ machine }: ObservedMachine): boolean =>
      now - (this.#since.get(machine.name) ?? now) > milliseconds(joinTimeout);
    const watched = observation.sightings.filter(({ machine }) => waiting.has(machine.name));
    const overdue = watched.filter(isOverdue);
    if (overdue.length === 0 && now - this.#lastRound < CONSOLES_EVERY) return [];

    this.#lastRound = now;
    const readAt = ({ machine }: ObservedMachine): number => this.#readAt.get(machine.name) ?? 0;
    const booted = watched.filter(({ machine }) => machine.server !== "building").sort((a, b) => readAt(a) - readAt(b));
    const results = await Promise.all(
      (overdue.length > 0 ? overdue : booted).slice(0, CONSOLES_AT_ONCE).map(async (sighting) => {
        this.#readAt.set(sighting.machine.name, now);
        return { sighting, console: await consoleOf(context.os, sighting) };
      }),
    );
    const lost = results.filter(({ sighting, console }) => console.failed || isOverdue(sighting));
    if (lost.length === 0) return results.map(({ console }) => console);
    // A node that has joined and stays NotReady is most often waiting for its pod network.
    const { cluster } = this.#run;
    const causes = cluster && lost.some(({ sighting }) => sighting.node) ? await ailingAddons(cluster.kubernetes) : [];
    throw new DavitError([
      ...causes,
      ...lost.map(({ sighting, console }) => this.#problem(sighting, console, joinTimeout)),
    ]);
  }

  #problem({ machine, node }: ObservedMachine, { failed, lines }: Console, timeout: string): Problem {
    const what = failed ? "failed to join" : `${faultOf(machine)} after ${timeout}`;
    const evidence = node && !node.ready ? [`The node says: ${node.reason}`] : [];
    const quoted =
      lines.length > 0 ? ["Its console says:", ...lines.map((line) => `  ${line}`)] : ["Its console shows nothing."];
    return error("join-failed", [`The machine ${machine.name} ${what}.`, ...evidence, ...quoted].join("\n"), {
      hint: `\`davit logs ${this.#run.context.name} ${machine.name}\` shows the whole console. Mend the file or put it back, and apply again.`,
    });
  }
}
