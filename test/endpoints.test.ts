import { describe, expect, test } from "vitest";
import { unpack } from "./support/bootstrap.ts";
import { codesOf, errorsOf, failureOf, summary } from "./support/cluster-file.ts";
import { COMBINATIONS, tryCombination } from "./support/endpoints.ts";
import { HA, harness } from "./support/harness.ts";
import { routedNetwork } from "./support/routed-network.ts";

const SERVERS = { until: "servers" };
const userDataOf = (davit, name) => JSON.stringify(unpack(davit.server(name).hidden.user_data));

async function withSite(settings = {}) {
  const davit = await harness(settings);
  const os = await davit.client();
  const site = await routedNetwork(os, "site");
  return { davit, os, site, on: (endpoint) => ({ network: { existing: "site" }, endpoint }) };
}

test.each([
  ...COMBINATIONS.map((each) => ({ ...each, profile: "default" })),
  ...COMBINATIONS.filter(({ type, address }) => type === "loadBalancer" && address !== "existingPort").map((each) => ({
    ...each,
    profile: "ovn",
  })),
])(
  "$type on $address with $floating floating IP ($profile cloud) comes and goes cleanly",
  async ({ profile, ...combination }) => {
    const { davit, os, site } = await withSite({ profile });
    const unrelated = await site.hold();
    await tryCombination({ davit, os, site, writes: () => davit.writes().length }, combination);
    expect(await os.neutron.floatingIPs.get(unrelated.id)).toEqual(unrelated);
    await site.remove();
    expect(davit.sandbox.inventory()).toEqual(davit.before);
  },
);

describe("a port reserved beforehand", () => {
  test("that is missing, elsewhere or in use is fatal before any write", async () => {
    const { davit, os, site, on } = await withSite();
    const elsewhere = await os.neutron.ports.create({
      name: "elsewhere",
      network_id: (await os.neutron.networks.list({ name: "provider" }))[0].id,
    });
    await os.neutron.ports.update((await site.reserve("10.9.0.20")).id, {
      device_id: "some-server",
      device_owner: "compute:az1",
    });
    await site.reserve("10.9.0.21");
    await davit.apply({ name: "first", ...on({ type: "vip", existingPort: "10.9.0.21" }) }, { until: "prerequisites" });
    davit.sandbox.requests.length = 0;

    const codes = [];
    for (const existingPort of ["10.9.0.99", elsewhere.name, "10.9.0.20", "10.9.0.21"]) {
      codes.push((await failureOf(davit.apply(on({ type: "vip", existingPort })))).code);
    }
    expect(codes).toEqual(["port-not-found", "port-on-other-network", "port-in-use", "port-in-use"]);
    expect(await failureOf(davit.apply(on({ fixedIP: "10.9.0.20" })))).toMatchObject({ code: "address-in-use" });
    expect(davit.writes()).toEqual([]);
  });

  test("keeps the floating IP that it came with, and is put back even with the store lost", async () => {
    const { davit, site, on } = await withSite();
    const port = await site.reserve("10.9.0.20");
    const { floating_ip_address } = await site.hold({ port_id: port.id });
    const before = davit.sandbox.inventory();

    const { endpoint } = await davit.apply(on({ existingPort: port.id }));

    expect(endpoint.url).toBe(`https://${floating_ip_address}:6443`);
    await davit.expectSettled(on({ existingPort: port.id }));
    await davit.destroy(on({ existingPort: port.id }), { state: `${davit.folder}/lost` });
    expect(davit.sandbox.inventory()).toEqual(before);
  });
});

test.each([
  ["default", "loadBalancer"],
  ["ovn", "loadBalancer"],
  ["default", "vip"],
  ["default", "node"],
])("on the %s cloud, allowedCIDRs binds a %s endpoint, and can be changed", async (profile, type) => {
  const davit = await harness({ profile, spec: { workers: [], endpoint: { type, allowedCIDRs: ["192.0.2.0/24"] } } });
  expect(codesOf(await davit.apply())).not.toContain("api-open");
  davit.sandbox.kubernetes.settings.callerAddress = "198.18.0.1";
  expect(codesOf(await davit.status())).toEqual(["kubernetes-unreachable"]);

  const moved = { endpoint: { allowedCIDRs: ["198.18.0.0/24"] } };
  expect((await davit.apply(moved)).changes).toMatchObject([{ action: "update" }]);
  expect(await davit.status()).toMatchObject({ healthy: true });
  davit.sandbox.kubernetes.settings.callerAddress = "192.0.2.200";
  expect(await davit.status()).toMatchObject({ healthy: false });
});

test("a listener of the user's is left alone, whatever it is called", async () => {
  const davit = await harness();
  const until = { until: "prerequisites" };
  const { loadBalancer } = await davit.apply({}, until);
  const { octavia } = await davit.client();
  const theirs = { name: "dev-api-8443", protocol: "TCP", protocol_port: 8443, loadbalancer_id: loadBalancer.id };
  await octavia.listeners.create(theirs);
  davit.clock.advance(60_000);
  davit.sandbox.state.listeners.reverse();
  davit.sandbox.state.listeners[1].name = "renamed";

  await davit.expectSettled({}, until);
});

test("the OVN provider gets its own algorithm and monitor, and no ranges on the listener", async () => {
  const davit = await harness({ profile: "ovn" });
  await davit.apply({ endpoint: { allowedCIDRs: ["192.0.2.0/24"] } }, { until: "prerequisites" });
  const { pools, listeners, healthMonitors } = davit.sandbox.state;
  expect([pools[0].lb_algorithm, listeners[0].allowed_cidrs, healthMonitors[0].type]).toEqual([
    "SOURCE_IP_PORT",
    null,
    "TCP",
  ]);
});

test("before any machine, OVN's address can change, but not pass to or from another kind of endpoint", async () => {
  const davit = await harness({ profile: "ovn" });
  const until = { until: "prerequisites" };
  const at = (fixedIP, type = "loadBalancer") => ({ endpoint: { type, fixedIP } });
  const refusal = [{ code: "field-immutable", path: ["spec", "endpoint", "fixedIP"] }];
  await davit.apply(at("10.6.0.50"), until);

  expect((await davit.apply(at("10.6.0.51"), until)).endpoint.privateIP).toBe("10.6.0.51");
  await davit.expectSettled(at("10.6.0.51"), until);
  expect(errorsOf(await davit.plan(at("10.6.0.51", "vip"), until))).toMatchObject(refusal);
  expect((await davit.apply(at("10.6.0.52", "vip"), until)).endpoint.privateIP).toBe("10.6.0.52");
  expect(errorsOf(await davit.plan(at("10.6.0.52"), until))).toMatchObject(refusal);
  await davit.destroy();
  expect(davit.sandbox.inventory()).toEqual(davit.before);
});

test("nodes use the private address, and every address and the host are in the certificate", async () => {
  const davit = await harness();
  const { endpoint } = await davit.apply({ endpoint: { host: "api.example.com" } }, SERVERS);
  expect(endpoint.url).toBe("https://api.example.com:6443");
  const [controlPlane, worker] = ["dev-control-plane-1", "dev-general-1"].map((name) => userDataOf(davit, name));
  expect(worker).toContain(`${endpoint.privateIP}:6443`);
  expect(worker).not.toContain(endpoint.floatingIP);
  expect(worker).not.toContain("PRIVATE KEY");
  expect(controlPlane).toMatch(new RegExp(`controlPlaneEndpoint: .{0,2}${endpoint.privateIP}:6443`));
  for (const name of ["api.example.com", endpoint.floatingIP])
    expect(controlPlane.split("certSANs")[1].slice(0, 200)).toContain(name);
});

test("a cloud with no routers, floating IPs, Octavia or Cinder works, and is told apart from one that has them", async () => {
  const davit = await harness({ profile: "provider" });
  const wishful = { endpoint: { floatingIP: true }, machineDefaults: { rootVolume: { size: 20 } } };
  expect(errorsOf(await davit.plan(wishful)).map(({ path }) => path.join("."))).toEqual(
    expect.arrayContaining([
      "spec.network.cidrs",
      "spec.endpoint.type",
      "spec.endpoint.floatingIP",
      "spec.machineDefaults.rootVolume",
    ]),
  );

  const fitting = { ...HA, network: { existing: "provider" }, endpoint: { type: "vip" } };
  expect((await davit.apply(fitting)).machines.map(({ node }) => node)).toEqual(Array(5).fill("Ready"));
  await davit.expectSettled(fitting);
  await davit.destroy(fitting);
  expect(davit.sandbox.inventory()).toEqual(davit.before);
  expect(davit.sandbox.requests.filter(({ path }) => path.includes("floatingips"))).toEqual([]);
});

test("an old cloud works, and a field that it cannot serve is named", async () => {
  const davit = await harness({
    profile: "old",
    spec: { machineDefaults: { zones: ["az1", "az2"], rootVolume: { size: 20 } } },
  });
  const unfiltered = { workers: [{ name: "general", networks: [{ network: "provider", portSecurity: false }] }] };
  expect(errorsOf(await davit.plan(unfiltered))).toMatchObject([
    { code: "extension-missing", message: expect.stringContaining("networks[0].portSecurity") },
  ]);

  expect(codesOf(await davit.apply())).toContain("check-skipped");
  expect(davit.sandbox.state.volumes.map((each) => each.availability_zone)).toEqual(["nova", "nova", "nova"]);
  await davit.expectSettled();
  await davit.destroy();
  expect(davit.sandbox.inventory()).toEqual(davit.before);
});

test("on another project's network a VIP is warned of, stops before any server, and can give way to a balancer", async () => {
  const davit = await harness({ spec: { network: { existing: "provider" } } });
  const vip = { endpoint: { type: "vip" } };
  expect(codesOf(await davit.plan(vip))).toContain("network-foreign");
  const { problems } = await failureOf(davit.apply(vip));
  expect(problems).toMatchObject([
    { code: "address-forbidden", hint: expect.stringContaining("loadBalancer"), file: "cluster.yaml" },
  ]);
  expect(davit.serverNames()).toEqual([]);
  expect((await davit.apply()).endpoint).toMatchObject({ type: "loadBalancer", floatingIP: null });
});

test("dual-stack has every rule for both families", async () => {
  const kubernetes = { podCIDRs: ["10.244.0.0/16", "fd00:1::/56"], serviceCIDRs: ["10.96.0.0/16", "fd00:2::/112"] };
  const davit = await harness({ spec: { kubernetes, network: { cidrs: ["10.6.0.0/24", "fd00:6::/64"] } } });
  await davit.apply();
  const rulesOf = (family) =>
    davit.sandbox.state.securityGroupRules
      .filter(({ ethertype }) => ethertype === family)
      .map((rule) => [rule.security_group_id, rule.protocol, rule.port_range_min, rule.remote_group_id].join());
  expect(rulesOf("IPv6").sort()).toEqual(rulesOf("IPv4").sort());
  expect(rulesOf("IPv6").map((rule) => rule.split(",")[2])).toEqual(
    expect.arrayContaining(["6443", "2379", "10250", "4789"]),
  );
  await davit.expectSettled();
});

test("the node address and the pool member are the first network's, whatever order the cloud lists them in", async () => {
  const davit = await harness({ spec: { machineDefaults: { networks: [{ network: "provider", trunk: true }] } } });
  const { machines } = await davit.apply();
  davit.sandbox.state.ports.reverse();
  await davit.expectSettled();
  expect(machines[0].address).toMatch(/^10\.6\.0\./);
  expect(davit.sandbox.state.members.map(({ address }) => address)).toEqual([machines[0].address]);
  expect(userDataOf(davit, machines[0].name)).not.toContain("198.51.100.");
  await davit.destroy();
  expect(davit.sandbox.inventory()).toEqual(davit.before);
});

test("a bastion can be added to a cluster that Davit could not reach, and is replaced when its fields change", async () => {
  const davit = await harness({ spec: { endpoint: { floatingIP: false } } });
  await failureOf(davit.apply());
  expect((await davit.apply({ bastion: { flavor: "m1.small" } })).machines.map(({ node }) => node)).toEqual([
    "Ready",
    "Ready",
    "Ready",
  ]);
  const larger = { bastion: { flavor: "m1.medium" } };
  expect(summary(await davit.apply(larger))).toEqual(["replace server dev-bastion"]);
  await davit.expectSettled(larger);
});

test("a change that needs a new network or endpoint is refused by the field's name", async () => {
  const davit = await harness();
  await davit.apply({}, SERVERS);
  const changed = { network: { cidrs: ["10.7.0.0/24"] }, endpoint: { type: "vip", floatingIP: false, port: 443 } };
  const refused = errorsOf(await davit.plan(changed, SERVERS)).filter(({ code }) => code === "field-immutable");
  expect(refused.map(({ path }) => path.slice(1).join(".")).sort()).toEqual([
    "endpoint.floatingIP",
    "endpoint.port",
    "endpoint.type",
    "network.cidrs",
  ]);
  await davit.expectSettled({ endpoint: { floatingIP: true }, network: { externalNetwork: "public" } }, SERVERS);
});

test.for([
  ["default", true],
  ["old", undefined],
])("the %s cloud is asked for stateful security groups only if it knows others", async ([profile, stateful]) => {
  const davit = await harness({ profile });
  const asked = [];
  davit.sandbox.faults.intercept(({ body }) => void asked.push(...(JSON.parse(body || "{}").security_groups ?? [])));
  await davit.apply({}, { until: "prerequisites" });
  expect(new Set(asked.map((group) => group.stateful))).toEqual(new Set([stateful]));
});
