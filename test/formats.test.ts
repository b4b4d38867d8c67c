// These marks lie in users' clouds. Never edit a fixture: add one for a new format, and go on reading the old.
import { expect, test } from "vitest";
import { MINUTE } from "../src/base/clock.ts";
import { list } from "../src/lifecycle/list.ts";
import v1 from "./fixtures/cloud-formats-v1.json" with { type: "json" };
import { failureOf } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";

const ID = "0123456789ab";

/** Builds the fixture's cluster with bare requests, as a past release left it. */
async function buildByHand(davit, { make, neutron, nova, octavia, cinder, boot, networkId }) {
  const as = (role, name = "dev") => ({ name, description: v1.descriptions[role] });
  await make("security_group", v1.anchor);
  for (const role of ["controlPlaneGroup", "workersGroup"]) await make("security_group", as(role));
  const { id: network_id } = await make("network", as("network"));
  const { id: subnet_id } = await make("subnet", { ...as("subnet"), network_id, ip_version: 4, cidr: "10.6.0.0/24" });
  const router = await make("router", { ...as("router"), external_gateway_info: { network_id: networkId("public") } });
  await neutron(`PUT /routers/${router.id}/add_router_interface`, { subnet_id });
  const endpoint = await make("port", { ...as("endpoint"), network_id });
  const { description } = endpoint;
  await make("floatingip", { description, floating_network_id: networkId("public"), port_id: endpoint.id });
  await octavia("POST /loadbalancers", { loadbalancer: { ...as("endpoint"), vip_port_id: endpoint.id } });
  await nova("POST /os-server-groups", { server_group: { name: v1.serverGroup, policy: "soft-anti-affinity" } });
  await cinder("POST /volumes", { volume: { ...v1.volume, size: 1 } });
  const port = await make("port", { ...as("machinePort", v1.server.name), network_id });
  await boot({ ...v1.server, networks: [{ port: port.id }] });
  davit.clock.advance(MINUTE);
  return endpoint;
}

test("a cluster in the first format is listed, described and destroyed, and what it borrowed is put back", async () => {
  const davit = await harness();
  const hand = await davit.byHand();
  const group = await hand.make("security_group", { name: "mine" });
  const lent = await hand.make("port", {
    network_id: (await hand.makeSubnet()).network_id,
    security_groups: [group.id],
  });
  const before = davit.sandbox.inventory();
  const endpoint = await buildByHand(davit, hand);

  const { clusters } = await list(davit.options);
  expect(clusters).toMatchObject([{ name: "dev", id: ID, initialised: true, controlPlane: 1, version: "v1.34.3" }]);
  expect(await davit.status()).toMatchObject({
    endpoint: { type: "loadBalancer", portID: endpoint.id, floatingIP: expect.any(String) },
    machines: [{ name: v1.server.name, pool: "control-plane", state: "ACTIVE" }],
  });
  await hand.neutron(`PUT /ports/${lent.id}`, { port: { security_groups: [] } });
  await hand.neutron(`PUT /ports/${lent.id}/tags`, { tags: [v1.borrowed.tag, v1.borrowed.formerGroup + group.id] });
  expect(davit.sandbox.inventory()).toMatchObject({ volumes: [v1.volume], serverGroups: [{ name: v1.serverGroup }] });
  await davit.destroy();
  expect(davit.sandbox.inventory()).toEqual(before);
});

test("this release writes that format, but for the anchor, which counts the record's generations", async () => {
  const davit = await harness({ spec: { workers: [], machineDefaults: { rootVolume: { size: 20 } } } });
  await davit.apply({}, { until: "servers" });
  const [{ id }] = (await list(davit.options)).clusters;
  const held = JSON.parse(JSON.stringify(davit.sandbox.inventory()).replaceAll(id, ID));

  const marks = Object.values(held).flatMap((all) => all.map(({ description }) => description));
  expect(new Set(marks.filter((mark) => mark?.includes("cluster=")))).toEqual(new Set(Object.values(v1.descriptions)));
  expect(marks).toContainEqual(
    expect.stringMatching(/^davit\/v2 id=0123456789ab ca=\w{16} phase=created protect=false record=2\.\w{6}$/),
  );
  expect(held).toMatchObject({ servers: [v1.server], volumes: [v1.volume], serverGroups: [{ name: v1.serverGroup }] });
});

test("an anchor from a newer release stops apply and destroy before any write", async () => {
  const davit = await harness();
  await (await davit.byHand()).make("security_group", { ...v1.anchor, description: `davit/v3 id=${ID}` });
  davit.sandbox.requests.length = 0;
  for (const call of [davit.apply, davit.destroy])
    expect(await failureOf(call())).toMatchObject({ code: "anchor-unreadable" });
  expect(davit.writes()).toEqual([]);
});
