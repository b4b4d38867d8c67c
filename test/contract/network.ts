import { describe, expect, test } from "vitest";
import { ids, refusal, type Scene, UNKNOWN_ID } from "./scene.ts";

export function networkContract(scene: Scene) {
  const neutron = () => scene.cloud.neutron;

  describe("Neutron", () => {
    test("has the extensions that ownership, leases and VIPs rest on", async () => {
      const needed = ["standard-attr-description", "standard-attr-tag", "revision-if-match", "allowed-address-pairs"];
      expect([...(await neutron().extensions())]).toEqual(expect.arrayContaining([...needed, "router"]));
    });

    test("a bulk create keeps its order, and filters are exact, repeatable and hold across pages", async () => {
      const description = scene.name("owner & co=1");
      const names = ["a", "a-1", "b", "c", "d"].map((name) => scene.name(name));
      const made = await neutron().ports.createMany(
        names.map((name) => ({ name, description, network_id: scene.network.id })),
      );
      scene.later(() => Promise.all(made.map(({ id }) => neutron().ports.delete(id))));
      await scene.port({ description: `${description}2` });

      expect(made.map(({ name }) => name)).toEqual(names);
      expect(ids(await neutron().ports.list({ description, limit: 2 }))).toEqual(ids(made));
      expect(ids(await neutron().ports.list({ name: [names[0], names[2]] }))).toEqual(ids([made[0], made[2]]));

      // Unfiltered by the client, to see what the service itself does.
      const raw = await scene.cloud.service("network").request({ path: "/ports", query: { name: names[0], limit: 2 } });
      expect(ids(JSON.parse(raw.body.toString()).ports)).toEqual([made[0].id]);
      const page = await scene.cloud.service("network").request({ path: "/ports", query: { description, limit: 2 } });
      expect(JSON.parse(page.body.toString()).ports).toHaveLength(2);
    });

    test("what is not there reads as undefined and deletes without complaint", async () => {
      expect(await neutron().networks.get(UNKNOWN_ID)).toBeUndefined();
      await expect(neutron().ports.delete(UNKNOWN_ID)).resolves.toBeUndefined();
      await expect(neutron().ports.update(UNKNOWN_ID, { name: "x" })).rejects.toMatchObject({
        ...refusal(404, "PortNotFound"),
        requestId: expect.stringMatching(/^req-/),
      });
    });

    test("tags are refused at creation, set afterwards, and filter", async () => {
      const tag = scene.name("tag");
      await expect(neutron().networks.create({ tags: [tag] })).rejects.toMatchObject(refusal(400));
      await neutron().setTags("networks", scene.network.id, [tag, "other"]);
      expect(ids(await neutron().networks.list({ tags: `${tag},other` }))).toEqual([scene.network.id]);
      expect(await neutron().networks.list({ tags: `${tag},absent` })).toEqual([]);
    });

    test("of two updates from one revision, the second gets 412 and changes nothing", async () => {
      const { id } = await scene.group("anchor");
      const groups = neutron().securityGroups;
      const { revision_number: revision } = await groups.get(id);
      const first = await groups.update(id, { description: "first" }, { revision });
      await expect(groups.update(id, { description: "second" }, { revision })).rejects.toMatchObject(refusal(412));
      expect(await groups.get(id)).toMatchObject({ description: "first", revision_number: first.revision_number });
      expect(first.revision_number).toBeGreaterThan(revision);
      await expect(groups.update(id, { description: "x".repeat(256) })).rejects.toMatchObject(refusal(400));
    });

    test("a new group allows all egress, and a duplicate rule fails its whole batch however it is spelt", async () => {
      const group = await scene.group("rules");
      const rules = neutron().securityGroupRules;
      const defaults = group.security_group_rules.map((rule) => `${rule.direction} ${rule.ethertype} ${rule.protocol}`);
      expect(defaults.sort()).toEqual(["egress IPv4 null", "egress IPv6 null"]);

      const tcp = (min: number, max = min) => ({
        security_group_id: group.id,
        direction: "ingress",
        protocol: "tcp",
        port_range_min: min,
        port_range_max: max,
      });
      const [, everyPort] = await rules.createMany([tcp(22), tcp(1, 65535)]);
      expect(everyPort).toMatchObject({ port_range_min: null, port_range_max: null, ethertype: "IPv4" });

      const respelt = { ...tcp(22), protocol: "6", remote_ip_prefix: "0.0.0.0/0", description: "another" };
      await expect(rules.createMany([tcp(80), respelt])).rejects.toMatchObject(refusal(409, "SecurityGroupRuleExists"));
      expect(await rules.list({ security_group_id: group.id })).toHaveLength(4);
    });

    test("what is in use cannot be deleted", async () => {
      const group = await scene.group("used");
      const port = await scene.port({ security_groups: [group.id] });
      const { networks, subnets, securityGroups } = neutron();
      await expect(securityGroups.delete(group.id)).rejects.toMatchObject(refusal(409, "SecurityGroupInUse"));
      await expect(subnets.delete(scene.subnet.id)).rejects.toMatchObject(refusal(409, "SubnetInUse"));
      await expect(networks.delete(scene.network.id)).rejects.toMatchObject(refusal(409, "NetworkInUse"));
      await expect(scene.port({ fixed_ips: port.fixed_ips })).rejects.toMatchObject(refusal(409));
    });

    test("a port gets the default group unless it names its own, and holds address pairs", async () => {
      const [fallback] = await neutron().securityGroups.list({ name: "default", project_id: scene.cloud.project.id });
      const vip = await scene.port({ fixed_ips: [{ subnet_id: scene.subnet.id, ip_address: "10.77.0.250" }] });
      const holder = await scene.port({ security_groups: [], allowed_address_pairs: [{ ip_address: "10.77.0.250" }] });

      expect(vip).toMatchObject({ security_groups: [fallback.id], status: "DOWN", device_id: "" });
      expect(holder.security_groups).toEqual([]);
      expect(holder.allowed_address_pairs).toEqual([{ ip_address: "10.77.0.250", mac_address: holder.mac_address }]);
      const unsecured = neutron().ports.update(holder.id, { port_security_enabled: false });
      await expect(unsecured).rejects.toMatchObject(refusal(409));
    });

    test("on another project's shared network a port may have neither address pairs nor a chosen address", async () => {
      const provider = await scene.networkNamed("provider");
      expect(provider.shared).toBe(true);
      expect(provider.project_id).not.toBe(scene.cloud.project.id);
      const { fixed_ips } = await scene.port({ network_id: provider.id });
      const unused = fixed_ips[0].ip_address.replace(/\d+$/, "249");

      const forbidden = { ...refusal(403, "PolicyNotAuthorized"), overQuota: false };
      const paired = scene.port({ network_id: provider.id, allowed_address_pairs: [{ ip_address: unused }] });
      await expect(paired).rejects.toMatchObject(forbidden);
      const chosen = scene.port({ network_id: provider.id, fixed_ips: [{ ip_address: unused }] });
      await expect(chosen).rejects.toMatchObject(forbidden);
    });

    test("a floating IP needs a router on the port's subnet, and then pins that interface", async () => {
      const { routers, floatingIPs, ports } = neutron();
      const external = await scene.networkNamed("public");
      const subnet = { subnet_id: scene.subnet.id };
      const router = await scene.make(routers, { external_gateway_info: { network_id: external.id } });
      const port = await scene.port();
      const address = await scene.make(floatingIPs, { floating_network_id: external.id, description: "kept" });
      const associate = () => floatingIPs.update(address.id, { port_id: port.id });
      expect(external["router:external"]).toBe(true);
      await expect(associate()).rejects.toMatchObject(refusal(404, "ExternalGatewayForFloatingIPNotFound"));

      await routers.addInterface(router.id, subnet);
      scene.later(() => routers.removeInterface(router.id, subnet));
      scene.later(() => floatingIPs.delete(address.id));
      await routers.addInterface(router.id, subnet);
      const interfaces = await ports.list({ device_id: router.id });
      expect(interfaces).toMatchObject([
        { device_owner: "network:router_interface", fixed_ips: [{ ip_address: scene.subnet.gateway_ip }] },
      ]);

      expect(await associate()).toMatchObject({ fixed_ip_address: port.fixed_ips[0].ip_address, description: "kept" });
      await expect(routers.removeInterface(router.id, subnet)).rejects.toMatchObject(refusal(409));
      await expect(routers.delete(router.id)).rejects.toMatchObject(refusal(409));
      await expect(ports.delete(interfaces[0].id)).rejects.toMatchObject(refusal(409, "ServicePortInUse"));

      await ports.delete(port.id);
      expect(await floatingIPs.get(address.id)).toMatchObject({ port_id: null });
      await routers.removeInterface(router.id, subnet);
      await routers.removeInterface(router.id, subnet);
      expect(await ports.list({ device_id: router.id })).toEqual([]);
    });

    test("a trunk pins its parent port", async () => {
      const port = await scene.port();
      const trunk = await scene.make(neutron().trunks, { port_id: port.id, description: "kept" });
      expect(await neutron().trunks.list({ port_id: port.id })).toMatchObject([{ id: trunk.id, description: "kept" }]);
      await expect(neutron().ports.delete(port.id)).rejects.toMatchObject(refusal(409));
    });

    test("the quota tells limit and use, and going past it is a 409 that makes nothing", async () => {
      const { network } = await neutron().quota();
      expect(network.used).toBeGreaterThan(0);
      const name = scene.name("too-many");
      const bulk = neutron().networks.createMany(Array.from({ length: network.limit + 1 }, () => ({ name })));
      await expect(bulk).rejects.toMatchObject({ ...refusal(409, "OverQuota"), overQuota: true });
      expect(await neutron().networks.list({ name })).toEqual([]);
    });
  });
}
