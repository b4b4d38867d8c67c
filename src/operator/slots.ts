interface Claim {
  cloud: string;
  namespace: string;
  /** Whether the cluster's last reconciliation failed. */
  failing: boolean;
}

/** Bounds the reconciliations under way, and shares the slots so that those that hang leave room for the others. */
export class Slots {
  readonly #total: number;
  readonly #running = new Set<Claim>();
  readonly #waiting = new Map<Claim, () => void>();

  constructor(total: number) {
    this.#total = total;
  }

  get counts(): { running: number; waiting: number } {
    return { running: this.#running.size, waiting: this.#waiting.size };
  }

  /** The signal ends only the wait. Work that has begun keeps its slot until it ends. */
  async run<T>(wanted: Claim, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const claim = { ...wanted };
    let giveUp = (): void => {};
    try {
      await new Promise<void>((resolve, reject) => {
        giveUp = () => reject(signal.reason);
        signal.addEventListener("abort", giveUp);
        this.#waiting.set(claim, resolve);
        this.#admit();
      });
      return await work();
    } finally {
      signal.removeEventListener("abort", giveUp);
      this.#waiting.delete(claim);
      this.#running.delete(claim);
      this.#admit();
    }
  }

  #admit(): void {
    for (const [claim, start] of this.#waiting) {
      if (this.#running.size >= this.#total) return;
      if (!hasRoom(claim, [...this.#running], this.#total)) continue;
      this.#waiting.delete(claim);
      this.#running.add(claim);
      start();
    }
  }
}

/**
 * A cloud takes at most half of what the other clouds leave. A namespace, which can name any number of clouds, takes
 * three quarters. Failing clusters share half of the slots, and divide those among their clouds in the same way.
 */
function hasRoom(claim: Claim, running: Claim[], total: number): boolean {
  const alike = (key: keyof Claim, among: Claim[]): number => among.filter((each) => each[key] === claim[key]).length;
  const free = total - running.length;
  const failing = running.filter((each) => each.failing);
  return (
    alike("cloud", running) < free &&
    alike("namespace", running) < 3 * free &&
    (!claim.failing || alike("cloud", failing) < Math.ceil(total / 2) - failing.length)
  );
}
