import { describe, expect, test } from "vitest";
import { connect } from "../../src/openstack/connect.ts";
import { balancersOf } from "./balancers.ts";
import { ids, refusal, type Scene } from "./scene.ts";

const LISTENER = { protocol: "TCP", protocol_port: 6443 };
const POOL = { name: "api", protocol: "TCP", lb_algorithm: "SOURCE_IP_PORT" };
const MONITOR = { type: "TCP", delay: 5, timeout: 3, max_retries: 2 };

/** OpenStack 2025.1 with ML2/OVN and Octavia's OVN provider. */
export function ovnContract(scene: Scene) {
  const { octavia, ports, until, create, destroy } = balancersOf(scene);
  const monitorPorts = () => ports().list({ network_id: scene.network.id, device_owner: "ovn-lb-hm:distributed" });
  const memberOn = ({ fixed_ips: [{ ip_address, subnet_id }] }) => ({
    address: ip_address,
    protocol_port: 6443,
    subnet_id,
  });

  /** The balancer is ACTIVE again as soon as the first member of a batch is. */
  async function setMembers(poolID, members) {
    await octavia().setMembers(poolID, members);
    return scene.until(
      () => octavia().members(poolID).list(),
      (found) => found.length === members.length && found.every((each) => each.provisioning_status === "ACTIVE"),
    );
  }

  async function monitored(members) {
    const { id } = await create({ vip_subnet_id: scene.subnet.id });
    await until(id, "ACTIVE");
    const listener = await octavia().listeners.create({ ...LISTENER, loadbalancer_id: id });
    await until(id, "ACTIVE");
    const pool = await octavia().pools.create({ ...POOL, listener_id: listener.id });
    await until(id, "ACTIVE");
    await octavia().healthMonitors.create({ ...MONITOR, pool_id: pool.id });
    await until(id, "ACTIVE");
    return { id, poolID: pool.id, members: await setMembers(pool.id, members) };
  }

  describe("OVN", () => {
    test("a member needs no further role for Octavia", async () => {
      expect(scene.cloud.roles.toSorted()).toEqual(["member", "reader"]);
      expect(await octavia().providers()).toEqual(["ovn"]);
      expect(await octavia().version()).toBe(30);
    });

    test("Keystone holds its own API to a credential's access rules", async () => {
      const { cloud, clock } = scene;
      const credentials = cloud.keystone.applicationCredentials(cloud.user.id);
      const access_rules = [{ service: "network", method: "GET", path: "/**" }];
      const { id, secret } = await scene.make(credentials, { name: scene.name("ruled"), access_rules });
      const ruled = await connect({ ...cloud.config, auth: { type: "applicationCredential", id, secret } }, { clock });
      scene.later(() => ruled.close());

      expect(await ruled.neutron.networks.get(scene.network.id)).toBeDefined();
      const listing = ruled.keystone.applicationCredentials(cloud.user.id).list();
      await expect(listing).rejects.toMatchObject({ status: 401, code: "token-refused" });
    });

    test("a network has Geneve's MTU, and one metadata port with the first address of each subnet", async () => {
      const { networks, subnets } = scene.cloud.neutron;
      const { id: network_id, mtu } = await scene.make(networks, { name: scene.name("geneve") });
      const metadata = { device_owner: "network:distributed", device_id: `ovnmeta-${network_id}` };
      expect(mtu).toBe(1442);
      expect(await ports().list({ network_id })).toMatchObject([{ ...metadata, fixed_ips: [] }]);

      const first = await subnets.create({ network_id, cidr: "10.78.0.0/24", ip_version: 4 });
      await subnets.create({ network_id, cidr: "10.78.1.0/24", ip_version: 4 });
      const held = async () =>
        (await ports().list({ network_id })).map(({ fixed_ips }) => fixed_ips.map((ip) => ip.ip_address).sort());
      expect(await held()).toEqual([["10.78.0.2", "10.78.1.2"]]);
      await subnets.delete(first.id);
      expect(await held()).toEqual([["10.78.1.2"]]);
    });

    test("a router loses its gateway even when its deletion is refused", async () => {
      const { routers } = scene.cloud.neutron;
      const external_gateway_info = { network_id: (await scene.networkNamed("public")).id };
      const { id } = await scene.make(routers, { external_gateway_info });
      await routers.addInterface(id, { subnet_id: scene.subnet.id });
      scene.later(() => routers.removeInterface(id, { subnet_id: scene.subnet.id }));

      await expect(routers.delete(id)).rejects.toMatchObject(refusal(409, "RouterInUse"));
      expect((await routers.get(id)).external_gateway_info).toBeFalsy();
    });

    test("a balancer's port looks unused but for its name, and goes with it", async () => {
      const { id, vip_port_id } = await create({ vip_subnet_id: scene.subnet.id, vip_address: "10.77.0.210" });
      await until(id, "ACTIVE");
      expect(await ports().get(vip_port_id)).toMatchObject({
        name: `ovn-lb-vip-${id}`,
        project_id: scene.cloud.project.id,
        device_id: "",
        device_owner: "",
        fixed_ips: [{ ip_address: "10.77.0.210" }],
      });
      await destroy(id);
      expect(await ports().get(vip_port_id)).toBeUndefined();
    });

    test("a balancer takes no port, source ranges, round robin or HTTP monitor", async () => {
      const given = octavia().loadBalancers.create({ vip_port_id: (await scene.port()).id });
      await expect(given).rejects.toMatchObject({ status: 500 });

      const { id: loadbalancer_id } = await create({ vip_subnet_id: scene.subnet.id });
      await until(loadbalancer_id, "ACTIVE");
      const ranges = octavia().listeners.create({ ...LISTENER, loadbalancer_id, allowed_cidrs: ["10.0.0.0/8"] });
      await expect(ranges).rejects.toMatchObject({ status: 501 });
      const inTurn = octavia().pools.create({ ...POOL, loadbalancer_id, lb_algorithm: "ROUND_ROBIN" });
      await expect(inTurn).rejects.toMatchObject({ status: 501 });
      const pool = await octavia().pools.create({ ...POOL, loadbalancer_id });
      await until(loadbalancer_id, "ACTIVE");
      const https = octavia().healthMonitors.create({ ...MONITOR, type: "HTTPS", pool_id: pool.id });
      await expect(https).rejects.toMatchObject({ status: 501 });
    });

    test("a batch keeps the members that stay, and the monitor's port goes with the balancer", async () => {
      const [a, b, c] = [await scene.port(), await scene.port(), await scene.port()].map(memberOn);
      const { id, poolID, members } = await monitored([a, b]);
      const name = `ovn-lb-hm-${scene.subnet.id}`;
      expect(await monitorPorts()).toMatchObject([{ name, device_id: name, project_id: scene.cloud.project.id }]);

      const after = await setMembers(poolID, [a, c]);

      expect(after.map(({ address }) => address).sort()).toEqual([a.address, c.address].sort());
      expect(ids(after)).toContain(members.find(({ address }) => address === a.address).id);
      await expect(octavia().loadBalancers.delete(id)).rejects.toMatchObject(refusal(400));
      await destroy(id);
      expect(await monitorPorts()).toEqual([]);
    });

    test("the monitor's port stays for good if the last member's port went before the member", async () => {
      const port = await scene.port();
      const { id, poolID } = await monitored([memberOn(port)]);
      await ports().delete(port.id);
      await setMembers(poolID, []);
      await destroy(id);

      const left = await monitorPorts();
      expect(left).toHaveLength(1);
      await ports().delete(left[0].id);
      expect(await monitorPorts()).toEqual([]);
    });
  });
}
