import { setImmediate } from "node:timers/promises";
import type { Clock } from "../base/clock.ts";

/** A clock on which sleeping takes no real time. Give the same one to the sandbox and to Davit. */
export function virtualClock(start = Date.now()): Clock & { advance(milliseconds: number): void } {
  let now = start;
  return {
    now: () => now,
    async sleep(milliseconds, signal) {
      const wake = now + milliseconds;
      await setImmediate();
      signal?.throwIfAborted();
      now = Math.max(now, wake);
    },
    advance(milliseconds) {
      now += milliseconds;
    },
  };
}
