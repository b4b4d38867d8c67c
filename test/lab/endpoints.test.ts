import { expect, onTestFinished, test } from "vitest";
import { all } from "../../src/engine/delete.ts";
import { COMBINATIONS, tryCombination } from "../support/endpoints.ts";
import { byHand, labCluster, OVN, projectListing } from "../support/lab.ts";
import { routedNetwork } from "../support/routed-network.ts";

const BLANK = { machineDefaults: { image: "blank-image" } };

// Nine of them hold every pair of choices. DAVIT_TEST_ALL=1 runs all.
const chosen = COMBINATIONS.filter(
  (_, n) => process.env.DAVIT_TEST_ALL || (Math.floor(n / 9) + Math.floor(n / 3) + n) % 3 === 0,
).filter(({ type, address }) => !(OVN && type === "loadBalancer" && address === "existingPort"));

test("each endpoint is created, applied again with no write, and destroyed with no leak", async () => {
  const os = await byHand();
  const before = await projectListing();
  const site = await routedNetwork(os, "combinations");
  const queue = [...chosen.entries()];

  async function work() {
    for (let next = queue.shift(); next; next = queue.shift()) {
      const [slot, combination] = next;
      const davit = labCluster(Object.values(combination).join("-").toLowerCase(), BLANK);
      await tryCombination({ davit, os, site, slot, writes: () => davit.writes.length }, combination);
    }
  }
  await all([work(), work(), work()]);

  await site.remove();
  expect(await projectListing()).toEqual(before);
});

test("an endpoint can have the address that Neutron's own port would draw on a new subnet", async () => {
  const davit = labCluster("second", { ...BLANK, endpoint: { fixedIP: "10.6.0.2" }, workers: [] });
  expect((await davit.apply({}, { until: "servers" })).endpoint.privateIP).toBe("10.6.0.2");
});

test("an external endpoint reserves nothing, and machines get their volumes, networks and groups", async () => {
  const os = await byHand();
  const before = await projectListing();
  const storage = await os.neutron.networks.create({ name: "storage" });
  await os.neutron.subnets.create({ network_id: storage.id, cidr: "10.8.0.0/24", ip_version: 4 });
  const davit = labCluster("rich", {
    tags: ["team-a"],
    kubernetes: { podCIDRs: ["10.244.0.0/16", "fd00:1::/56"], serviceCIDRs: ["10.96.0.0/16", "fd00:2::/112"] },
    network: {
      cidrs: ["10.6.0.0/24", "fd00:6::/64"],
      dns: ["10.6.0.53"],
      mtu: 1400,
      rules: [{ protocol: "4", remoteRoles: ["workers"] }],
    },
    endpoint: { type: "external", host: "api.example.com" },
    machineDefaults: { image: "blank-image", zones: ["az2"], configDrive: true, keypair: "lab" },
    controlPlane: { rootVolume: { size: 1 }, serverGroup: { policy: "anti-affinity" } },
    workers: [
      {
        name: "data",
        volumes: [{ name: "data", size: 1 }],
        networks: [
          { network: "storage", trunk: true },
          { network: "storage", portSecurity: false },
        ],
      },
    ],
  });

  const { endpoint, machines } = await davit.apply({}, { until: "servers" });

  expect(endpoint).toMatchObject({ portID: null, url: "https://api.example.com:6443" });
  const servers = await Promise.all(machines.map(({ id }) => os.nova.servers.get(id)));
  expect(servers.map(({ image, volumes_attached, zone }) => [Boolean(image), volumes_attached.length, zone])).toEqual([
    [false, 1, "az2"],
    [true, 1, "az2"],
  ]);
  expect(await os.neutron.ports.list({ device_id: machines[1].id })).toHaveLength(3);
  expect((await davit.plan({}, { until: "servers" })).changes).toEqual([]);
  await davit.destroy();
  await os.neutron.networks.delete(storage.id);
  expect(await projectListing()).toEqual(before);
});

test("what was changed by hand shows in the plan and is mended", async () => {
  const os = await byHand();
  const davit = labCluster("drift", BLANK);
  const [servers, restricted] = [{ until: "servers" }, { endpoint: { allowedCIDRs: ["192.0.2.0/24"] } }];
  const { endpoint, loadBalancer } = await davit.apply({}, servers);
  const [group] = await os.neutron.securityGroups.list({ name: "drift-control-plane" });
  await os.neutron.securityGroupRules.delete(
    group.security_group_rules.find((rule) => rule.port_range_min === 2379).id,
  );
  const [address] = await os.neutron.floatingIPs.list({ port_id: endpoint.portID });
  await os.neutron.floatingIPs.update(address.id, { port_id: null });
  await os.octavia.setMembers((await os.octavia.loadBalancers.get(loadBalancer.id)).pools[0].id, []);

  const { changes } = await davit.apply(restricted, servers);

  // Under OVN the ranges are rules of the security group.
  expect([...new Set(changes.flatMap(({ fields }) => fields.map(({ field }) => field)))]).toEqual(
    OVN ? ["rule", "port", "members"] : ["rule", "port", "allowedCIDRs", "members"],
  );
  expect((await davit.plan(restricted, servers)).changes).toEqual([]);
  expect((await davit.apply({}, servers)).changes).toMatchObject([{ kind: OVN ? "securityRules" : "loadBalancer" }]);
  expect((await davit.plan({}, servers)).changes).toEqual([]);
});

test("on another project's network, a refused address pair stops the run before any server", async () => {
  const os = await byHand();
  const davit = labCluster("foreign", {
    ...BLANK,
    network: { existing: "provider" },
    endpoint: { type: "vip" },
    workers: [{ name: "general" }],
  });
  onTestFinished(async () => expect(await os.nova.servers.list({ name: "foreign" })).toEqual([]));
  expect((await davit.plan({}, { until: "servers" })).problems).toMatchObject([
    { code: "api-open" },
    { code: "network-foreign" },
  ]);
  await expect(davit.apply({}, { until: "servers" })).rejects.toMatchObject({ code: "address-forbidden" });
});

test("an OVN balancer is refused on the project's network until a router is its gateway", async () => {
  const os = await byHand();
  const { network, subnet, remove } = await routedNetwork(os, "unrouted");
  onTestFinished(remove, 300_000);
  const [{ id: router }] = await os.neutron.routers.list({ name: "unrouted" });
  const davit = labCluster("unrouted", { ...BLANK, network: { existing: network.id } });
  const refusals = async () => (await davit.plan()).problems.filter(({ code }) => code === "router-missing");

  await os.neutron.routers.removeInterface(router, { subnet_id: subnet.id });
  const without = await refusals().finally(() => os.neutron.routers.addInterface(router, { subnet_id: subnet.id }));

  expect(without).toMatchObject(OVN ? [{ severity: "error" }] : []);
  expect(await refusals()).toEqual([]);
});

test("one plan reports a misspelt image, an unknown zone and too little quota, with no write", async () => {
  const davit = labCluster("wrong", {
    machineDefaults: { image: "node-imgae", zones: ["az9"] },
    workers: [{ name: "many", replicas: 600, serverGroup: false }],
  });
  const { problems } = await davit.plan({}, { until: "servers" });
  expect(problems.map(({ code }) => code)).toEqual(
    expect.arrayContaining(["image-not-found", "zone-not-found", "quota-exceeded"]),
  );
  expect(davit.writes).toEqual([]);
});
