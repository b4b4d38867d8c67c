// Clouds that lack something, have something odd, or are partly down.
import { describe, expect, test } from "vitest";
import { MINUTE } from "../src/base/clock.ts";
import { backup } from "../src/lifecycle/backup.ts";
import { repair } from "../src/lifecycle/repair.ts";
import { PROFILES } from "../src/sandbox/profiles.ts";
import { codesOf, errorsOf, failureOf } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";
import { routedNetwork } from "./support/routed-network.ts";
import { running } from "./support/running.ts";

const without = (alias) => ({ extensions: PROFILES.default.extensions.filter((each) => each !== alias) });
const pool = (fields) => ({ workers: [{ name: "general", replicas: 1, ...fields }] });

async function loseServer(davit, name) {
  await (await davit.byHand()).nova(`DELETE /servers/${davit.server(name).id}`);
  davit.clock.advance(MINUTE);
}

describe("what the cloud cannot do is named before any write", () => {
  test.each([
    ["standard-attr-tag", "spec.tags", { tags: ["team-a"] }],
    ["standard-attr-tag", "spec.endpoint.floatingIP", { endpoint: { floatingIP: "203.0.113.77" } }],
    ["standard-attr-description", "spec", {}],
    [
      "allowed-address-pairs",
      "spec.machineDefaults.allowedAddressPairs",
      { machineDefaults: { allowedAddressPairs: ["10.1.0.0/16"] } },
    ],
    [
      "binding",
      "spec.workers[0].networks[0].vnicType",
      pool({ networks: [{ network: "provider", vnicType: "direct" }] }),
    ],
  ])("Neutron's %s, for %s", async (alias, field, spec) => {
    const davit = await harness({ profile: without(alias), spec });

    const missing = errorsOf(await failureOf(davit.apply())).filter(({ code }) => code === "extension-missing");

    expect(missing).toMatchObject([
      { message: `${field} needs Neutron's extension ${alias}, which this cloud lacks.` },
    ]);
    expect(davit.writes()).toEqual([]);
  });

  test("security groups", async () => {
    const davit = await harness({ profile: without("security-group") });
    davit.sandbox.faults.fail({ path: "/security-groups", times: Infinity }, { status: 404 });

    expect(await failureOf(davit.apply())).toMatchObject({ code: "extension-missing" });
  });

  test.each([
    [5, "spec.tags", { tags: ["team-a"] }],
    [6, "spec.endpoint.loadBalancer.flavorID", { endpoint: { loadBalancer: { flavorID: crypto.randomUUID() } } }],
    [12, "spec.endpoint.allowedCIDRs", { endpoint: { allowedCIDRs: ["192.0.2.0/24"] } }],
    [14, "spec.endpoint.loadBalancer.zone", { endpoint: { loadBalancer: { zone: "az1" } } }],
  ])("Octavia's 2.%i, for %s", async (minor, field, spec) => {
    const davit = await harness({ profile: { octaviaVersion: minor - 1 }, spec });

    expect(errorsOf(await failureOf(davit.apply()))).toMatchObject([
      { code: "api-too-old", message: expect.stringContaining(field) },
    ]);
    expect(davit.writes()).toEqual([]);
    davit.sandbox.profile.octaviaVersion = minor;
    expect(errorsOf(await davit.plan())).toEqual([]);
  });

  test("also when the field is added to a cluster that exists", async () => {
    const davit = await harness({ profile: { octaviaVersion: 11, novaVersion: 38 }, spec: { workers: [] } });
    await davit.apply({}, { until: "servers" });

    const { problems } = await davit.plan(
      { tags: ["a"], endpoint: { allowedCIDRs: ["192.0.2.0/24"] } },
      { until: "servers" },
    );

    const tooOld = problems
      .filter(({ code }) => code === "api-too-old")
      .map(({ severity, path }) => [severity, path.at(-1)]);
    expect(tooOld.sort()).toEqual([
      ["error", "allowedCIDRs"],
      ["warning", "tags"],
    ]);
  });
});

test("among providers that Davit does not know, the cloud's default is used, and cloud.conf names it", async () => {
  const profile = { providers: ["noop_driver", "other", "vendor"], defaultProvider: "vendor" };
  const davit = await running({ workers: [] }, { profile });

  expect(davit.sandbox.state.loadBalancers).toMatchObject([{ provider: "vendor" }]);
  const { data } = davit
    .cluster()
    .objects("Secret")
    .find(({ metadata }) => metadata.name === "cloud-config");
  expect(atob(data["cloud.conf"])).toMatch(/lb-provider ?= ?"?vendor/);
  await davit.expectSettled();
});

test("an administrator, who sees every project's networks and groups, gets the project's own", async () => {
  const spec = { network: { existing: "site" }, machineDefaults: { securityGroups: ["default"] }, workers: [] };
  const davit = await harness({ spec });
  const other = await davit.byHand("sandbox-other");
  await other.neutron("POST /networks", { network: { name: "site" } });
  await other.neutron("GET /security-groups");
  const os = await davit.client();
  const { network } = await routedNetwork(os, "site");
  const [own] = await os.neutron.securityGroups.list({ name: "default" });
  davit.sandbox.profile.roles.push("admin");
  expect(await os.neutron.securityGroups.list({ name: "default" })).toHaveLength(2);

  await davit.apply({}, { until: "servers" });

  expect(davit.sandbox.state.ports.find(({ name }) => name === "dev-control-plane-1")).toMatchObject({
    network_id: network.id,
    security_groups: expect.arrayContaining([own.id]),
  });
});

test.each([
  ["podCIDRs", { kubernetes: { podCIDRs: ["172.20.0.0/16"] } }],
  ["serviceCIDRs", { kubernetes: { serviceCIDRs: ["172.20.0.0/16"] } }],
  ["cidrs", { network: { cidrs: ["172.20.0.0/16"] } }],
])("%s that cover one of the cloud's own endpoints are refused, if a pod would call the cloud", async (field, spec) => {
  const davit = await harness({ spec });
  // A plan with no volumes does not call it.
  const cloud = { ...davit.options.cloud, endpointOverrides: { "block-storage": "http://172.20.0.5:8776" } };
  const conflicts = async (more) => errorsOf(await davit.plan(more, { cloud })).map(({ message }) => message);

  expect(await conflicts({})).toEqual([
    expect.stringContaining(`${field} (172.20.0.0/16) covers 172.20.0.5, the address of Cinder's endpoint`),
  ]);
  expect(await conflicts({ addons: { cloudController: "none" } })).toEqual([]);
});

test("a zone that is unavailable is passed over, and is an error only for a pool that has no other", async () => {
  const spread = pool({ replicas: 3, zones: ["az1", "az2", "az3"] });
  const davit = await running(spread);
  const zones = () =>
    davit
      .serverNames()
      .slice(1)
      .map((name) => davit.server(name)["OS-EXT-AZ:availability_zone"])
      .sort();
  davit.sandbox.profile.unavailableZones = ["az3"];

  await loseServer(davit, "dev-general-1");
  expect(codesOf(await repair("dev", davit.options))).toContain("zone-unavailable");
  expect(zones()).toEqual(["az1", "az2", "az3"]);

  await loseServer(davit, "dev-general-3");
  await repair("dev", davit.options);
  expect(zones()).toEqual(["az1", "az1", "az2"]);
  await davit.expectSettled();

  const more = (replicas) => ({ workers: [...spread.workers, { name: "east", replicas, zones: ["az3"] }] });
  expect(errorsOf(await davit.plan(more(0)))).toEqual([]);
  expect(errorsOf(await davit.plan(more(1)))).toMatchObject([{ code: "zone-unavailable" }]);
});

test("a credential that was deleted with its maker is reported, and a colleague's apply makes a new one", async () => {
  const davit = await running({ workers: [] });
  const { state } = davit.sandbox;
  const { id } = state.users.find(({ name }) => name === "demo");
  state.users = state.users.filter((each) => each.id !== id);
  state.applicationCredentials = state.applicationCredentials.filter(({ user_id }) => user_id !== id);
  const colleague = { cloud: await davit.cloud("sandbox-colleague") };

  const status = await davit.status({}, colleague);
  expect([status.healthy, codesOf(status)]).toEqual([false, ["cluster-credential-lost"]]);

  await davit.apply({}, colleague);
  expect(await davit.status({}, colleague)).toMatchObject({
    healthy: true,
    credentialOwner: "colleague",
    problems: [],
  });
});

describe("while a service is down", () => {
  test("without Octavia, workers are repaired and added, and what needs the balancer is refused", async () => {
    const davit = await running(pool());
    const balancer = () => structuredClone([davit.sandbox.state.loadBalancers, davit.sandbox.state.members]);
    const before = balancer();
    const outage = davit.sandbox.faults.fail({ service: "load-balancer", times: Infinity }, { status: 503 });

    await loseServer(davit, "dev-general-1");
    expect(codesOf(await repair("dev", davit.options))).toContain("cloud-unavailable");
    const grown = pool({ replicas: 2 });
    await davit.apply(grown);
    await backup("dev", davit.options);
    expect(codesOf(await davit.status())).toContain("cloud-unavailable");
    expect(davit.serverNames()).toEqual(["dev-control-plane-1", "dev-general-1", "dev-general-2"]);

    davit.sandbox.requests.length = 0;
    for (const edit of [{ controlPlane: { replicas: 3 } }, { endpoint: { allowedCIDRs: ["192.0.2.0/24"] } }])
      expect(await failureOf(davit.apply({ ...pool({ replicas: 3 }), ...edit }))).toMatchObject({
        code: "cloud-unavailable",
      });
    expect([davit.writes(), balancer()]).toEqual([[], before]);
    outage.remove();
    await davit.expectWhole(grown);
  });

  test("without Cinder, a cluster that has only its CSI driver grows", async () => {
    const davit = await running({ workers: [], addons: { cinderCSI: true } });
    davit.sandbox.faults.fail({ service: "volume", times: Infinity }, { status: 503 });

    expect((await davit.apply(pool())).machines).toMatchObject([{ node: "Ready" }, { node: "Ready" }]);
  });

  test("without Cinder, only the machines that have volumes wait", async () => {
    const workers = [{ name: "general" }, { name: "db", volumes: [{ name: "data", size: 1 }] }];
    const davit = await running({ workers });
    const outage = davit.sandbox.faults.fail({ service: "volume", times: Infinity }, { status: 503 });

    await loseServer(davit, "dev-general-1");
    await repair("dev", davit.options);
    expect(await failureOf(davit.apply(pool()))).toMatchObject({ code: "cloud-unavailable" });

    expect(davit.serverNames()).toEqual(["dev-control-plane-1", "dev-db-1", "dev-general-1"]);
    outage.remove();
    await davit.expectWhole();
  });
});
