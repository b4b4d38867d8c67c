// What a large pool asks of the cloud and of Kubernetes. The counts do not depend on the machine that runs the test.
import { expect, onTestFinished, test, vi } from "vitest";
import { harness } from "./support/harness.ts";

const WORKERS = 30;
const pool = (more = {}) => ({ workers: [{ name: "general", replicas: WORKERS, ...more }] });
const RESIZED = { flavor: "m1.small" };

test("a large pool rolls a tenth at a time within the free quota, and asks Nova only for what changed", async () => {
  const davit = await harness({ spec: { ...pool(), addons: { cni: "none", cloudController: "none" } } });
  const { quotas, requests, state } = davit.sandbox;
  const warned = vi.fn();
  process.on("warning", warned);
  onTestFinished(() => process.off("warning", warned));
  const { signal } = new AbortController();
  await davit.apply({}, { signal });
  const surgeOf = async (more) =>
    (await davit.plan(pool({ ...RESIZED, ...more }))).quota.find(({ resource }) => resource === "instances").need;

  expect(await surgeOf({ maxSurge: 1 })).toBe(1);
  expect(await surgeOf({ serverGroup: { name: "apart", policy: "anti-affinity" } })).toBe(1);
  const { instances } = quotas;
  quotas.instances = state.servers.length + 2;
  expect(await surgeOf()).toBe(2);
  quotas.instances = instances;
  expect(await surgeOf()).toBe(3);

  let most = 0;
  davit.sandbox.faults.intercept(() => {
    most = Math.max(most, state.servers.length);
  });
  requests.length = 0;
  await davit.apply(pool(RESIZED), { signal });

  const ofCloud = requests.filter(({ service }) => service !== "kubernetes");
  const listings = ofCloud.filter(({ path }) => path.endsWith("/servers/detail"));
  const whole = listings.filter(({ query }) => !String(query).includes("changes-since"));
  expect(most).toBe(1 + WORKERS + 3);
  expect(whole.length).toBeLessThanOrEqual(4);
  expect(ofCloud.length).toBeLessThanOrEqual(220);
  await davit.expectSettled(pool(RESIZED));
  await davit.destroy({}, { signal, backup: false });
  expect(warned.mock.calls.map(([{ name }]) => name)).not.toContain("MaxListenersExceededWarning");
});

test("the surge that 0.1.0 wrote into its record does not keep protect from being lifted", async () => {
  const davit = await harness();
  const early = { until: "prerequisites" };
  await davit.apply({ ...pool({ maxSurge: 1 }), protect: true }, early);
  expect((await davit.apply(pool(), early)).applied).toBe(true);
});
