import { setMaxListeners } from "node:events";
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { virtualClock } from "../../test/support/clock.ts";
import { Changes } from "./changes.ts";
import { Clouds } from "./clouds.ts";
import { Scheduler, waitFor } from "./scheduler.ts";
import { Slots } from "./slots.ts";

test("failures double the wait up to the interval, and a success starts over", async () => {
  const clock = virtualClock(0);
  const outcomes = [true, true, true, true, false, true];
  const times = [];
  const scheduler = new Scheduler(clock, new AbortController().signal, async () => {
    times.push(clock.now());
    return outcomes.length > 0 ? { after: 10_000, failed: outcomes.shift() } : {};
  });
  scheduler.wake("a");
  await scheduler.stopped();
  const waits = times.slice(1).map((time, index) => time - times[index]);
  expect(waits.map((wait) => Math.ceil(wait / 1000))).toEqual([2, 4, 8, 10, 10, 2]);
});

test("jitter takes up to a tenth off, and no wait overflows a timer", () => {
  expect([waitFor(1000, 0, 0), waitFor(1000, 0, 1), waitFor(undefined, 5000, 0)]).toEqual([1000, 900, 600_000]);
  expect(waitFor(Infinity, 0)).toBeLessThan(2 ** 31);
});

test("changes during a reconciliation interrupt it and give one more, never two at once", async () => {
  const story = [];
  const scheduler = new Scheduler(virtualClock(), new AbortController().signal, async (_, { signal }) => {
    story.push("start");
    await setImmediate();
    story.push(signal.aborted ? "interrupted" : "end");
    return {};
  });
  for (const interrupt of [true, false, true]) scheduler.wake("a", { interrupt });
  await scheduler.stopped();
  expect(story).toEqual(["start", "interrupted", "start", "end"]);
});

test("a failure counts even if the object was woken meanwhile", async () => {
  const seen = [];
  const scheduler = new Scheduler(virtualClock(), new AbortController().signal, async (key, { failures }) => {
    if (seen.push(failures) === 3) return {};
    await setImmediate();
    scheduler.wake(key);
    return { failed: true };
  });
  scheduler.wake("a");
  await scheduler.stopped();
  expect(seen).toEqual([0, 1, 2]);
});

/** Each letter asks for one of eight slots on that cloud and never ends. A capital's last reconciliation failed. */
test.each([
  ["clouds that hang leave room for another", { one: "aaaaaa", two: "bbbb", three: "cd" }, "aaaabbcd"],
  ["a dead cloud leaves room in its own namespace", { one: "aaaaaab" }, "aaaab"],
  ["a namespace with many clouds leaves room for another", { one: "abcdefgh", two: "z" }, "abcdefz"],
  ["failing clusters leave room on their cloud, and for those of another", { one: "AAAAa", two: "BCDe" }, "AAaBCe"],
])("%s", async (_, asked, expected) => {
  const slots = new Slots(8);
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const started = [];
  for (const [namespace, letters] of Object.entries(asked)) {
    for (const letter of letters) {
      const claim = { namespace, cloud: letter.toLowerCase(), failing: letter !== letter.toLowerCase() };
      slots.run(claim, stop.signal, () => new Promise(() => started.push(letter))).catch(() => {});
    }
  }
  await setImmediate();
  expect(started.join("")).toBe(expected);

  stop.abort();
  await setImmediate();
  expect(slots.counts).toEqual({ running: expected.length, waiting: 0 });
});

test("a cloud's requests keep to the rate after a burst, and another cloud's do not wait for them", async () => {
  const clock = virtualClock(0);
  const clouds = new Clouds({ clock, signal: new AbortController().signal, requestsPerSecond: 10 });
  for (let count = 0; count < 50; count++) await clouds.throttle("a");
  await clouds.throttle("b");
  expect(clock.now()).toBe(4000);
});

test("a status or a finalizer wakes nothing, an annotation wakes, and a spec or a deletion interrupts", () => {
  const changes = new Changes();
  let metadata = { namespace: "n", name: "a", uid: "1", generation: 1 };
  const modify = (more) => {
    metadata = { ...metadata, ...more };
    return changes.of({ type: "MODIFIED", object: { metadata } }).map(({ interrupt }) => interrupt);
  };
  expect(changes.of({ type: "LISTED", objects: [{ metadata }] })).toHaveLength(1);
  expect(modify({ resourceVersion: "2", finalizers: ["f"] })).toEqual([]);
  expect(modify({ annotations: { a: "b" } })).toEqual([false]);
  expect([modify({ generation: 2 }), modify({ deletionTimestamp: "now" })]).toEqual([[true], [true]]);
  expect(changes.of({ type: "LISTED", objects: [{ metadata }] })).toEqual([]);
  expect(changes.of({ type: "LISTED", objects: [] })).toEqual([{ key: "n/a", interrupt: true }]);
});
