import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { virtualClock } from "../../test/support/clock.ts";
import { MINUTE } from "../base/clock.ts";
import { AT_ONCE, inTurns, Turns } from "./turns.ts";

const ITEMS = Array.from({ length: 100 }, (_, index) => index);

function gauge() {
  const seen = { running: 0, most: 0, begun: 0 };
  async function work(fails = false) {
    seen.begun++;
    seen.most = Math.max(seen.most, ++seen.running);
    await setImmediate();
    seen.running--;
    if (fails) throw new Error("refused");
  }
  return { seen, work };
}

test("writes take turns within their kind, and a quick refusal changes nothing", async () => {
  const [turns, { seen, work }] = [new Turns(virtualClock()), gauge()];
  const writes = Promise.allSettled(ITEMS.map((item) => turns.take("server", () => work(item === 0))));

  expect(await turns.take("port", async () => seen.begun)).toBe(AT_ONCE);
  await turns.idle("server");
  expect(seen).toMatchObject({ begun: ITEMS.length, running: 0 });
  await writes;
  expect(seen.most).toBe(AT_ONCE);
});

test("once a write has waited out an outage in vain, the others do not wait it out in turn", async () => {
  const clock = virtualClock();
  const [turns, { seen, work }] = [new Turns(clock), gauge()];
  const writes = Promise.allSettled(ITEMS.map(() => turns.take("server", () => work(true))));
  clock.advance(3 * MINUTE);
  await writes;
  expect(seen.most).toBeGreaterThanOrEqual(ITEMS.length - AT_ONCE);
});

test("a fan-out is bounded, and after a failure it starts nothing and leaves nothing running", async () => {
  const { seen, work } = gauge();
  await expect(inTurns(ITEMS, (item) => work(item === 0))).rejects.toThrow("refused");
  expect(seen).toEqual({ running: 0, most: AT_ONCE, begun: AT_ONCE });
  await inTurns(ITEMS, () => work(), AbortSignal.abort());
  expect(seen.begun).toBe(AT_ONCE);
});
