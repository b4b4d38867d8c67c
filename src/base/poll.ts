import type { Clock } from "./clock.ts";

/** Whoever waits. */
export interface Waiter {
  clock: Clock;
  signal?: AbortSignal;
  /** Called before each pause. A run that holds the lease keeps it here. */
  heartbeat?: () => Promise<void>;
}

export interface Round {
  /** Counts from 0. */
  number: number;
  /** Milliseconds since the first round began. */
  waited: number;
  /** No round follows this one. */
  isLast: boolean;
}

type Pause = number | ((round: Round) => number);
type Attempt<Value> = (round: Round) => Promise<Value | undefined | false>;

interface Bounds {
  timeout?: number;
  rounds?: number;
}

/** Repeats `attempt`, with a pause of `every` between, until it gives a value. Past its bounds it gives undefined. */
export function poll<Value>(
  waiter: Waiter,
  pace: { every: Pause; timeout?: never; rounds?: never },
  attempt: Attempt<Value>,
): Promise<Value>;
export function poll<Value>(
  waiter: Waiter,
  pace: { every: Pause } & Bounds,
  attempt: Attempt<Value>,
): Promise<Value | undefined>;
export async function poll<Value>(
  waiter: Waiter,
  { every, timeout = Infinity, rounds = Infinity }: { every: Pause } & Bounds,
  attempt: Attempt<Value>,
): Promise<Value | undefined> {
  const { clock, signal } = waiter;
  const start = clock.now();
  for (let number = 0; ; number++) {
    const waited = clock.now() - start;
    const round = { number, waited, isLast: waited >= timeout || number + 1 >= rounds };
    const value = await attempt(round);
    if (value !== undefined && value !== false) return value;
    if (round.isLast) return undefined;
    await waiter.heartbeat?.();
    await clock.sleep(typeof every === "number" ? every : every(round), signal);
  }
}
