import { expect, test } from "vitest";
import { poll } from "./poll.ts";

function waiter() {
  let now = 0;
  const log: string[] = [];
  const clock = {
    now: () => now,
    async sleep(pause) {
      log.push(`sleep ${pause}`);
      now += pause;
    },
  };
  return { clock, log, heartbeat: async () => void log.push("heartbeat") };
}

test("the lease is kept before every pause, and any value but false ends the wait", async () => {
  const run = waiter();

  const value = await poll(run, { every: ({ number }) => 10 * (number + 1) }, async ({ number }) => number === 2 && 0);

  expect(value).toBe(0);
  expect(run.log).toEqual(["heartbeat", "sleep 10", "heartbeat", "sleep 20"]);
});

test.each([{ timeout: 20 }, { rounds: 3 }])("with %o, the third round knows that it is the last", async (bounds) => {
  const rounds: boolean[] = [];

  const value = await poll(waiter(), { every: 10, ...bounds }, async ({ isLast }) => void rounds.push(isLast));

  expect(value).toBeUndefined();
  expect(rounds).toEqual([false, false, true]);
});

test("a lost lease ends the wait", async () => {
  const run = { ...waiter(), heartbeat: () => Promise.reject(new Error("lost")) };

  await expect(poll(run, { every: 10 }, async () => false)).rejects.toThrow("lost");
});
