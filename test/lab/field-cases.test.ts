import { expect, onTestFinished, test } from "vitest";
import { errorsOf, failureOf } from "../support/cluster-file.ts";
import { byHand, eventually, labCluster } from "../support/lab.ts";

const BLANK = { machineDefaults: { image: "blank-image" } };
const SERVERS = { until: "servers" };

test("preflight reads the real extensions, Octavia's version and the catalog's addresses", async () => {
  const os = await byHand();
  const davit = labCluster("able", { ...BLANK, tags: ["a"], endpoint: { allowedCIDRs: ["192.0.2.0/24"] } });

  expect(await os.octavia.version()).toBeGreaterThanOrEqual(14);
  expect(errorsOf(await davit.plan({}, SERVERS))).toEqual([]);
  const covering = { kubernetes: { podCIDRs: ["192.0.0.0/16"] }, addons: { cloudController: "inCluster" } };
  expect(errorsOf(await davit.plan(covering, SERVERS))).toMatchObject([
    { code: "range-conflict", message: expect.stringContaining("Keystone's endpoint") },
  ]);
});

test("of the groups named default that an administrator sees, the project's own is taken", async () => {
  await (await byHand()).neutron.securityGroups.list();
  const admin = await byHand("lab-admin");
  const davit = labCluster("admins", { machineDefaults: { image: "blank-image", securityGroups: ["default"] } });

  expect((await admin.neutron.securityGroups.list({ name: "default" })).length).toBeGreaterThan(1);
  expect(errorsOf(await davit.plan({}, { ...SERVERS, cloud: admin.config }))).toEqual([]);
});

test("destroy clears routes and spare ports, names a lock and a snapshot, and finishes once they are gone", async () => {
  const os = await byHand();
  const { routers, ports, networks } = os.neutron;
  const workers = [{ name: "general", volumes: [{ name: "data", size: 1 }] }];
  const davit = labCluster("stuck", { ...BLANK, endpoint: { type: "vip" }, workers });
  const { machines, network } = await davit.apply({}, SERVERS);
  const act = (json) =>
    os.service("compute").write({ method: "POST", path: `/servers/${machines[0].id}/action`, json });

  const [router] = await routers.list({ name: "stuck" });
  await routers.update(router.id, { routes: [{ destination: "10.244.1.0/24", nexthop: "10.6.0.250" }] });
  await ports.create({ network_id: network.id, name: "spare" });
  const [{ id: volume_id }] = await os.cinder.volumes.list({ name: "stuck-general-1.volume-data" });
  const snapshot = await os.cinder.snapshots.create({ volume_id, name: "before-patching", force: true });
  async function letGo() {
    await os.cinder.snapshots.delete(snapshot.id);
    await eventually(() => os.cinder.snapshots.get(snapshot.id)).toBeUndefined();
    if (await os.nova.servers.get(machines[0].id)) await act({ unlock: null });
  }
  onTestFinished(letGo);
  await eventually(() => os.cinder.snapshots.get(snapshot.id), 1).toMatchObject({ status: "available" });
  await act({ lock: null });

  expect(errorsOf(await failureOf(davit.destroy())).map(({ message }) => message)).toEqual([
    "The server stuck-control-plane-1 was not deleted: it is locked.",
    expect.stringMatching(/stuck-general-1.volume-data was not deleted: it has the snapshot before-patching/),
  ]);
  expect([await os.nova.servers.get(machines[1].id), await routers.get(router.id)]).toEqual([undefined, undefined]);

  await letGo();
  await davit.destroy();
  expect([await networks.get(network.id), await os.cinder.volumes.get(volume_id)]).toEqual([undefined, undefined]);
});
