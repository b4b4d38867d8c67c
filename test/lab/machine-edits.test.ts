import { expect, onTestFinished, test } from "vitest";
import { followingServers, listServers } from "../../src/resources/server-listing.ts";
import { summary } from "../support/cluster-file.ts";
import { byHand, eventually, labCluster } from "../support/lab.ts";

const SERVERS = { until: "servers" };

test("groups, address pairs and metadata change on a standing server, and another spelling changes nothing", async () => {
  const os = await byHand();
  const group = async (name) => {
    const { id } = await os.neutron.securityGroups.create({ name: `edits-${name}` });
    onTestFinished(() => os.neutron.securityGroups.delete(id));
    return id;
  };
  const [old, next, theirs] = [await group("old"), await group("next"), await group("theirs")];
  const davit = labCluster("edits", { endpoint: { type: "vip" }, machineDefaults: { image: "blank-image" } });
  const metadata = { "cost centre": "1", "report.json": "a", kept: "old" };
  const before = { securityGroups: ["edits-old"], allowedAddressPairs: ["10.9.0.1", "10.9.1.0/24"], metadata };
  const { machines, endpoint } = await davit.apply({ machineDefaults: before }, SERVERS);
  const [{ id, name }] = machines;
  const portNow = async () => (await os.neutron.ports.list({ device_id: id }))[0];
  const port = await portNow();
  await os.neutron.ports.update(port.id, {
    security_groups: [...port.security_groups, theirs],
    allowed_address_pairs: [...port.allowed_address_pairs, { ip_address: "10.9.0.99" }],
  });
  await os.nova.servers.setMetadata(id, { theirs: "1" });

  const after = { securityGroups: ["edits-next"], allowedAddressPairs: ["10.9.0.2"], metadata: { kept: "new" } };
  const outcome = await davit.apply({ machineDefaults: after }, SERVERS);

  expect(summary(outcome)).toEqual([`update port ${name}`, `update server ${name}`]);
  const { security_groups, allowed_address_pairs } = await portNow();
  const own = port.security_groups.filter((each) => each !== old);
  expect(security_groups.sort()).toEqual([...own, next, theirs].sort());
  expect(allowed_address_pairs.map(({ ip_address }) => ip_address).sort()).toEqual(
    [endpoint.privateIP, "10.9.0.2", "10.9.0.99"].sort(),
  );
  const server = await os.nova.servers.get(id);
  expect(
    Object.entries(server.metadata)
      .filter(([key]) => !key.startsWith("davit"))
      .sort(),
  ).toEqual([
    ["kept", "new"],
    ["theirs", "1"],
  ]);

  const flavor = (await os.nova.flavors.list()).find((each) => each.name === "m1.medium").id;
  const respelt = {
    ...after,
    flavor,
    image: server.image.id,
    securityGroups: [next],
    allowedAddressPairs: ["10.9.0.2/32"],
  };
  davit.writes.length = 0;
  for (const readOnly of [true, false])
    expect(summary(await davit.plan({ machineDefaults: respelt }, { ...SERVERS, readOnly }))).toEqual([]);
  expect((await davit.apply({ machineDefaults: respelt }, SERVERS)).applied).toBe(false);
  expect(davit.writes).toEqual([]);

  // A listing of changes alone must keep up with a server that stops, and with one that goes.
  const scope = { os, id: server.metadata["davit.v1.cluster"], prefix: "edits" };
  await followingServers(scope, async () => {
    const states = async () => (await listServers(scope)).map(({ status }) => status);
    expect(await states()).toEqual(["ACTIVE"]);
    await os.nova.servers.stop(id);
    await eventually(states, 0.7).toEqual(["SHUTOFF"]);
    await os.nova.servers.delete(id);
    await eventually(states, 0.7).toEqual([]);
    expect(scope.followed.rounds).toBeLessThan(50);
  });
});
