// The commands of day two, on a pool that the provider has grown.
import { expect, test, vi } from "vitest";
import { HOUR, MINUTE, SECOND } from "../src/base/clock.ts";
import { backup } from "../src/lifecycle/backup.ts";
import { destroy } from "../src/lifecycle/destroy.ts";
import { repair, replace } from "../src/lifecycle/repair.ts";
import { restore } from "../src/lifecycle/restore.ts";
import { scale } from "../src/lifecycle/scale.ts";
import { GROUP, holdings, named, pool, whole } from "./support/autoscaler.ts";
import { summary } from "./support/cluster-file.ts";
import { running, startProvider } from "./support/running.ts";

const servers = (davit, name = "a") => holdings(davit, name).servers;
const SERVER_MADE = { method: "POST", path: /\/servers$/ };

/** dev-a-1 is apply's, and dev-a-2 the provider's. */
async function grown(spec = pool(1, 9)) {
  const davit = await running(spec);
  const provider = await startProvider(davit);
  provider.grow(GROUP, 1);
  await provider.settle();
  return { davit, ...provider };
}

/** Kills a command once the first such request has been served. Its lease then runs out. */
async function cutAfter(davit, { method, path }, command) {
  const isReached = (request) => request.method === method && path.test(request.path);
  expect(await davit.kill(isReached, "after", (options) => command({ ...davit.options, ...options }))).toBe(true);
  davit.clock.advance(6 * MINUTE);
}

test.for([
  ["a replace, after its surge", {}, SERVER_MADE, (_, options) => replace("dev", ["a"], options)],
  [
    "a roll, before its drain",
    {},
    SERVER_MADE,
    (davit, options) => davit.apply(pool(1, 9, { flavor: "m1.large" }), options),
  ],
  [
    "a replace with no surge, between two machines",
    { maxSurge: 0, maxUnavailable: 1 },
    { method: "DELETE", path: /\/nodes\// },
    (_, options) => replace("dev", ["a"], options),
  ],
])("%s, can be killed and repeated, and the pool keeps its size", async ([, bounds, request, command]) => {
  const { davit } = await grown(pool(1, 9, bounds));
  for (let kills = 0; kills < 2; kills++) await cutAfter(davit, request, (options) => command(davit, options));
  await command(davit, davit.options);
  expect(servers(davit)).toHaveLength(2);
  expect(holdings(davit, "a")).toEqual(whole(servers(davit)));
});

test("after a killed run, what the autoscaler or a person has asked for since counts", async () => {
  const { davit, grow, remove, runFor } = await grown();
  const cut = (name) => cutAfter(davit, SERVER_MADE, (options) => replace("dev", [name], options));
  await cut("a-1");
  grow(GROUP, 2);
  await runFor(MINUTE);
  await davit.apply();
  expect(servers(davit)).toHaveLength(4);

  await cut("a-2");
  await scale("dev", "a", 5, davit.options);
  await davit.apply();
  expect(servers(davit)).toHaveLength(5);

  await cut("a-2");
  await runFor(1);
  await remove(GROUP, ...servers(davit).slice(0, 3));
  await runFor(MINUTE);
  await davit.apply();
  expect(servers(davit)).toHaveLength(3);
});

test("a surge that the autoscaler has kept for an hour is in use, and stays", async () => {
  const { davit } = await grown();
  await cutAfter(davit, SERVER_MADE, (options) => replace("dev", ["a-1"], options));
  davit.clock.advance(HOUR);
  await davit.apply();
  expect(holdings(davit, "a")).toEqual(whole(named(1, 2, 3)));
});

test("repair starts and replaces the provider's machines, and the provider does not do so again", async () => {
  const { davit, runFor } = await grown();
  const { nova } = await davit.byHand();
  await nova(`POST /servers/${davit.server("dev-a-2").id}/action`, { "os-stop": null });
  davit.clock.advance(MINUTE);
  await repair("dev", davit.options);
  expect(holdings(davit, "a")).toEqual(whole(named(1, 2)));

  davit.sandbox.kubernetes.setNotReady("dev-a-2");
  davit.clock.advance(10 * MINUTE);
  await repair("dev", davit.options);
  await runFor(3 * MINUTE);
  expect(holdings(davit, "a")).toEqual(whole(named(1, 3)));
  await davit.expectSettled();
});

/** Kills a restore once the snapshot is being served, and gives the rest to a later apply. */
async function restoreByHalves(davit, meanwhile = async () => {}) {
  const oldEnds = { method: "DELETE", path: new RegExp(davit.server("dev-control-plane-1").id) };
  await cutAfter(davit, oldEnds, (options) => restore("dev", options));
  davit.clock.advance(2 * HOUR);
  await meanwhile();
  await davit.apply();
}

/** The second comes before a rebooted worker has registered. */
async function repairTwice(davit) {
  for (const _ of [1, 2]) await repair("dev", davit.options);
}

test.for([
  ["a restore", (davit) => restore("dev", davit.options)],
  ["a restore that apply finishes", (davit) => restoreByHalves(davit)],
  ["a restore that repair comes upon", (davit) => restoreByHalves(davit, () => repairTwice(davit))],
])("%s keeps the pool as it is today, whatever the snapshot remembers", async ([, goBack]) => {
  const { davit, grow, remove, settle } = await grown();
  await backup("dev", davit.options);
  grow(GROUP, 1);
  await settle();
  await remove(GROUP, "dev-a-2");
  await settle();

  await goBack(davit);
  davit.clock.advance(MINUTE);
  expect(holdings(davit, "a")).toEqual(whole(named(1, 3)));
  await davit.expectSettled();

  // A machine that is lost after the restore still counts.
  const { nova } = await davit.byHand();
  await nova(`DELETE /servers/${davit.server("dev-a-1").id}`);
  davit.clock.advance(20 * SECOND);
  await davit.apply();
  expect(holdings(davit, "a")).toEqual(whole(named(3, 4)));

  const after = await startProvider(davit);
  after.grow(GROUP, 1);
  await after.settle();
  expect(holdings(davit, "a")).toEqual(whole(named(3, 4, 5)));
});

test("a cluster that was destroyed comes back at the size that the plan showed, and grows from there", async () => {
  const { davit, grow, remove, settle } = await grown();
  grow(GROUP, 2);
  await settle();
  await remove(GROUP, "dev-a-4");
  await settle();
  await destroy("dev", davit.options);
  const approve = vi.fn(() => true);
  await restore("dev", { ...davit.options, approve });
  const [[{ changes }]] = approve.mock.calls;
  expect(changes.find(({ name }) => name === "a")).toMatchObject({ summary: "1 new, once Kubernetes is back" });
  expect(holdings(davit, "a")).toEqual(whole(named(5)));
  await davit.expectSettled();

  const after = await startProvider(davit);
  after.grow(GROUP, 1);
  await after.settle();
  expect(holdings(davit, "a")).toEqual(whole(named(5, 6)));
});

test("after a restore that was cut off, the snapshot's provider does nothing until it is updated", async () => {
  const davit = await running({ workers: [...pool(1, 3).workers, { name: "old" }] });
  await backup("dev", davit.options);
  await davit.apply(pool(1, 3));
  const oldEnds = { method: "DELETE", path: new RegExp(davit.server("dev-control-plane-1").id) };
  await cutAfter(davit, oldEnds, (options) => restore("dev", options));

  const stale = await startProvider(davit);
  davit.sandbox.requests.length = 0;
  await stale.runFor(3 * MINUTE);
  expect(davit.writes()).toEqual([]);
  expect(() => stale.grow(GROUP, 1)).toThrow("has been restored");
  expect(stale.lines).toEqual([expect.stringContaining("davit apply")]);

  await davit.apply(pool(1, 3));
  const { grow, settle } = await startProvider(davit);
  grow(GROUP, 1);
  await settle();
  expect([servers(davit), servers(davit, "old")]).toEqual([named(1, 2), []]);
  // The machine that took the snapshot is like any other.
  await replace("dev", ["control-plane"], davit.options);
  await davit.expectSettled(pool(1, 3));
});

test("a renamed pool keeps its size, and an idle pool gets nothing from one that is removed", async () => {
  const [b, idle] = ["b", "idle"].map((name) => ({ name, autoscaling: { min: 0, max: 9 } }));
  const { davit } = await grown({ workers: [...pool(1, 9).workers, idle] });
  const made = async (workers) =>
    summary(await davit.plan({ workers })).filter((row) => row.startsWith("create machine"));
  expect(await made([idle])).toEqual([]);
  expect(await made([b, idle])).toEqual(["create machine dev-b-1", "create machine dev-b-2"]);

  await davit.apply({ workers: [b] });
  const { runFor, sizes } = await startProvider(davit);
  await runFor(2 * MINUTE);
  expect([holdings(davit, "a"), holdings(davit, "b")]).toEqual([whole([]), whole(["dev-b-1", "dev-b-2"])]);
  expect(sizes()).toEqual({ "b/m1.medium": 2 });
  await davit.expectSettled({ workers: [b] });
  expect(await made([{ ...b, name: "large", flavor: "m1.large" }])).toEqual([]);
  expect(await made([{ ...b, name: "a" }])).toEqual(["create machine dev-a-3", "create machine dev-a-4"]);
});

test.for([
  ["renamed", "before its first machine", { method: "POST", path: /\/ports$/ }, ["b"], 2],
  ["renamed", "between its machines", { method: "DELETE", path: /\/nodes\// }, ["b"], 2],
  ["removed", "before its first drain", { method: "PATCH", path: /\/nodes\// }, [], 0],
])("a pool that is %s in a run killed %s leaves the same sizes, hours later", async ([, , request, added, size]) => {
  const fromZero = (name) => ({ name, autoscaling: { min: 0, max: 9 } });
  const { davit } = await grown({ workers: [...pool(1, 9).workers, fromZero("idle")] });
  const spec = { workers: [...added, "idle"].map(fromZero) };
  await cutAfter(davit, request, (options) => davit.apply(spec, options));
  davit.clock.advance(2 * HOUR);
  await davit.apply(spec);
  expect(["a", "b", "idle"].map((name) => servers(davit, name).length)).toEqual([0, size, 0]);
  await davit.expectSettled(spec);
});

test("a pool goes from replicas to autoscaling and back, and keeps its machines", async () => {
  const fixed = (replicas) => ({ workers: [{ name: "a", replicas }] });
  const davit = await running(fixed(2));
  await davit.apply(pool(0, 9));
  await replace("dev", ["a-1"], davit.options);
  const { grow, provider } = await startProvider(davit);
  grow(GROUP, 1);
  // Its machine is still on its way when the provider goes.
  await provider.pass();

  await davit.apply(fixed(4));
  expect(holdings(davit, "a")).toEqual(whole(named(2, 3, 4, 5)));
  await davit.expectSettled(fixed(4));
  await davit.apply(pool(0, 9));
  expect(holdings(davit, "a")).toEqual(whole(named(2, 3, 4, 5)));
  await davit.expectSettled(pool(0, 9));
});
