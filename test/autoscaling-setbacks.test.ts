// What a run and the provider do to each other when the run cannot finish.

import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { MINUTE } from "../src/base/clock.ts";
import { repair } from "../src/lifecycle/repair.ts";
import { listAnchors } from "../src/resources/anchor.ts";
import { REALISTIC_DELAYS } from "../src/sandbox/profiles.ts";
import { GROUP, holdings, pool } from "./support/autoscaler.ts";
import { codesOf, failureOf } from "./support/cluster-file.ts";
import { budget, deployment, running, startProvider } from "./support/running.ts";

const servers = (davit, name = "a") => holdings(davit, name).servers;

test("a roll that fails again and again does not grow the pool", async () => {
  const davit = await running({ ...pool(2, 9), health: { drainTimeout: "10s" } });
  davit.add(deployment("web", 2), budget("web", 2));
  const larger = pool(2, 9, { flavor: "m1.large" });
  for (let attempt = 0; attempt < 3; attempt++) {
    expect(await failureOf(davit.apply(larger))).toMatchObject({ code: "drain-blocked" });
    expect(servers(davit)).toHaveLength(3);
  }
  await davit.apply(larger, { forceDrain: true });
  expect(servers(davit)).toEqual(["dev-a-3", "dev-a-4"]);
});

test("after an upgrade that failed, the old provider keeps to the new bounds", async () => {
  const davit = await running({ workers: [...pool(2, 4).workers, { name: "old" }], health: { drainTimeout: "10s" } });
  const { grow, settle } = await startProvider(davit);
  const nodeSelector = { "kubernetes.io/hostname": "dev-a-2" };
  davit.add(deployment("web", 1, { nodeSelector }), budget("web", 1));
  const upgrade = { ...pool(0, 0), kubernetes: { version: "v1.35.8" } };
  expect(await failureOf(davit.apply(upgrade))).toMatchObject({ code: "drain-blocked" });

  await settle();
  expect([servers(davit), servers(davit, "old")]).toEqual([["dev-a-2"], []]);
  expect(() => grow(GROUP, 1)).toThrow("max of 0");
});

test("apply does not wait for an add-on whose pod needs a machine from the provider", async () => {
  const davit = await running(pool(0, 2));
  const { grow, runFor } = await startProvider(davit);
  const web = deployment("web", 1, { nodeSelector: { "davit.dev/pool": "a" } });
  writeFileSync(`${davit.folder}/web.yaml`, JSON.stringify(web));
  const spec = { addons: { manifests: ["web.yaml"], timeout: "30s" } };
  expect(await failureOf(davit.apply(spec))).toMatchObject({ code: "addon-unhealthy" });

  // What the autoscaler does for such a pod.
  const [{ metadata }] = davit.pods("web");
  const involvedObject = { kind: "Pod", name: metadata.name, namespace: metadata.namespace };
  davit.add({ apiVersion: "v1", kind: "Event", metadata: { name: "web" }, involvedObject, reason: "TriggeredScaleUp" });
  grow(GROUP, 1);
  expect(codesOf(await davit.apply(spec))).toContain("addon-awaits-machines");

  await runFor(3 * MINUTE);
  expect(davit.readyPods("web")).toBe(1);
  expect(codesOf(await davit.apply(spec))).not.toContain("addon-awaits-machines");
  await davit.expectSettled(spec);
});

test("apply lets the provider make the machine for an add-on that a later one needs", async () => {
  const davit = await running(pool(0, 2));
  const { grow, provider } = await startProvider(davit);
  const web = deployment("web", 1, { nodeSelector: { "davit.dev/pool": "a" } });
  writeFileSync(`${davit.folder}/web.yaml`, JSON.stringify(web));
  const checked = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "checked", namespace: "default" } };
  writeFileSync(`${davit.folder}/checked.yaml`, JSON.stringify(checked));
  const spec = { addons: { manifests: ["web.yaml", "checked.yaml"], timeout: "30s" } };
  davit.sandbox.faults.intercept(({ path, write }, phase) => {
    if (phase !== "before" || !write || !path.endsWith("/checked") || davit.readyPods("web") > 0) return;
    return { status: 500, body: { kind: "Status", message: 'failed calling webhook "web": no endpoints' } };
  });

  // Another pod has asked for the machine. The add-on's fits beside it, and so gets no such event.
  const involvedObject = { kind: "Pod", name: "other", namespace: "default" };
  davit.add(
    { apiVersion: "v1", kind: "Pod", metadata: { name: "other" }, spec: web.spec.template.spec },
    { apiVersion: "v1", kind: "Event", metadata: { name: "other" }, involvedObject, reason: "TriggeredScaleUp" },
  );
  grow(GROUP, 1);
  /** Others get their turn whenever it pauses without the lease. */
  function applyBeside(act, changes = spec) {
    async function sleep(time) {
      if (!(await listAnchors(provider.options.os, "dev"))[0].lease) await act();
      await davit.clock.sleep(time);
    }
    return davit.apply(changes, { clock: { now: davit.clock.now, sleep } });
  }

  const hasty = { ...spec, health: { joinTimeout: "10s" } };
  expect(await failureOf(applyBeside(() => {}, hasty))).toMatchObject({ code: "addon-unhealthy" });
  const colleague = () => davit.apply({ backup: { keep: 3 } });
  expect(await failureOf(applyBeside(colleague))).toMatchObject({ code: "lease-lost" });

  await applyBeside(() => provider.pass());
  expect(servers(davit)).toEqual(["dev-a-1"]);
  await davit.expectSettled(spec);
});

test("a stopped worker with data volumes is left for repair to start", async () => {
  const davit = await running(pool(1, 2, { volumes: [{ name: "data", size: 5, mountPath: "/data" }] }));
  const { runFor } = await startProvider(davit);
  const { nova } = await davit.byHand();
  await nova(`POST /servers/${davit.server("dev-a-1").id}/action`, { "os-stop": null });
  await runFor(10 * MINUTE);
  await repair("dev", davit.options);
  expect(holdings(davit, "a")).toMatchObject({ servers: ["dev-a-1"], nodes: ["dev-a-1"] });
});

test("a server that found no host is listed once, also while it is being deleted", async () => {
  const davit = await running(pool(0, 2));
  const { grow, ledger, runFor } = await startProvider(davit);
  Object.assign(davit.sandbox.delays, REALISTIC_DELAYS);
  davit.sandbox.faults.failServer({ message: "No valid host was found." });
  grow(GROUP, 1);
  const states = new Set();
  for (let passes = 0; passes < 15; passes++) {
    await runFor(1);
    expect(ledger.membersOf(ledger.group(GROUP))).toHaveLength(1);
    states.add(ledger.workers[0]?.machine.server);
  }
  expect(states).toContain("deleting");
});
