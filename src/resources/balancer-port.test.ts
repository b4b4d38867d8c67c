import { expect, test } from "vitest";
import { errorsOf, failureOf, summary } from "../../test/support/cluster-file.ts";
import { harness } from "../../test/support/harness.ts";
import { momentsOf, outlineOf } from "../../test/support/outline.ts";
import { routedNetwork } from "../../test/support/routed-network.ts";
import { MINUTE } from "../base/clock.ts";
import { discard } from "../sandbox/cloud.ts";

const SERVERS = { until: "servers" };
const PREREQUISITES = { until: "prerequisites" };
const onOVN = (spec = {}) => harness({ profile: "ovn", spec: { workers: [], ...spec } });

function expectServing({ sandbox: { state } }, address) {
  expect(state.loadBalancers).toMatchObject([{ vip_address: address, provisioning_status: "ACTIVE" }]);
  expect(state.floatingIPs).toMatchObject([{ port_id: state.loadBalancers[0].vip_port_id }]);
  expect([state.listeners.length, state.healthMonitors.length, state.members.length]).toEqual([1, 1, 1]);
}

test("OVN makes the port before any machine's, and gets the floating IP only once it is ACTIVE", async () => {
  const davit = await onOVN({ endpoint: { fixedIP: "10.6.0.3" } });
  const seen = [];
  davit.sandbox.faults.intercept(({ method, path }, phase) => {
    if (phase === "before" && method === "POST" && /\/(floatingips|ports)$/.test(path)) {
      seen.push(davit.sandbox.state.loadBalancers[0]?.provisioning_status);
    }
  });

  await davit.apply({}, SERVERS);

  expect(seen).toEqual(["ACTIVE", "ACTIVE"]);
  expectServing(davit, "10.6.0.3");
});

test("a create that is cut off at any write is finished by the next apply, or undone by destroy", async () => {
  const davit = await onOVN();
  const { moments } = await momentsOf(davit, () => davit.apply({}, SERVERS));
  const whole = outlineOf(davit);
  for (const { title, rewind } of moments) {
    rewind();
    await davit.apply({}, SERVERS);
    expect(outlineOf(davit), title).toEqual(whole);
    rewind();
    await davit.destroy();
    expect(davit.sandbox.inventory(), title).toEqual(davit.before);
  }
});

test.for(["loadbalancers", "listeners", "pools", "healthmonitors"])(
  "a lost reply for %s makes no twin",
  async (what) => {
    const davit = await onOVN();
    const fault = davit.sandbox.faults.loseReply({ method: "POST", path: `/${what}` });
    const { endpoint } = await davit.apply({}, SERVERS);
    expect(fault.hits).toBe(1);
    expectServing(davit, endpoint.privateIP);
  },
);

test.for(["has", "has lost"])("a balancer in ERROR that %s its port is made anew at its address", async (has) => {
  const davit = await onOVN();
  const { endpoint } = await davit.apply({}, SERVERS);
  davit.sandbox.state.loadBalancers[0].provisioning_status = "ERROR";
  if (has === "has lost") await (await davit.client()).neutron.ports.delete(endpoint.portID);

  expect(summary(await davit.apply({}, SERVERS))).toContain("replace loadBalancer dev-api");

  expectServing(davit, endpoint.privateIP);
  await davit.expectSettled({}, SERVERS);
});

test("a working balancer whose port someone deleted is reported, and left alone", async () => {
  const davit = await onOVN();
  const { endpoint } = await davit.apply({}, SERVERS);
  discard(davit.sandbox.state.ports, ({ id }) => id === endpoint.portID);
  const [{ id }] = davit.sandbox.state.loadBalancers;

  expect(await failureOf(davit.apply({}, SERVERS))).toMatchObject({ code: "load-balancer-failed" });
  expect(davit.sandbox.state.loadBalancers).toMatchObject([{ id }]);
});

test.for([
  ["10.6.0.2", ["10.6.0.3-10.6.0.254"]],
  ["10.6.0.3", ["10.6.0.2-10.6.0.2", "10.6.0.4-10.6.0.254"]],
  ["10.6.0.254", ["10.6.0.2-10.6.0.253"]],
])("a new subnet keeps %s from Neutron's own ports", async ([fixedIP, pools]) => {
  const davit = await onOVN({ endpoint: { fixedIP } });
  await davit.apply({}, SERVERS);
  expectServing(davit, fixedIP);
  const { allocation_pools } = davit.sandbox.state.subnets.find(({ name }) => name === "dev-ipv4");
  expect(allocation_pools.map(({ start, end }) => `${start}-${end}`)).toEqual(pools);
});

test("an address that another port has taken in the meantime is refused at once", async () => {
  const davit = await onOVN({ endpoint: { fixedIP: "10.6.0.9" } });
  await davit.apply({}, PREREQUISITES);
  const { id, network_id } = davit.sandbox.state.subnets.find(({ name }) => name === "dev-ipv4");
  const { neutron, octavia } = await davit.client();
  await octavia.loadBalancers.delete(davit.sandbox.state.loadBalancers[0].id, { cascade: true });
  davit.clock.advance(MINUTE);
  await neutron.ports.create({ network_id, fixed_ips: [{ subnet_id: id, ip_address: "10.6.0.9" }] });
  expect(await failureOf(davit.apply({}, SERVERS))).toMatchObject({ code: "address-in-use" });
  expect(davit.sandbox.requests.filter((each) => each.status === 500)).toHaveLength(1);
});

test("destroy spares the port of someone's balancer, and clears those that the provider leaves behind", async () => {
  const davit = await onOVN();
  const { machines } = await davit.apply({}, SERVERS);
  const { octavia, neutron, nova } = await davit.client();
  const { state } = davit.sandbox;
  const [{ vip_subnet_id }] = state.loadBalancers;
  const theirs = await octavia.loadBalancers.create({ vip_subnet_id });
  const refused = octavia.loadBalancers.create({ vip_subnet_id, listeners: [{ protocol: "HTTP", protocol_port: 80 }] });
  await expect(refused).rejects.toMatchObject({ status: 501 });
  await nova.servers.delete(machines[0].id);
  await neutron.ports.delete((await neutron.ports.list({ name: machines[0].name }))[0].id);
  await octavia.setMembers(state.pools[0].id, []);
  davit.clock.advance(MINUTE);

  expect(errorsOf(await failureOf(davit.destroy()))).toMatchObject([
    { code: "delete-blocked", message: expect.stringContaining(`ovn-lb-vip-${theirs.id}`) },
  ]);
  expect(await neutron.ports.get(theirs.vip_port_id)).toBeDefined();

  await octavia.loadBalancers.delete(theirs.id);
  davit.clock.advance(MINUTE);
  expect((await neutron.ports.list()).filter(({ name }) => name.startsWith("ovn-lb-"))).toHaveLength(2);
  await davit.destroy();
  expect(davit.sandbox.inventory()).toEqual(davit.before);
});

test("preflight names what OVN cannot take, and knows the cluster's own port", async () => {
  const davit = await onOVN({ network: { existing: "site" } });
  const site = await routedNetwork(await davit.client(), "site");
  await site.reserve("10.9.0.20");
  const loadBalancer = { flavorID: "00000000-0000-4000-8000-000000000000", zone: "az1" };

  const errors = errorsOf(await davit.plan({ endpoint: { existingPort: "10.9.0.20", loadBalancer } }));

  expect(errors.map(({ code, path }) => `${code} ${path.at(-1)}`).sort()).toEqual(
    ["existingPort", "flavorID", "zone"].map((field) => `provider-unsupported ${field}`),
  );
  const fixed = { endpoint: { fixedIP: "10.9.0.21" } };
  await davit.apply(fixed, PREREQUISITES);
  await davit.expectSettled(fixed, PREREQUISITES);
});
