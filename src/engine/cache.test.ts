import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { virtualClock } from "../../test/support/clock.ts";
import { ResourceCache } from "./cache.ts";

test("a poll does not overtake a slow listing of its kind", async () => {
  const answers = [];
  const kind = { name: "slow", list: () => new Promise((resolve) => answers.push(resolve)) };
  const cache = new ResourceCache({}, { clock: virtualClock() });
  const turns = async () => {
    for (let turn = 0; turn < 5; turn++) await setImmediate();
  };

  const first = cache.poll(kind, 100);
  await turns();
  const second = cache.poll(kind, 100);
  await turns();
  expect(answers).toHaveLength(1);

  answers[0]([{ id: "a" }]);
  await turns();
  answers[1]([]);
  expect([await first, await second]).toEqual([[{ id: "a" }], []]);
});
