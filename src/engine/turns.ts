import { setImmediate } from "node:timers/promises";
import PQueue from "p-queue";
import { type Clock, MINUTE } from "../base/clock.ts";

/** More than a connection has requests in flight, so that it never idles. */
export const AT_ONCE = 20;

/**
 * Lets a few writes of each kind go at a time. Thousands at once would all hold their bodies in memory, pass the
 * lease's check long before they leave, and keep its renewal waiting behind them.
 */
export class Turns {
  readonly #clock: Clock;
  readonly #queues = new Map<string, PQueue>();
  readonly #idle = new Map<string, Promise<void>>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  take<Value>(kind: string, write: () => Promise<Value>): Promise<Value> {
    const queue = this.#queues.get(kind) ?? new PQueue({ concurrency: AT_ONCE });
    this.#queues.set(kind, queue);
    return queue.add(() => {
      const start = this.#clock.now();
      return write().catch((thrown) => {
        // The others wait out an outage together, and not one turn after another.
        if (this.#clock.now() - start > MINUTE) queue.concurrency = Infinity;
        throw thrown;
      });
    });
  }

  /** Waits until the kind's writes have ended. A listing before that slows them down, and is soon out of date. */
  idle(kind: string): Promise<void> {
    // In the next turn of the event loop, those that waited for the caller's write have queued up too.
    const idle =
      this.#idle.get(kind) ??
      setImmediate()
        .then(() => this.#queues.get(kind)?.onIdle())
        .finally(() => this.#idle.delete(kind));
    this.#idle.set(kind, idle);
    return idle;
  }
}

/** Works on a few items at a time. After a failure, or once `until` aborts, it starts no more and lets the rest end. */
export async function inTurns<Item>(
  items: readonly Item[],
  work: (item: Item) => Promise<unknown>,
  until?: AbortSignal,
): Promise<void> {
  const left = items.values();
  const failures: unknown[] = [];
  async function worker(): Promise<void> {
    for (const item of left) {
      if (failures.length > 0 || until?.aborted) return;
      await work(item).catch((thrown) => failures.push(thrown));
    }
  }
  await Promise.all(Array.from({ length: Math.min(AT_ONCE, items.length) }, worker));
  if (failures.length > 0) throw failures[0];
}
