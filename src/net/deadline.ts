import { link } from "../base/node20.ts";

/**
 * Runs `work` with a signal that aborts with any of `signals`, or after a time. The time is real, not the clock's,
 * since it bounds a socket.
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
