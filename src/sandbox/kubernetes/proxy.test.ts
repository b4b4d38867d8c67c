import { once } from "node:events";
import { promisify } from "node:util";
import ssh2 from "ssh2";
import { expect, onTestFinished, test } from "vitest";
import { keys } from "../../../test/support/bootstrap.ts";
import { CONTROL_PLANE, exchange, handshake, openCluster, tunnel } from "../../../test/support/sandbox-cluster.ts";
import { DAY } from "../../base/clock.ts";
import { bastionUserData, firstHostKey } from "../../bootstrap/user-data.ts";

const machines = ["init"];

test.each([
  ["an amphora", "default", "loadBalancer"],
  ["OVN", "ovn", "loadBalancer"],
  ["an address pair", "default", "vip"],
  ["the machine's own port", "default", "node"],
  ["a provider network", "provider", "vip"],
])("the API answers through %s, unless the security groups are closed", async (_, profile, type) => {
  const { api, neutron, apiRule } = await openCluster({ machines, profile, spec: { endpoint: { type } } });
  expect(await api("GET /readyz")).toEqual({ status: 200, body: "ok" });

  await neutron(`DELETE /security-group-rules/${apiRule.id}`);

  await expect(api("GET /readyz")).rejects.toThrow(/no security group|no member/);
});

test.each([
  ["a floating IP without a port", (state) => Object.assign(state.floatingIPs[0], { port_id: null }), "leads nowhere"],
  [
    "a router without a gateway",
    (state) => Object.assign(state.routers[0], { external_gateway_info: null }),
    "leads nowhere",
  ],
  [
    "a balancer in ERROR",
    (state) => Object.assign(state.loadBalancers[0], { provisioning_status: "ERROR" }),
    "is ERROR",
  ],
  ["a listener on another port", (state) => Object.assign(state.listeners[0], { protocol_port: 443 }), "refused"],
  [
    "a listener for others",
    (state) => Object.assign(state.listeners[0], { allowed_cidrs: ["10.0.0.0/8"] }),
    "allowed ranges",
  ],
  ["a pool without members", (state) => state.members.pop(), "no member"],
  ["a stopped server", (state) => Object.assign(state.servers[0], { status: "SHUTOFF" }), "no member"],
])("%s lets nothing through", async (_, tamper, reason) => {
  const { sandbox, dial } = await openCluster({ machines });
  tamper(sandbox.state);

  await expect(dial()).rejects.toThrow(reason);
});

test("a VIP needs its address pair, and moves when its holder stops", async () => {
  const { sandbox, api, act } = await openCluster({ machines: CONTROL_PLANE, spec: { endpoint: { type: "vip" } } });
  await act("cp-1", "os-stop");
  expect((await api("GET /readyz")).status).toBe(200);

  for (const port of sandbox.state.ports) port.allowed_address_pairs = [];
  await expect(api("GET /readyz")).rejects.toThrow("nothing answers");
});

test("under OVN the members see the caller's own address", async () => {
  const { sandbox, api, apiRule, kubernetes } = await openCluster({ machines, profile: "ovn" });
  sandbox.state.securityGroupRules.find(({ id }) => id === apiRule.id).remote_ip_prefix = "192.0.2.0/25";
  await expect(api("GET /readyz")).rejects.toThrow("no security group lets 192.0.2.200");

  kubernetes.settings.callerAddress = "192.0.2.1";
  expect((await api("GET /readyz")).status).toBe(200);
});

test("a private address is reached only from inside, and anything else from nowhere", async () => {
  const { sandbox, dial, address, kubernetes } = await openCluster({ machines });
  await expect(dial(address)).rejects.toThrow("no route");
  kubernetes.settings.insideNetwork = true;
  expect((await exchange(await dial(address), "GET /readyz")).status).toBe(200);

  await expect(tunnel(sandbox.url, new URL(sandbox.url).host)).rejects.toThrow("no route");
  await expect(tunnel(sandbox.url, "api.invalid:443")).rejects.toThrow("no such host");
  await expect(tunnel(sandbox.url, "nonsense")).rejects.toThrow("a host and a port");
});

test("an external endpoint works once it is declared", async () => {
  const host = "api.test";
  const { dial, pass, nodeNames, kubernetes } = await openCluster({ spec: { endpoint: { type: "external", host } } });
  expect(nodeNames()).toEqual(["cp-1"]);

  kubernetes.declareHost({ host, cluster: "demo" });
  pass();

  expect(nodeNames()).toEqual(["cp-1", "worker-1"]);
  expect((await exchange(await dial(host), "GET /readyz")).status).toBe(200);
});

test("the certificate has only the names that kubeadm would give it", async () => {
  const { dial, address, floatingIP, kubernetes } = await openCluster({
    machines,
    spec: { endpoint: { host: "api.test" } },
  });
  const names = (await dial())
    .getPeerCertificate()
    .subjectaltname.replace(/DNS:|IP Address:/g, "")
    .split(", ");
  expect(names).toEqual(
    expect.arrayContaining(["cp-1", "kubernetes.default", "10.96.0.1", address, floatingIP, "api.test"]),
  );

  kubernetes.declareHost({ host: "other.test", address: floatingIP });
  await expect(dial("other.test")).rejects.toThrow("does not match certificate's altnames");
});

test("a client needs a certificate from the cluster's CA, in date, with a group that has rights", async () => {
  const { dial, credentials, pass, admin } = await openCluster({ machines });
  const status = async (options) =>
    (await exchange(await dial(undefined, { ...options, ca: admin.ca }), "GET /api/v1/nodes")).status;

  expect(await status({})).toBe(403);
  expect(await status(await credentials(keys.etcdCA))).toBe(401);
  expect(await status(await credentials(keys.ca, ["viewers"]))).toBe(403);
  expect(await status(await credentials(keys.ca, ["viewers", "kubeadm:cluster-admins"]))).toBe(200);
  pass(11 * DAY);
  expect(await status(admin)).toBe(401);
  expect(await status(await credentials())).toBe(200);
});

test("an open connection dies with its server, and the next goes to another", async () => {
  const { dial, act, api } = await openCluster({ machines: CONTROL_PLANE });
  const socket = await dial();
  const closed = once(socket.resume(), "close");
  await act("cp-1", "delete");

  await closed;
  expect((await api("GET /readyz")).status).toBe(200);
});

test("without quorum the API gives no object, and the balancer has no member", async () => {
  const { sandbox, dial, act, octavia } = await openCluster({ machines: CONTROL_PLANE });
  const socket = await dial();
  for (const name of ["cp-2", "cp-3"]) await act(name, "os-stop");

  expect((await exchange(socket, "GET /api/v1/nodes")).status).toBe(500);
  const { members } = (await octavia(`GET /pools/${sandbox.state.pools[0].id}/members`)).body;
  expect(members.map((member) => member.operating_status)).toEqual(["ERROR", "ERROR", "ERROR"]);
});

test("a bastion shows the host key of its user data, and forwards for the key in it", async () => {
  const { sandbox, make, boot, pass, networkId, subnet, address, admin } = await openCluster({ machines });
  const group = await make("security_group", { name: "bastion" });
  const port = await make("port", { network_id: subnet.network_id, security_groups: [group.id] });
  const floating = await make("floatingip", { floating_network_id: networkId("public"), port_id: port.id });
  await boot({ user_data: bastionUserData(keys, "a.1"), networks: [{ port: port.id }] });
  pass();
  async function logIn(key) {
    const sock = await tunnel(sandbox.url, `${floating.floating_ip_address}:22`);
    const hostVerifier = (shown) => firstHostKey(keys, "a.1").public.includes(shown.toString("base64"));
    const client = new ssh2.Client().connect({
      sock,
      username: "davit",
      privateKey: key.private.reveal(),
      hostVerifier,
      algorithms: { serverHostKey: ["ecdsa-sha2-nistp256"] },
    });
    onTestFinished(() => void client.on("error", () => {}).end());
    await once(client, "ready");
    return (host) => promisify(client.forwardOut.bind(client))("127.0.0.1", 0, host, 6443);
  }
  await expect(logIn(keys.ssh)).rejects.toThrow("no security group");
  await make("security_group_rule", {
    security_group_id: group.id,
    direction: "ingress",
    protocol: "tcp",
    port_range_min: 22,
    port_range_max: 22,
  });
  await expect(logIn(keys.bastionHost)).rejects.toThrow("authentication methods failed");

  const forward = await logIn(keys.ssh);

  const socket = await handshake(await forward(address), { host: address, ...admin });
  expect((await exchange(socket, "GET /api/v1/nodes")).body.items).toHaveLength(1);
  await expect(forward("10.6.0.250")).rejects.toThrow("Channel open failure");
});
