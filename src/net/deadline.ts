/**
 * Runs `work` with a signal that aborts with any of `signals`, or after a time. The time is real, not the clock's,
 * since it bounds a socket. On Node 20, `AbortSignal.any` leaks on a long-lived signal and can lose a timeout.
 */
export async function within<T>(
  milliseconds: number,
  signals: readonly (AbortSignal | undefined)[],
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const { signal, abort, release } = link(signals);
  const timer = setTimeout(() => abort(new Error("it did not answer in time")), milliseconds);
  try {
    signal.throwIfAborted();
    const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    return await Promise.race([aborted, work(signal)]);
  } finally {
    clearTimeout(timer);
    release();
  }
}

interface Link {
  signal: AbortSignal;
  abort(reason: unknown): void;
  release(): void;
}

/** A signal that follows others until it is released. */
export function link(signals: readonly (AbortSignal | undefined)[]): Link {
  const controller = new AbortController();
  const follow = (): void => {
    const first = signals.find((each) => each?.aborted);
    if (first) controller.abort(first.reason);
  };
  for (const each of signals) each?.addEventListener("abort", follow);
  follow();
  return {
    signal: controller.signal,
    abort: (reason) => controller.abort(reason),
    release() {
      for (const each of signals) each?.removeEventListener("abort", follow);
    },
  };
}
