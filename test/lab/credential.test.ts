// An administrator's cluster credential against real services, with the calls of cloud-provider-openstack.
import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { mintCredential } from "../../src/addons/credentials/mint.ts";
import { checkRoles } from "../../src/addons/credentials/roles.ts";
import { systemClock as clock } from "../../src/base/clock.ts";
import { Secret } from "../../src/base/secret.ts";
import { connect } from "../../src/openstack/connect.ts";
import { Scene } from "../contract/scene.ts";
import { specOf } from "../support/addons.ts";
import { byHand, OVN } from "../support/lab.ts";

/** Sends a call such as `POST /ports`, and gives the reply's JSON. */
const callerOf = (service) => async (call, json, headers) => {
  const [method, path] = call.split(" ");
  const { body } = await service.request({ method, path, json, headers });
  return body.length > 0 ? JSON.parse(body) : undefined;
};

/** A new administrator in the project of `lab`, so that no seeded user's roles change. */
async function newAdministrator(scene, admin) {
  const keystone = callerOf(admin.service("identity"));
  const password = randomBytes(12).toString("hex");
  const { user } = await keystone("POST /users", { user: { name: scene.name("admin"), password } });
  scene.later(() => keystone(`DELETE /users/${user.id}`));
  const { roles } = await keystone("GET /roles");
  const { project, config } = scene.cloud;
  return async function logInWith(role) {
    await keystone(`PUT /projects/${project.id}/users/${user.id}/roles/${roles.find(({ name }) => name === role).id}`);
    const os = await connect({ ...config, auth: { ...config.auth, user, password: new Secret(password) } });
    onTestFinished(() => os.close());
    return os;
  };
}

test("an administrator's cluster credential makes the controller's and CSI's calls, and no others", async () => {
  const scene = new Scene();
  // Before the scene, whose undoing needs them open.
  const [demo, admin] = [await byHand(), await byHand("lab-admin")];
  onTestFinished(() => scene.close(), 5 * 60_000);
  await scene.open({ config: demo.config, clock, image: "blank-image" });
  const spec = specOf({ cinderCSI: true });
  const logInWith = await newAdministrator(scene, admin);
  let os = await logInWith("admin");
  // Since 2025.1 Octavia asks for no role of its own.
  const further = OVN ? [] : ["load-balancer_member"];
  for (const role of further) {
    await expect(checkRoles(spec, os)).rejects.toThrow(`needs the role ${role}`);
    os = await logInWith(role);
  }
  await checkRoles(spec, os);

  const record = { name: "lab", id: "0123456789ab", credentials: [] };
  const context = { os, record, spec, options: {}, env: {}, saveRecord: async () => {} };
  expect(await mintCredential(scene.name("credential"), context)).toEqual([]);
  const [{ id, secret }] = record.credentials;
  const cluster = await connect({ ...os.config, auth: { type: "applicationCredential", id, secret } });
  onTestFinished(() => cluster.close());
  expect(os.roles).toContain("admin");
  expect(cluster.roles.toSorted()).toEqual([...further, "member", "reader"]);

  const outside = await scene.networkNamed("public");
  const router = await scene.make(demo.neutron.routers, { external_gateway_info: { network_id: outside.id } });
  const asDemo = callerOf(demo.service("network"));
  await asDemo(`PUT /routers/${router.id}/add_router_interface`, { subnet_id: scene.subnet.id });
  scene.later(() => asDemo(`PUT /routers/${router.id}/remove_router_interface`, { subnet_id: scene.subnet.id }));
  const port = await scene.port();
  const [image] = await demo.glance.images.list({ name: scene.image });
  const flavor = (await demo.nova.flavors.list()).find(({ name }) => name === "m1.small");
  const body = { name: scene.name("node"), flavorRef: flavor.id, imageRef: image.id, networks: [{ port: port.id }] };
  const server = await demo.nova.servers.create({ ...body, availability_zone: "az1" });
  const readServer = () => demo.nova.servers.get(server.id);
  scene.later(() => demo.nova.servers.delete(server.id).then(() => scene.until(readServer, (found) => !found)));
  await scene.until(readServer, ({ status }) => status === "ACTIVE");

  const types = ["compute", "network", "load-balancer", "block-storage", "image"];
  const [nova, neutron, octavia, cinder, glance] = types.map((type) => callerOf(cluster.service(type)));

  // Version discovery, at the root and at the version.
  for (const [type, version] of Object.entries({
    compute: "v2.1",
    network: "v2.0",
    "load-balancer": "",
    "block-storage": "v3",
  })) {
    const root = cluster.service(type).with({ url: () => new URL(cluster.service(type).url).origin });
    for (const path of ["/", version && `/${version}/`].filter(Boolean)) await root.request({ path, allow: [300] });
  }

  // Nodes.
  expect((await nova(`GET /servers/${server.id}`)).server.status).toBe("ACTIVE");
  for (const path of ["servers/detail", `flavors/${flavor.id}`, `servers/${server.id}/os-interface`])
    await nova(`GET /${path}`);
  for (const path of ["extensions", "networks", `subnets/${scene.subnet.id}`, `ports/${port.id}`])
    await neutron(`GET /${path}`);

  // A Service's balancer.
  const { loadbalancer } = await octavia("POST /loadbalancers", { loadbalancer: { vip_subnet_id: scene.subnet.id } });
  const balancer = `/loadbalancers/${loadbalancer.id}`;
  const readBalancer = () => demo.octavia.loadBalancers.get(loadbalancer.id);
  scene.later(async () => {
    await demo.octavia.loadBalancers.delete(loadbalancer.id, { cascade: true });
    await scene.until(readBalancer, (found) => !found);
  });
  async function change(call, json) {
    await scene.until(
      () => octavia(`GET ${balancer}`),
      (found) => found.loadbalancer.provisioning_status === "ACTIVE",
    );
    return octavia(call, json);
  }
  const tcp = { protocol: "TCP" };
  const { listener } = await change("POST /listeners", {
    listener: { ...tcp, protocol_port: 80, loadbalancer_id: loadbalancer.id },
  });
  const { pool } = await change("POST /pools", {
    pool: { ...tcp, lb_algorithm: OVN ? "SOURCE_IP_PORT" : "ROUND_ROBIN", listener_id: listener.id },
  });
  const member = { address: port.fixed_ips[0].ip_address, protocol_port: 30080, subnet_id: scene.subnet.id };
  await change(`PUT /pools/${pool.id}/members`, { members: [member] });
  const monitor = { type: "TCP", delay: 5, timeout: 3, max_retries: 1, pool_id: pool.id };
  const { healthmonitor } = await change("POST /healthmonitors", { healthmonitor: monitor });
  await change(`PUT ${balancer}`, { loadbalancer: { tags: ["shared"] } });
  await change(`DELETE /healthmonitors/${healthmonitor.id}`);

  // Its address and its security group.
  const { floatingip } = await neutron("POST /floatingips", { floatingip: { floating_network_id: outside.id } });
  await neutron(`PUT /floatingips/${floatingip.id}`, { floatingip: { port_id: loadbalancer.vip_port_id } });
  await neutron(`DELETE /floatingips/${floatingip.id}`);
  const { security_group: group } = await neutron("POST /security-groups", {
    security_group: { name: scene.name("lb") },
  });
  const rule = { security_group_id: group.id, direction: "ingress", protocol: "tcp" };
  const { security_group_rule } = await neutron("POST /security-group-rules", { security_group_rule: rule });
  await neutron(`DELETE /security-group-rules/${security_group_rule.id}`);
  for (const security_groups of [[group.id], []]) await neutron(`PUT /ports/${port.id}`, { port: { security_groups } });
  for (const method of ["PUT", "DELETE"]) await neutron(`${method} /ports/${port.id}/tags/${group.id}`);
  await neutron(`DELETE /security-groups/${group.id}`);
  await change(`DELETE /pools/${pool.id}`);
  await change(`DELETE /listeners/${listener.id}`);
  // With OVN the balancer is ACTIVE again once the pool's member has gone, before the pool and the listener have.
  await scene.until(readBalancer, ({ listeners, pools }) => listeners.length + pools.length === 0);
  await change(`DELETE ${balancer}`);
  await scene.until(readBalancer, (found) => !found);

  // A claim's volume.
  const { volume } = await cinder("POST /volumes", { volume: { size: 1, availability_zone: "az1" } });
  const once = (kind, id, status) =>
    scene.until(
      async () => (await cinder(`GET /${kind}s/${id}`))[kind],
      (found) => found.status === status,
    );
  await once("volume", volume.id, "available");
  await cinder(`POST /volumes/${volume.id}/action`, { "os-extend": { new_size: 2 } });
  await once("volume", volume.id, "available");
  await nova(`POST /servers/${server.id}/os-volume_attachments`, { volumeAttachment: { volumeId: volume.id } });
  await once("volume", volume.id, "in-use");
  await nova(`DELETE /servers/${server.id}/os-volume_attachments/${volume.id}`);
  await once("volume", volume.id, "available");
  await cinder(`DELETE /volumes/${volume.id}`);

  const refused = [
    () => nova(`POST /servers/${server.id}/action`, { createImage: { name: "stolen" } }),
    () => nova(`POST /servers/${server.id}/action`, { "os-getConsoleOutput": {} }),
    () => nova(`DELETE /servers/${server.id}`),
    () => nova("POST /servers", { server: body }),
    () => neutron(`DELETE /ports/${port.id}`),
    () => glance("GET /images"),
  ];
  for (const call of refused) await expect(call(), String(call)).rejects.toMatchObject({ status: 401 });
  const another = cluster.keystone.applicationCredentials(os.user.id).create({ name: "wider" });
  await expect(another).rejects.toMatchObject({ status: OVN ? 401 : 403 });
});
