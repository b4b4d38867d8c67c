import { expect, test } from "vitest";
import { failureOf } from "../../test/support/cluster-file.ts";
import { harness } from "../../test/support/harness.ts";
import { routedNetwork } from "../../test/support/routed-network.ts";
import { endpoints } from "../cli/init/propose.ts";
import { survey } from "../cli/init/survey.ts";
import { savePlan } from "../lifecycle/plan.ts";
import { applyPlan } from "../lifecycle/saved-plan.ts";

const onOVN = (network, profile = {}) =>
  harness({ profile: { base: "ovn", ...profile }, spec: { workers: [], network } });
const aboutRouter = ({ problems }) => problems.filter(({ code }) => code === "router-missing");

async function bareNetwork({ neutron }, more = {}) {
  const network = await neutron.networks.create({ name: "bare" });
  return neutron.subnets.create({ name: "bare", network_id: network.id, ip_version: 4, cidr: "10.8.0.0/24", ...more });
}

test("an OVN endpoint is refused before any write, until a router is the subnet's gateway", async () => {
  const davit = await onOVN({ existing: "bare" });
  const os = await davit.client();
  const subnet = await bareNetwork(os);
  const router = await os.neutron.routers.create({ name: "theirs" });
  const fixed_ips = [{ subnet_id: subnet.id, ip_address: "10.8.0.254" }];
  const writes = davit.writes().length;

  await expect(davit.apply()).rejects.toMatchObject({ code: "router-missing" });
  expect(davit.writes()).toHaveLength(writes);

  const aside = await os.neutron.ports.create({ network_id: subnet.network_id, fixed_ips });
  await os.neutron.routers.addInterface(router.id, { port_id: aside.id });
  expect(aboutRouter(await davit.plan())).toMatchObject([{ severity: "error", path: ["spec", "endpoint", "type"] }]);

  await os.neutron.routers.removeInterface(router.id, { port_id: aside.id });
  await os.neutron.routers.addInterface(router.id, { subnet_id: subnet.id });
  expect(aboutRouter(await davit.plan())).toEqual([]);
});

test("on another project's network it is a warning, which the failure repeats, and destroy leaves nothing", async () => {
  const davit = await onOVN({ existing: "provider" });
  expect(aboutRouter(await davit.plan())).toMatchObject([{ severity: "warning" }]);

  const { problems } = await failureOf(davit.apply());

  expect(problems.map(({ code }) => code)).toEqual(["kubernetes-unreachable", "router-missing"]);
  for (const outcome of [{ problems }, await davit.plan()])
    expect(aboutRouter(outcome)).toMatchObject([{ hint: expect.stringContaining("destroy the cluster") }]);
  await davit.destroy();
  expect(davit.sandbox.inventory()).toEqual(davit.before);
});

test("Davit's own network has its router, and a mistyped external network is only that", async () => {
  const davit = await onOVN({});
  expect(aboutRouter(await davit.plan())).toEqual([]);
  expect(aboutRouter(await davit.plan({ network: { externalNetwork: "pubilc" } }))).toEqual([]);
});

test("without an external network, the user adds the router after the prerequisites", async () => {
  const davit = await onOVN({ externalNetwork: false });
  const { neutron } = await davit.client();
  expect(aboutRouter(await davit.plan())).toMatchObject([
    { severity: "error", hint: expect.stringContaining("--until prerequisites") },
  ]);

  await davit.apply({}, { until: "prerequisites" });
  expect(aboutRouter(await davit.plan())).toMatchObject([{ severity: "error" }]);
  const router = await neutron.routers.create({ name: "theirs" });
  await neutron.routers.addInterface(router.id, { subnet_id: davit.sandbox.state.loadBalancers[0].vip_subnet_id });

  expect(aboutRouter(await davit.plan())).toEqual([]);
});

test("a saved plan that stops before the endpoint is called needs no router either", async () => {
  const davit = await onOVN({ externalNetwork: false });
  const { saved } = await savePlan(davit.file(), { ...davit.options, until: "prerequisites" });

  await applyPlan(saved, davit.options);

  expect(davit.sandbox.state.loadBalancers).toHaveLength(1);
});

test("on a subnet without a gateway, any router will do", async () => {
  const davit = await onOVN({ existing: "bare" });
  const os = await davit.client();
  const { network_id } = await bareNetwork(os, { gateway_ip: null });
  expect(aboutRouter(await davit.plan())).toHaveLength(1);

  const [router, port] = [await os.neutron.routers.create({}), await os.neutron.ports.create({ network_id })];
  await os.neutron.routers.addInterface(router.id, { port_id: port.id });

  expect(aboutRouter(await davit.plan())).toEqual([]);
});

test("an amphora needs no router", async () => {
  const davit = await onOVN({ existing: "provider" }, { providers: ["ovn", "amphora"] });
  expect(aboutRouter(await davit.plan())).toEqual([]);
  expect((await davit.apply()).machines).toMatchObject([{ node: "Ready" }]);
});

test("behind another endpoint, a new cluster's plan says that Services will not answer", async () => {
  const davit = await onOVN({ existing: "provider" });
  const node = { endpoint: { type: "node" } };
  const elsewhere = { addons: { cloudConfig: { loadBalancer: { "subnet-id": "another" } } } };

  expect(aboutRouter(await davit.plan(node))).toMatchObject([
    { severity: "note", message: expect.stringContaining("LoadBalancer Services") },
  ]);
  expect(aboutRouter(await davit.plan({ ...node, ...elsewhere }))).toEqual([]);
  expect(aboutRouter(await davit.plan({ ...node, addons: { cloudController: "none" } }))).toEqual([]);
  await davit.apply(node);
  expect(aboutRouter(await davit.plan(node))).toEqual([]);
});

test("init prefers an OVN balancer only where it sees or creates the router, or nothing else fits", async () => {
  const os = await (await onOVN({})).client();
  await Promise.all([bareNetwork(os), routedNetwork(os, "site")]);
  const cloud = await survey(os);

  const proposed = (...args) => endpoints(cloud, ...args).map(({ value }) => value);

  expect([undefined, "site", "bare"].flatMap((name) => proposed(name))).toEqual([
    "loadBalancer",
    "loadBalancer",
    "vip",
  ]);
  expect(proposed("provider")).toEqual(["node", "loadBalancer"]);
  expect(proposed("provider", 3)).toEqual(["loadBalancer"]);
});
