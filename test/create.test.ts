import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kubeconfig } from "../src/lifecycle/kubeconfig.ts";
import { list } from "../src/lifecycle/list.ts";
import { codesOf, failureOf, summary } from "./support/cluster-file.ts";
import { HA, harness } from "./support/harness.ts";

test("apply builds what plan listed, a second apply writes nothing, and destroy gives the project back", async () => {
  const davit = await harness({ spec: HA });
  const planned = await davit.plan();
  expect(davit.writes()).toEqual([]);
  expect(summary(planned)).toEqual(
    expect.arrayContaining(["create network dev", "create loadBalancer dev-api", "create machine dev-control-plane-3"]),
  );

  const outcome = await davit.apply();

  expect(outcome.changes.map(({ kind }) => kind)).toEqual(planned.changes.map(({ kind }) => kind));
  expect(outcome.endpoint.url).toBe(`https://${outcome.endpoint.floatingIP}:6443`);
  expect(outcome.machines.map(({ name, state, node }) => `${name} ${state} ${node}`)).toEqual([
    "dev-control-plane-1 ACTIVE Ready",
    "dev-control-plane-2 ACTIVE Ready",
    "dev-control-plane-3 ACTIVE Ready",
    "dev-general-1 ACTIVE Ready",
    "dev-general-2 ACTIVE Ready",
  ]);
  const cluster = davit.sandbox.kubernetes.cluster("dev");
  expect(cluster.objects("Secret").filter(({ type }) => type === "bootstrap.kubernetes.io/token")).toEqual([]);
  const dns = cluster.objects("Pod").filter(({ metadata }) => metadata.name.startsWith("coredns"));
  expect(new Set(dns.map(({ spec }) => spec.nodeName)).size).toBe(2);
  expect(await davit.status()).toMatchObject({ healthy: true, problems: [] });
  await davit.expectSettled();

  await davit.destroy({}, { backup: false });
  expect(davit.sandbox.inventory()).toEqual(davit.before);
  expect(readdirSync(davit.options.state)).toEqual([]);
});

test("machines boot while the balancer is still building", async () => {
  const davit = await harness({ spec: HA, delays: { balancer: 90_000 } });
  await davit.apply({}, { until: "servers" });
  const [balancer] = davit.writes().filter(({ service }) => service === "load-balancer");
  const servers = davit.writes().filter(({ path }) => path.endsWith("/servers"));
  expect(servers).toHaveLength(5);
  expect(servers.at(-1).at - balancer.at).toBeLessThan(90_000);
});

test("the stages build on each other, and only the last calls Kubernetes", async () => {
  const davit = await harness();
  const prerequisites = await davit.apply({}, { until: "prerequisites" });
  expect(davit.serverNames()).toEqual([]);
  expect(prerequisites.endpoint.portID).toBeTruthy();
  await davit.apply({}, { until: "servers" });
  expect(davit.sandbox.requests.filter(({ service }) => service === "kubernetes")).toEqual([]);
  await davit.expectSettled({}, { until: "servers" });

  davit.clock.advance(3 * 24 * 3600_000);
  expect((await davit.apply()).endpoint).toEqual(prerequisites.endpoint);
  await davit.expectSettled();
  const more = { workers: [{ name: "general", replicas: 3 }] };
  expect(await failureOf(davit.apply(more, { until: "servers" }))).toMatchObject({ code: "stage-too-early" });
});

test("a plan that is not approved writes nothing, in the cloud or the store", async () => {
  const davit = await harness();
  expect(await davit.apply({}, { approve: () => false })).toMatchObject({ applied: false });
  expect(davit.writes()).toEqual([]);
  expect(readdirSync(davit.folder)).not.toContain("state");
});

test("the store's files are readable by their owner alone", async () => {
  const davit = await harness();
  await davit.apply({}, { until: "prerequisites" });
  const files = readdirSync(davit.options.state, { recursive: true }).map((name) =>
    statSync(join(davit.options.state, name)),
  );
  expect(files.map(({ mode }) => mode & 0o777).sort()).toEqual([0o600, 0o700]);
});

test("kubelets that wait for signed certificates get them before etcd is asked through them", async () => {
  const davit = await harness({ spec: { kubernetes: { signedKubeletCertificates: true } } });
  const refusal = davit.sandbox.faults.fail({ path: "/approval", times: Infinity }, { status: 403 });
  await failureOf(davit.apply({ health: { joinTimeout: "1m" } }));
  refusal.remove();
  expect(summary(await davit.apply())).toContain("create kubeletCertificate dev-control-plane-1");
  await davit.expectSettled();
});

test("a machine on the endpoint's own port gets its signed certificate in the first apply", async () => {
  const davit = await harness({
    spec: { kubernetes: { signedKubeletCertificates: true }, endpoint: { type: "node" } },
  });
  await davit.apply();
  await davit.expectSettled();
});

test("with no CNI, apply ends when every node has joined", async () => {
  const davit = await harness({ spec: { addons: { cni: "none", cloudController: "none" } } });
  expect((await davit.apply()).machines.map(({ node }) => node)).toEqual(["NotReady", "NotReady", "NotReady"]);
  davit.clock.advance(3600_000);
  await davit.expectSettled();
});

test("a machine that does not join is named, with the telling lines of its console", async () => {
  const davit = await harness();
  davit.sandbox.kubernetes.failBootstrap("kubeadm v1.34.3 is not in the image", { name: "dev-general-2" });
  const { problems } = await failureOf(davit.apply());
  expect(problems).toMatchObject([
    { code: "join-failed", message: expect.stringMatching(/dev-general-2.*not in the image/s) },
  ]);
});

test("a cloud that fails to show consoles does not hold up the wait for machines", async () => {
  const davit = await harness();
  davit.sandbox.kubernetes.settings.delays.init = 25_000;
  const fault = davit.sandbox.faults.fail({ path: "/action", times: Infinity }, { status: 500 });
  const { timeline } = await davit.apply();
  expect(fault.hits).toBeGreaterThan(0);
  expect(timeline.at(-1).end - timeline[0].start).toBeLessThan(60_000);
});

test("a machine that hangs is given up on after its time", async () => {
  const davit = await harness({ spec: { health: { joinTimeout: "1m" } } });
  davit.sandbox.kubernetes.neverJoin({ name: "dev-general-1" });
  expect((await failureOf(davit.apply())).message).toContain("dev-general-1 has not joined after 1m");
});

test("an endpoint that Davit cannot reach is told from a failed boot, with the ways out", async () => {
  const davit = await harness({ spec: { endpoint: { floatingIP: false } } });
  const { problems } = await failureOf(davit.apply());
  expect(problems).toMatchObject([{ code: "kubernetes-unreachable", hint: expect.stringContaining("spec.bastion") }]);
});

test("names with dots or of great length give server, host and Node one name", async () => {
  const name = `prod.eu.${"x".repeat(80)}`;
  const spec = {
    name,
    workers: ["gpu.large", `${"y".repeat(90)}z`, "y".repeat(90)].map((pool) => ({ name: pool, replicas: 1 })),
  };
  const davit = await harness();
  const { machines } = await davit.apply(spec);
  expect(machines.map(({ node }) => node)).toEqual(["Ready", "Ready", "Ready", "Ready"]);
  expect(new Set(davit.serverNames()).size).toBe(4);
  for (const each of davit.serverNames()) expect(each).toMatch(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/);
  await davit.expectSettled(spec);
});

test("credentials for another project stop every command before a write", async () => {
  const davit = await harness();
  await davit.apply({}, { until: "prerequisites" });
  davit.sandbox.requests.length = 0;
  const cloud = await davit.cloud("sandbox-other");
  for (const command of [davit.plan, davit.apply, davit.destroy, davit.status]) {
    expect(await failureOf(command({}, { cloud }))).toMatchObject({ code: "project-mismatch" });
  }
  expect(davit.writes()).toEqual([]);
});

test("with the store lost, list, status and destroy work, and nothing mints new keys", async () => {
  const davit = await harness({ spec: HA });
  const { endpoint } = await davit.apply();
  const lost = { state: join(davit.folder, "empty") };

  expect(await failureOf(davit.apply({}, lost))).toMatchObject({ code: "keys-missing" });
  expect(await failureOf(kubeconfig("dev", { ...davit.options, ...lost }))).toMatchObject({ code: "keys-missing" });
  const { clusters } = await list({ ...davit.options, ...lost });
  expect(clusters).toMatchObject([{ name: "dev", controlPlane: 3, workers: 2, version: "v1.34.3", inStore: false }]);
  const seen = await davit.status({}, lost);
  expect(seen.endpoint).toEqual(endpoint);
  expect(codesOf(seen)).toEqual(["keys-missing"]);
  await davit.destroy({}, lost);
  expect(davit.sandbox.inventory()).toEqual(davit.before);
});

test("a cluster made after one of its name was destroyed elsewhere gets new keys", async () => {
  const davit = await harness();
  const authority = async () =>
    (await kubeconfig("dev", davit.options)).kubeconfig.reveal().match(/authority-data: .*/)[0];
  await davit.apply({}, { until: "prerequisites" });
  const first = await authority();
  await davit.destroy({}, { state: join(davit.folder, "elsewhere") });
  await davit.apply({}, { until: "prerequisites" });
  expect(await authority()).not.toBe(first);
  expect(readdirSync(davit.options.state)).toHaveLength(1);
});
