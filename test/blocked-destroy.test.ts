import { expect, test } from "vitest";
import { MINUTE } from "../src/base/clock.ts";
import { errorsOf, failureOf } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";

async function built(spec = {}) {
  const davit = await harness({ spec });
  const { network } = await davit.apply({}, { until: "servers" });
  const { state } = davit.sandbox;
  const os = await davit.client();
  const names = (all) => all.map(({ name }) => name).filter((name) => name?.includes("dev"));
  return {
    ...davit,
    os,
    state,
    place: { network_id: network.id },
    /** The names of what is left of the cluster. */
    left: () =>
      [
        state.servers,
        state.volumes,
        state.ports,
        state.subnets,
        state.routers,
        state.securityGroups,
        state.loadBalancers,
      ]
        .flatMap(names)
        .sort(),
    async expectFinished() {
      await davit.destroy();
      expect(davit.sandbox.inventory()).toEqual(davit.before);
    },
  };
}

test("a floating IP that policy does not let go is detached and named, and all else goes", async () => {
  const davit = await built();
  davit.sandbox.faults.fail({ method: "DELETE", path: "/floatingips/", times: Infinity }, { status: 403 });

  const { problems } = await davit.destroy();

  const [kept] = davit.state.floatingIPs;
  expect(kept.port_id).toBeNull();
  expect(problems).toMatchObject([
    { code: "floating-ip-kept", message: expect.stringContaining(kept.floating_ip_address) },
  ]);
  expect({ ...davit.sandbox.inventory(), floatingIPs: [] }).toEqual(davit.before);
});

test("a volume that has a snapshot is named with it, all else goes, and the next destroy finishes", async () => {
  const davit = await built({ machineDefaults: { rootVolume: { size: 20 } } });
  const { id: volume_id } = davit.state.volumes.find(({ name }) => name === "dev-general-1.root");
  const snapshot = await davit.os.cinder.snapshots.create({ volume_id, name: "before-patching", force: true });

  expect(errorsOf(await failureOf(davit.destroy()))).toMatchObject([
    { code: "delete-blocked", message: expect.stringMatching(/dev-general-1\.root.*before-patching/) },
  ]);
  expect(davit.left()).toEqual(["davit-anchor-dev", "dev-general-1.root"]);

  await davit.os.cinder.snapshots.delete(snapshot.id);
  await davit.expectFinished();
});

test("a locked server stays whole, is not waited for, and holds back only what it uses", async () => {
  const davit = await built({ machineDefaults: { rootVolume: { size: 20 } } });
  davit.server("dev-general-1").locked = true;
  const began = davit.clock.now();

  expect(errorsOf(await failureOf(davit.destroy()))).toMatchObject([
    { code: "delete-blocked", message: "The server dev-general-1 was not deleted: it is locked." },
  ]);
  expect(davit.clock.now() - began).toBeLessThan(MINUTE);
  const machine = ["dev-general-1", "dev-general-1", "dev-general-1.root"];
  expect(davit.left()).toEqual(["davit-anchor-dev", ...machine, "dev-ipv4", "dev-workers"]);

  davit.server("dev-general-1").locked = false;
  await davit.expectFinished();
});

test("routes, interfaces, a trunk and a spare port on the cluster's resources are cleared, and what they led to stays", async () => {
  const davit = await built();
  const { networks, subnets, routers, ports, trunks, floatingIPs } = davit.os.neutron;
  const [own] = davit.state.routers;
  const side = await networks.create({ name: "side" });
  const subnet = await subnets.create({ network_id: side.id, cidr: "10.77.0.0/24", ip_version: 4 });
  await routers.addInterface(own.id, { subnet_id: subnet.id });
  await routers.update(own.id, { routes: [{ destination: "10.244.1.0/24", nexthop: "10.6.0.50" }] });
  const peer = await routers.create({ name: "peer" });
  await routers.addInterface(peer.id, { port_id: (await ports.create(davit.place)).id });
  const spare = await ports.create(davit.place);
  const address = await floatingIPs.create({
    floating_network_id: own.external_gateway_info.network_id,
    port_id: spare.id,
  });
  await davit.os.nova.servers.delete(davit.server("dev-general-1").id);
  davit.clock.advance(MINUTE);
  await trunks.create({ port_id: (await ports.list({ name: "dev-general-1" }))[0].id });
  const { flavor, image } = davit.server("dev-general-2");
  const neighbour = { name: "db", flavorRef: flavor.id, imageRef: image.id, networks: [{ uuid: side.id }] };
  const { id } = await davit.os.nova.servers.create(neighbour);

  expect(await failureOf(davit.destroy())).toMatchObject({ message: expect.stringContaining(`server ${id}`) });
  expect(await ports.list({ device_id: own.id, network_id: side.id })).toHaveLength(1);
  await davit.os.nova.servers.delete(id);
  davit.clock.advance(MINUTE);
  await davit.destroy();

  expect(davit.left()).toEqual([]);
  const theirs = [routers.get(peer.id), subnets.get(subnet.id), floatingIPs.get(address.id)];
  expect(await Promise.all(theirs)).not.toContain(undefined);
});

test("someone's server on the cluster's network and in its groups is named and left alone", async () => {
  const davit = await built();
  const { neutron, nova } = davit.os;
  const groups = await neutron.securityGroups.list({ name: ["dev-workers", "davit-anchor-dev"] });
  const port = await neutron.ports.create({ ...davit.place, name: "db", security_groups: groups.map(({ id }) => id) });
  const spare = await neutron.ports.create({ ...davit.place, name: "db-vip" });
  const { flavor, image } = davit.server("dev-general-1");
  const { id } = await nova.servers.create({
    name: "db",
    flavorRef: flavor.id,
    imageRef: image.id,
    networks: [{ port: port.id }],
  });

  const messages = errorsOf(await failureOf(davit.destroy())).map(({ message }) => message);

  expect(messages.sort()).toEqual([
    expect.stringMatching(`^The router was not detached .*: it is in use by the port db .*server ${id}`),
    expect.stringMatching(
      `^The security group dev-workers was not deleted: it is in use by the port db .*server ${id}`,
    ),
  ]);
  expect(davit.left()).toEqual(["davit-anchor-dev", "dev", "dev-ipv4", "dev-workers"]);
  expect(await neutron.ports.get(spare.id)).toBeDefined();

  await nova.servers.delete(id);
  davit.clock.advance(MINUTE);
  await davit.expectFinished();
});

test("a volume that someone has attached to a server of their own is named at once", async () => {
  const davit = await built({ workers: [{ name: "general", volumes: [{ name: "data", size: 1 }] }] });
  const { flavor, image } = davit.server("dev-general-1");
  const [provider] = await davit.os.neutron.networks.list({ name: "provider" });
  const rescuer = { name: "rescuer", flavorRef: flavor.id, imageRef: image.id, networks: [{ uuid: provider.id }] };
  const { id } = await davit.os.nova.servers.create(rescuer);
  davit.state.volumes[0].attachments[0].server_id = id;

  expect(errorsOf(await failureOf(davit.destroy()))).toMatchObject([
    { code: "delete-blocked", message: expect.stringContaining("attached to the server rescuer") },
  ]);
  expect(davit.left()).toEqual(["davit-anchor-dev", "dev-general-1.volume-data"]);
});

test.each([
  ["load-balancer", ["dev-api", "dev-api", "dev-ipv4"]],
  ["volume", []],
])("with %s down, the rest goes, and the next destroy finishes", async (service, left) => {
  const davit = await built();
  const outage = davit.sandbox.faults.fail({ service, times: Infinity }, { status: 503 });

  expect(errorsOf(await failureOf(davit.destroy()))).toMatchObject([{ code: "cloud-unavailable" }]);
  expect(davit.left()).toEqual(["davit-anchor-dev", ...left]);

  outage.remove();
  await davit.expectFinished();
});

test("with OVN, the router keeps its gateway while it serves someone's server on another subnet", async () => {
  const davit = await harness({ profile: "ovn", spec: { workers: [] } });
  await davit.apply({}, { until: "servers" });
  const { neutron, nova } = await davit.client();
  const { routers, servers } = davit.sandbox.state;
  const side = await neutron.networks.create({ name: "side" });
  const subnet = await neutron.subnets.create({ network_id: side.id, cidr: "10.77.0.0/24", ip_version: 4 });
  await neutron.routers.addInterface(routers[0].id, { subnet_id: subnet.id });
  const [{ flavor, image }] = servers;
  await nova.servers.create({ name: "db", flavorRef: flavor.id, imageRef: image.id, networks: [{ uuid: side.id }] });

  expect(errorsOf(await failureOf(davit.destroy()))).toMatchObject([{ code: "delete-blocked" }]);
  expect(routers).toMatchObject([{ external_gateway_info: { network_id: expect.any(String) } }]);
});
