import { milliseconds } from "../spec/units.ts";
import type { ObservedMachine } from "./machines.ts";

/**
 * The names of those that have had their time to join. It counts from the server's last update, since a restore
 * reboots an old worker so that it registers again.
 */
export function overdueAmong(machines: ObservedMachine[], joinTimeout: string, now: number): Set<string> {
  const bootedBefore = now - milliseconds(joinTimeout);
  const overdue = machines.filter(({ standing }) => Date.parse(standing?.server.updated ?? "") < bootedBefore);
  return new Set(overdue.map(({ machine }) => machine.name));
}
