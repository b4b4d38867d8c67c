// What a large pool asks of the cloud and of Kubernetes. The counts do not depend on the machine that runs the test.
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { expect, onTestFinished, test, vi } from "vitest";
import { MINUTE } from "../src/base/clock.ts";
import { REALISTIC_DELAYS } from "../src/sandbox/profiles.ts";
import { eventClock } from "./support/event-clock.ts";
import { harness } from "./support/harness.ts";

const WORKERS = 100;
const pool = (more = {}) => ({ workers: [{ name: "general", replicas: WORKERS, ...more }] });
const RESIZED = { flavor: "m1.small" };

const BARE = { addons: { cni: "none", cloudController: "none" } };

/** What each step of a life costs, with a real cloud's delays. `between` comes before the roll. */
async function lifeOf(replicas, between = async () => {}) {
  const davit = await harness({ spec: { ...pool({ replicas }), ...BARE }, delays: REALISTIC_DELAYS });
  const { sandbox, clock } = davit;
  const { state } = sandbox;
  let most = 0;
  sandbox.faults.intercept(() => {
    most = Math.max(most, state.servers.length);
  });
  async function measure(call, edit) {
    sandbox.requests.length = 0;
    const start = clock.now();
    const { timeline = [] } = await call(pool({ replicas, ...edit }), { backup: false });
    const { requests } = sandbox;
    return {
      time: clock.now() - start,
      ofCloud: requests.filter(({ service }) => service !== "kubernetes"),
      growing: {
        requests: requests.length,
        bytes: requests.reduce((sum, { bytes }) => sum + bytes, 0),
        timeline: JSON.stringify(timeline).length,
      },
    };
  }
  const steps = { create: await measure(davit.apply), plan: await measure(davit.plan) };
  steps.label = await measure(davit.apply, { labels: { team: "shop" } });
  await between(davit);
  steps.roll = await measure(davit.apply, RESIZED);
  await davit.expectSettled(pool({ replicas, ...RESIZED }));
  steps.destroy = await measure(davit.destroy);
  return { steps, most };
}

async function expectSurgeWithinQuota({ plan, sandbox: { quotas, state } }) {
  const surgeOf = async (more) =>
    (await plan(pool({ ...RESIZED, ...more }))).quota.find(({ resource }) => resource === "instances").need;
  const { instances } = quotas;
  expect(await surgeOf({ maxSurge: 1 })).toBe(1);
  expect(await surgeOf({ serverGroup: { name: "apart", policy: "anti-affinity" } })).toBe(1);
  quotas.instances = state.servers.length + 2;
  expect(await surgeOf()).toBe(2);
  quotas.instances = instances;
}

test("100 workers roll a tenth at a time in 10 minutes and 600 requests, and no step costs more for each than with 20", async () => {
  const [small, large] = [await lifeOf(20), await lifeOf(WORKERS, expectSurgeWithinQuota)];

  const { time, ofCloud } = large.steps.roll;
  const whole = ofCloud.filter(
    ({ path, query }) => path.endsWith("/servers/detail") && !query.includes("changes-since"),
  );
  expect(large.most).toBe(1 + WORKERS + 10);
  expect(time).toBeLessThanOrEqual(10 * MINUTE);
  expect(ofCloud.length).toBeLessThanOrEqual(600);
  expect(whole.length).toBeLessThanOrEqual(8);
  for (const [step, { growing }] of Object.entries(large.steps)) {
    for (const [cost, amount] of Object.entries(growing))
      expect.soft(amount / small.steps[step].growing[cost], `${cost} of ${step}`).toBeLessThanOrEqual(1.2 * 5);
  }
}, 120_000);

test("a resumed destroy whose deletions all wait at once prints no warning about listeners", async () => {
  // Its sleeps listen to their signals, as the system's do.
  const clock = eventClock();
  const davit = await harness({ clock: clock.cloud, spec: pool({ replicas: 30 }) });
  const warned = vi.fn();
  process.on("warning", warned);
  onTestFinished(() => process.off("warning", warned));
  await davit.apply({}, { ...clock.options, until: "servers" });
  const interrupt = new AbortController();
  const refused = new Set();
  davit.sandbox.faults.intercept(({ method, path }, phase) => {
    if (method !== "DELETE" || phase !== "before" || refused.has(path) || !/\/(servers|ports)\//.test(path)) return;
    if (refused.add(path).size === 3) interrupt.abort(new Error("interrupted"));
    return { status: 409 };
  });
  const destroy = (signal) => davit.destroy({}, { ...clock.options, signal, backup: false });

  await expect(destroy(interrupt.signal)).rejects.toThrow("interrupted");
  await destroy(new AbortController().signal);

  expect(refused.size).toBeGreaterThan(60);
  expect(davit.sandbox.inventory()).toEqual(davit.before);
  expect(warned.mock.calls.map(([{ name }]) => name)).not.toContain("MaxListenersExceededWarning");
});

test("a change in place of many machines opens no connection to Kubernetes for each", async () => {
  const edit = (more) => pool({ replicas: 8, ...more });
  const davit = await harness({ spec: edit() });
  await davit.apply();
  const open = new Set();
  const note = ({ socket }) => open.add(socket.on("close", () => open.delete(socket)));
  subscribe("net.client.socket", note);
  onTestFinished(() => unsubscribe("net.client.socket", note));
  const counts = [];

  await davit.apply(edit({ kubelet: { extraArgs: { v: "2" } } }), {
    onProgress({ title }) {
      if (title?.startsWith("update dev-general-")) counts.push(open.size);
    },
  });

  expect(counts).toHaveLength(8);
  expect(counts[1]).toBeGreaterThan(0);
  expect(counts[7] - counts[1]).toBeLessThanOrEqual(2);
});

test("the surge that 0.1.0 wrote into its record does not keep protect from being lifted", async () => {
  const davit = await harness();
  const early = { until: "prerequisites" };
  await davit.apply({ ...pool({ maxSurge: 1 }), protect: true }, early);
  expect((await davit.apply(pool(), early)).applied).toBe(true);
});
