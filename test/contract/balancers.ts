import { describe, expect, test } from "vitest";
import { ids, refusal, type Scene, UNKNOWN_ID } from "./scene.ts";

export function balancersOf(scene: Scene) {
  const octavia = () => scene.cloud.octavia;
  const ports = () => scene.cloud.neutron.ports;
  const until = (id: string, status: string | undefined) =>
    scene.until(
      () => octavia().loadBalancers.get(id),
      (balancer) => balancer?.provisioning_status === status,
    );

  async function create(fields) {
    const balancer = await octavia().loadBalancers.create(fields);
    scene.later(async () => {
      if (await octavia().loadBalancers.get(balancer.id)) await until(balancer.id, "ACTIVE");
      await destroy(balancer.id);
    });
    return balancer;
  }

  async function destroy(id: string) {
    await octavia().loadBalancers.delete(id, { cascade: true });
    await until(id, undefined);
  }

  return { octavia, ports, until, create, destroy };
}

export function balancerContract(scene: Scene) {
  const { octavia, ports, until, create, destroy } = balancersOf(scene);

  describe("Octavia", () => {
    test("tells its providers and limits", async () => {
      expect(await octavia().providers()).toContain("amphora");
      expect((await octavia().quota()).load_balancer).toBeGreaterThan(0);
      expect(await octavia().loadBalancers.get(UNKNOWN_ID)).toBeUndefined();
      const unknown = octavia().loadBalancers.create({ vip_subnet_id: scene.subnet.id, provider: "absent" });
      await expect(unknown).rejects.toMatchObject(refusal(400));
    });

    test("one call makes a whole balancer, which is immutable while pending and needs a cascade to go", async () => {
      const member = (host: number) => ({
        address: `10.77.0.${host}`,
        protocol_port: 6443,
        subnet_id: scene.subnet.id,
      });
      const healthmonitor = { type: "TCP", delay: 5, timeout: 3, max_retries: 2 };
      const members = [member(201), member(202), member(203)];
      const default_pool = { name: "api", protocol: "TCP", lb_algorithm: "ROUND_ROBIN", healthmonitor, members };
      const listener = { protocol: "TCP", protocol_port: 6443, timeout_client_data: 3_600_000 };
      const marks = { name: scene.name("whole"), description: scene.name("owner"), tags: [scene.name("tag")] };

      const made = await create({
        ...marks,
        vip_subnet_id: scene.subnet.id,
        listeners: [{ ...listener, default_pool }],
      });

      const { id, pools } = made;
      const poolID = pools[0].id;
      expect(made).toMatchObject({ ...marks, provisioning_status: "PENDING_CREATE" });
      await expect(octavia().setMembers(poolID, [])).rejects.toMatchObject(refusal(409));
      await expect(octavia().loadBalancers.delete(id, { cascade: true })).rejects.toMatchObject(refusal(409));
      expect((await ports().get(made.vip_port_id)).fixed_ips).toMatchObject([{ ip_address: made.vip_address }]);

      await until(id, "ACTIVE");
      expect(ids(await octavia().loadBalancers.list({ description: marks.description }))).toEqual([id]);
      expect(ids(await octavia().loadBalancers.list({ tags: marks.tags[0], limit: 1 }))).toEqual([id]);
      expect(await octavia().listeners.list({ loadbalancer_id: id })).toMatchObject([
        { ...listener, default_pool_id: poolID, timeout_member_data: 50_000, allowed_cidrs: [] },
      ]);
      const [pool] = await octavia().pools.list({ loadbalancer_id: id });
      expect(await octavia().healthMonitors.get(pool.healthmonitor_id)).toMatchObject(healthmonitor);
      const before = await octavia().members(poolID).list({ limit: 2 });
      expect(before).toHaveLength(3);

      await octavia().setMembers(poolID, [member(201), member(204)]);
      await until(id, "ACTIVE");
      const listed = (await octavia().loadBalancers.statuses(id)).listeners[0].pools[0].members;
      // Those left out may be listed a while longer.
      const after = listed.filter((each) => each.provisioning_status !== "PENDING_DELETE");
      expect(after.map(({ address }) => address).sort()).toEqual(["10.77.0.201", "10.77.0.204"]);
      expect(ids(after)).toContain(before.find(({ address }) => address === "10.77.0.201").id);

      const twin = octavia().listeners.create({ ...listener, loadbalancer_id: id });
      await expect(twin).rejects.toMatchObject(refusal(409));
      await expect(octavia().loadBalancers.delete(id)).rejects.toMatchObject(refusal(400));
      await destroy(id);
      expect(await ports().get(made.vip_port_id)).toBeUndefined();
    });

    test("on a balancer that exists, neither a listener nor a pool takes nested parts", async () => {
      const { id: loadbalancer_id } = await create({ vip_subnet_id: scene.subnet.id });
      await until(loadbalancer_id, "ACTIVE");
      const pool = { name: "api", protocol: "TCP", lb_algorithm: "ROUND_ROBIN" };
      const members = [{ address: "10.77.0.201", protocol_port: 6443 }];
      const listener = { loadbalancer_id, protocol: "TCP", protocol_port: 6443, default_pool: pool };

      await expect(octavia().listeners.create(listener)).rejects.toMatchObject({ status: 500 });
      await expect(octavia().pools.create({ ...pool, loadbalancer_id, members })).rejects.toMatchObject({
        status: 500,
      });
      expect(await octavia().loadBalancers.get(loadbalancer_id)).toMatchObject({ listeners: [], pools: [] });
    });

    test("a port given as the VIP has its security groups replaced, and outlives the balancer with none", async () => {
      const own = await scene.group("vip");
      const port = await scene.port({ name: scene.name("vip"), description: "kept", security_groups: [own.id] });

      const { id, vip_address } = await create({ vip_port_id: port.id });
      await until(id, "ACTIVE");

      expect(vip_address).toBe(port.fixed_ips[0].ip_address);
      const kept = { name: port.name, description: "kept", device_id: "", admin_state_up: true };
      const during = await ports().get(port.id);
      expect(during).toMatchObject({ ...kept, security_groups: [expect.not.stringMatching(own.id)] });

      await destroy(id);
      expect(await ports().get(port.id)).toMatchObject({ ...kept, security_groups: [] });
    });
  });
}
