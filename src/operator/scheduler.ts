import { type Clock, MINUTE, SECOND } from "../base/clock.ts";
import { link } from "../base/node20.ts";

const FIRST_RETRY = 2 * SECOND;
const LONGEST_RETRY = 10 * MINUTE;
/** A timer cannot be longer than 24 days. */
const LONGEST_WAIT = 24 * 60 * MINUTE;
const JITTER = 0.1;

/** What a reconciliation asks for. With no `after`, the next one waits until it is woken. */
export interface Requeue {
  after?: number;
  failed?: boolean;
}

type Reconcile = (key: string, turn: { signal: AbortSignal; failures: number }) => Promise<Requeue>;

interface Loop {
  /** Cuts the wait short. Aborted during a reconciliation, it means that another follows at once. */
  waking: AbortController;
  reconciling: AbortController;
  done: Promise<void>;
}

/** One loop for each key, so one cluster is never reconciled twice at once, and none waits here for another. */
export class Scheduler {
  readonly #loops = new Map<string, Loop>();
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  readonly #reconcile: Reconcile;

  constructor(clock: Clock, signal: AbortSignal, reconcile: Reconcile) {
    this.#clock = clock;
    this.#signal = signal;
    this.#reconcile = reconcile;
  }

  /** With `interrupt`, a reconciliation that is under way works towards something that is no longer wanted. */
  wake(key: string, { interrupt = false } = {}): void {
    const running = this.#loops.get(key);
    if (running) {
      running.waking.abort();
      if (interrupt) running.reconciling.abort(new Error("The object has changed."));
      return;
    }
    const loop = { waking: new AbortController(), reconciling: new AbortController(), done: Promise.resolve() };
    this.#loops.set(key, loop);
    loop.done = this.#run(key, loop);
  }

  /** Resolves once the signal has aborted and every reconciliation has ended. */
  async stopped(): Promise<void> {
    await Promise.all([...this.#loops.values()].map(({ done }) => done));
  }

  async #run(key: string, loop: Loop): Promise<void> {
    for (let failures = 0; !this.#signal.aborted; ) {
      loop.waking = new AbortController();
      loop.reconciling = new AbortController();
      const next = await this.#until(loop.reconciling, (signal) => this.#reconcile(key, { signal, failures }));
      if (loop.reconciling.signal.aborted) continue;
      const { after, failed } = next ?? { failed: true };
      failures = failed ? failures + 1 : 0;
      if (loop.waking.signal.aborted) continue;
      if (after === undefined && !failed) break;
      await this.#until(loop.waking, (signal) => this.#clock.sleep(waitFor(after, failures), signal));
    }
    this.#loops.delete(key);
  }

  async #until<T>(own: AbortController, work: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    const { signal, release } = link([this.#signal, own.signal]);
    return work(signal)
      .catch(() => undefined)
      .finally(release);
  }
}

/** Jitter only shortens a wait, so nothing comes late, and clusters that started together drift apart. */
export function waitFor(after: number | undefined, failures: number, random = Math.random()): number {
  const retry = failures > 0 ? Math.min(FIRST_RETRY * 2 ** (failures - 1), LONGEST_RETRY) : LONGEST_WAIT;
  return Math.min(after ?? Infinity, retry) * (1 - JITTER * random);
}
