// A cluster put together by hand in the sandbox, from real user data, for the tests of the simulation itself.
import { once } from "node:events";
import { request } from "node:http";
import { buffer } from "node:stream/consumers";
import { connect } from "node:tls";
import { DAY, MINUTE } from "../../src/base/clock.ts";
import { issueClientCertificate } from "../../src/bootstrap/certificates.ts";
import { clusterFacts, keys, machineFacts, unattended } from "./bootstrap.ts";
import { openSandbox } from "./sandbox-http.ts";

export const CONTROL_PLANE = ["init", "controlPlane", "controlPlane"];

export const workload = (kind, name, spec = {}, pod = {}) => ({
  apiVersion: "apps/v1",
  kind,
  metadata: { name, namespace: "kube-system" },
  spec: {
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name, image: name }], ...pod } },
    ...spec,
  },
});

export const daemon = (name) =>
  workload("DaemonSet", name, {}, { hostNetwork: true, tolerations: [{ operator: "Exists" }] });

/** Asks the proxy for a connection. A refusal throws, with its reason. */
export async function tunnel(proxy, authority) {
  const [response, socket, head] = await once(request(proxy, { method: "CONNECT", path: authority }).end(), "connect");
  if (response.statusCode !== 200) throw new Error(`${head}${await buffer(socket)}`);
  if (head.length > 0) socket.unshift(head);
  return socket;
}

export async function handshake(socket, options) {
  const secured = connect({ socket, ...options });
  await once(secured, "secureConnect");
  return secured;
}

/** One request, such as "GET /readyz", on a connection that stays open. */
export async function exchange(socket, route, body = undefined, headers = {}) {
  const [method, path] = route.split(" ");
  const options = { createConnection: () => socket, method, path, headers: { connection: "keep-alive", ...headers } };
  const sent = request(options).end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
  const [response] = await once(sent, "response");
  const text = String(await buffer(response));
  return { status: response.statusCode, body: /^\{.*\}$/.test(text) ? JSON.parse(text) : text };
}

export async function openCluster({
  machines = ["init", "worker"],
  spec = {},
  profile = "default",
  cidr = "10.6.0.0/24",
} = {}) {
  const cloud = await openSandbox({ profile });
  const { sandbox, clock, make } = cloud;
  const { subnet, group, port, floatingIP, apiRule, innerRule } = await layNetwork(cloud, cidr);
  const address = port.fixed_ips[0].ip_address;
  const facts = clusterFacts(spec, {
    endpointHost: spec.endpoint?.type === "external" ? spec.endpoint.host : address,
    floatingIP,
  });
  const type = facts.spec.endpoint.type;
  const poolID = type === "loadBalancer" && (await layBalancer(cloud, port));
  const pass = (milliseconds = MINUTE) => {
    clock.advance(milliseconds);
    return sandbox.state;
  };
  const server = (name) => sandbox.state.servers.find((each) => each.name === name);
  const counts = { cp: 0, worker: 0 };

  /** Creates the server cp-N or worker-N. */
  async function add(kind, { cluster = facts, ...machine } = {}) {
    const pool = kind === "worker" ? "worker" : "cp";
    const name = `${pool}-${++counts[pool]}`;
    const allowed_address_pairs = type === "vip" ? [{ ip_address: address }] : [];
    const fields = { network_id: subnet.network_id, security_groups: [group.id], allowed_address_pairs };
    const own = type === "node" && pool === "cp" ? port : await make("port", fields);
    const addresses = [own.fixed_ips[0].ip_address];
    if (poolID && pool === "cp") {
      pass(sandbox.delays.balancer);
      await cloud.octavia(`POST /pools/${poolID}/members`, {
        member: { address: addresses[0], protocol_port: 6443, subnet_id: subnet.id },
      });
    }
    const user_data = unattended(cluster, machineFacts(cluster, kind, { name, addresses, ...machine }));
    await cloud.boot({ name, user_data, networks: [{ port: own.id }] });
  }

  async function credentials(ca = keys.ca, groups = ["system:masters"]) {
    const issued = await issueClientCertificate(ca, { user: "tester", groups, ttl: 10 * DAY }, clock);
    return { ca: ca.public, cert: issued.public, key: issued.private.reveal() };
  }

  const admin = await credentials();
  const dial = async (host = floatingIP ?? address, options = admin) =>
    handshake(await tunnel(sandbox.url, `${host}:6443`), { host, ...options });

  async function api(route, body = undefined, headers = {}) {
    const socket = await dial();
    return exchange(socket, route, body, headers).finally(() => socket.destroy());
  }

  for (const kind of machines) await add(kind);
  pass();
  return {
    ...cloud,
    ...{ subnet, group, port, apiRule, innerRule, address, floatingIP, facts, admin },
    ...{ pass, server, add, credentials, dial, api },
    kubernetes: sandbox.kubernetes,
    view: () => sandbox.kubernetes.cluster("demo"),
    nodeNames: () =>
      sandbox.kubernetes
        .cluster("demo")
        .nodes.map(({ name }) => name)
        .sort(),
    consoleOf: async (name) =>
      (await cloud.nova(`POST /servers/${server(name).id}/action`, { "os-getConsoleOutput": {} })).body.output,
    /** Such as os-stop. Returns when it is done. */
    async act(name, action) {
      const path = `/servers/${server(name).id}`;
      await (action === "delete"
        ? cloud.nova(`DELETE ${path}`)
        : cloud.nova(`POST ${path}/action`, { [action]: null }));
      pass(sandbox.delays.change);
    },
    installAddons() {
      for (const name of ["calico-node", "cloud-controller-manager"])
        sandbox.kubernetes.cluster("demo").apply(daemon(name));
      pass();
    },
  };
}

async function layNetwork({ sandbox, make, makeSubnet, neutron, networkId }, cidr) {
  const routed = sandbox.profile.tenantNetworks;
  const subnet = routed
    ? await makeSubnet(cidr)
    : sandbox.state.subnets.find((each) => each.network_id === networkId("provider"));
  const group = await make("security_group", { name: "nodes" });
  const rule = { security_group_id: group.id, direction: "ingress", protocol: "tcp" };
  const innerRule = await make("security_group_rule", { ...rule, remote_group_id: group.id });
  const apiRule = await make("security_group_rule", { ...rule, port_range_min: 6443, port_range_max: 6443 });
  const port = await make("port", { network_id: subnet.network_id, security_groups: [group.id] });
  if (!routed) return { subnet, group, port, apiRule, innerRule };
  const router = await make("router", { external_gateway_info: { network_id: networkId("public") } });
  await neutron(`PUT /routers/${router.id}/add_router_interface`, { subnet_id: subnet.id });
  const floating = await make("floatingip", { floating_network_id: networkId("public"), port_id: port.id });
  return { subnet, group, port, apiRule, innerRule, floatingIP: floating.floating_ip_address };
}

async function layBalancer({ sandbox, octavia, neutron }, port) {
  const ovn = sandbox.profile.providers[0] === "ovn";
  const check = ovn ? { type: "TCP" } : { type: "HTTPS", url_path: "/readyz" };
  const healthmonitor = { ...check, delay: 5, timeout: 5, max_retries: 2 };
  const default_pool = {
    name: "api",
    protocol: "TCP",
    lb_algorithm: ovn ? "SOURCE_IP_PORT" : "ROUND_ROBIN",
    healthmonitor,
  };
  const listeners = [{ name: "api", protocol: "TCP", protocol_port: 6443, default_pool }];
  const [{ subnet_id, ip_address }] = port.fixed_ips;
  const vip = ovn ? { vip_subnet_id: subnet_id, vip_address: ip_address } : { vip_port_id: port.id };
  if (ovn) await neutron(`DELETE /ports/${port.id}`);
  const { status, body } = await octavia("POST /loadbalancers", { loadbalancer: { ...vip, listeners } });
  if (status !== 201) throw new Error(JSON.stringify(body));
  const floatingip = { port_id: body.loadbalancer.vip_port_id };
  if (ovn) await neutron(`PUT /floatingips/${sandbox.state.floatingIPs[0].id}`, { floatingip });
  return sandbox.state.pools.at(-1).id;
}
