import { describe, expect, test } from "vitest";
import { MINUTE, SECOND } from "../src/base/clock.ts";
import { failureOf, summary } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";
import { outlineOf } from "./support/outline.ts";
import { routedNetwork } from "./support/routed-network.ts";

const SMALLEST = { workers: [{ name: "general", replicas: 1 }] };
const SERVERS = { until: "servers" };
const PREREQUISITES = { until: "prerequisites" };

const deletes = (davit) => davit.writes().filter(({ method }) => method === "DELETE");

async function expectCleanDestroy(davit) {
  await davit.destroy();
  expect(davit.sandbox.inventory()).toEqual(davit.before);
}

describe("writes that go astray", () => {
  test.each([
    ["every write takes effect and its reply is lost", "after", "drop"],
    ["a proxy answers each write once with 504", "before", { status: 504, html: true }],
  ])("when %s, one run still ends with exactly one of each resource", async (_, when, outcome) => {
    const davit = await harness({ spec: { ...SMALLEST, machineDefaults: { rootVolume: { size: 20 } }, tags: ["a"] } });
    const seen = new Set();
    davit.sandbox.faults.intercept(({ write, method, path, body }, phase) => {
      // Names tell the writes apart; leases' times and user data differ from try to try.
      const key = `${method} ${path} ${body.match(/"(name|security_group_id)":"[^"]*"|phase=\w+/g)}`;
      if (!write || phase !== when || seen.has(key)) return undefined;
      seen.add(key);
      return outcome;
    });

    await davit.apply();

    const counts = Object.entries(outlineOf(davit)).map(([kind, all]) => [kind, all.length]);
    expect(Object.fromEntries(counts)).toMatchObject({
      ...{ networks: 1, subnets: 1, routers: 1, securityGroups: 3, floatingIPs: 1, loadBalancers: 1, members: 1 },
      ...{
        servers: 2,
        volumes: 2,
        serverGroups: 2,
        applicationCredentials: davit.before.applicationCredentials.length + 1,
      },
    });
    await davit.expectSettled();
    await expectCleanDestroy(davit);
  });

  test("a create that listings show only after it was repeated has its twin deleted in the same run", async () => {
    const davit = await harness({ spec: SMALLEST });
    davit.sandbox.faults.loseReply({ method: "POST", path: "/routers" });
    davit.sandbox.faults.staleList({ path: "/routers", times: 2 });

    await davit.apply({}, PREREQUISITES);

    expect(davit.writes().filter(({ path }) => path.endsWith("/routers"))).toHaveLength(2);
    expect(davit.sandbox.inventory().routers).toHaveLength(1);
    await davit.expectSettled({}, PREREQUISITES);
  });

  test("of twins that a killed run's late requests left, the one in use stays, whichever is listed first", async () => {
    const davit = await harness({ spec: SMALLEST });
    await davit.apply({}, PREREQUISITES);
    const whole = davit.sandbox.inventory();
    const { make } = await davit.byHand();
    const copy = (kind) => ({ name: whole[kind][0].name, description: whole[kind][0].description });
    const network = await make("network", copy("networks"));
    const subnet = await make("subnet", {
      ...copy("subnets"),
      network_id: network.id,
      ip_version: 4,
      cidr: "10.6.0.0/24",
    });
    const router = await make("router", copy("routers"));
    const { state } = davit.sandbox;
    const twins = [network.id, subnet.id, router.id];
    for (const all of [state.networks, state.subnets, state.routers])
      all.sort((a, b) => twins.indexOf(b.id) - twins.indexOf(a.id));

    const outcome = await davit.apply({}, PREREQUISITES);

    expect(summary(outcome).sort()).toEqual(["delete network dev", "delete router dev", "delete subnet dev-ipv4"]);
    // The anchor, which is a security group, counts the run.
    expect(davit.sandbox.inventory()).toEqual({ ...whole, securityGroups: expect.anything() });
  });

  test("a balancer that one stale listing leaves out is not taken for deleted", async () => {
    const davit = await harness({ spec: SMALLEST, delays: { balancer: 20 * SECOND } });
    const stale = davit.sandbox.faults.staleList({ path: "/loadbalancers", nth: 4 });
    await davit.apply({}, PREREQUISITES);
    expect(stale.hits).toBe(1);
    await davit.expectSettled({}, PREREQUISITES);
  });
});

describe("outages", () => {
  const SERVICES = ["identity", "network", "compute", "load-balancer"];

  test("a service that answers 504 for minutes has nothing deleted or made again, and the next run is healthy", async () => {
    const davit = await harness({ spec: SMALLEST });
    await davit.apply();
    const whole = davit.sandbox.inventory();
    davit.sandbox.requests.length = 0;

    for (const service of SERVICES) {
      const outage = davit.sandbox.faults.fail({ service, times: Infinity }, { status: 504, html: true });
      expect(await failureOf(davit.apply()), service).toMatchObject({ code: "cloud-unavailable" });
      outage.remove();
    }

    expect(davit.writes()).toEqual([]);
    expect(davit.sandbox.inventory()).toEqual(whole);
    await davit.expectSettled();
  });

  test.each(SERVICES.slice(1))("a create and a destroy each wait out a minute without %s", async (service) => {
    const davit = await harness({ spec: SMALLEST });
    function failFromFirstWrite() {
      const trigger = davit.sandbox.faults.intercept((request) => {
        if (request.service !== service || !request.write) return;
        trigger.remove();
        davit.sandbox.faults.fail({ service, duration: MINUTE }, { status: 503, html: true });
      });
    }

    failFromFirstWrite();
    await davit.apply({}, SERVERS);
    expect(davit.sandbox.requests.map(({ status }) => status)).toContain(503);
    expect(deletes(davit)).toEqual([]);
    await davit.expectSettled({}, SERVERS);
    failFromFirstWrite();
    await expectCleanDestroy(davit);
  });

  test("a token that expires in the middle of a run costs one login, however many requests are in flight", async () => {
    const davit = await harness({ spec: { workers: [{ name: "general", replicas: 6 }] } });
    const trigger = davit.sandbox.faults.intercept(({ body }) => {
      if (!body.includes('"name":"dev-general') || !body.includes("flavorRef")) return;
      trigger.remove();
      davit.sandbox.faults.expireTokens();
    });

    await davit.apply({}, SERVERS);

    const { requests } = davit.sandbox;
    expect(requests.filter(({ status }) => status === 401).length).toBeGreaterThan(1);
    expect(requests.filter(({ login }) => login)).toHaveLength(2);
    expect(davit.serverNames()).toHaveLength(7);
  });

  test("quota that someone takes after preflight stops the run at once, and the next one finishes", async () => {
    const davit = await harness({ spec: SMALLEST });
    const approve = () => Boolean(Object.assign(davit.sandbox.quotas, { instances: 1 }));

    expect(await failureOf(davit.apply({}, { ...SERVERS, approve }))).toMatchObject({ code: "quota-exceeded" });

    expect(davit.writes().filter(({ path }) => path.endsWith("/servers"))).toHaveLength(2);
    davit.sandbox.quotas.instances = 2;
    await davit.apply({}, SERVERS);
    await expectCleanDestroy(davit);
  });
});

test("a balancer that ends in ERROR is reported at once, and the next apply makes a new one at the same address", async () => {
  const davit = await harness({ spec: SMALLEST, delays: { server: 10 * MINUTE } });
  davit.sandbox.faults.failBalancer();
  const start = davit.clock.now();

  expect(await failureOf(davit.apply())).toMatchObject({ code: "load-balancer-failed" });
  expect(davit.clock.now() - start).toBeLessThan(MINUTE);

  const { loadBalancers, floatingIPs } = davit.sandbox.inventory();
  const { endpoint, loadBalancer } = await davit.apply();
  expect(loadBalancer.id).not.toBe(loadBalancers[0].id);
  expect(endpoint).toMatchObject({
    privateIP: loadBalancers[0].vip_address,
    floatingIP: floatingIPs[0].floating_ip_address,
  });
  expect(outlineOf(davit)).toMatchObject({ loadBalancers: ["dev-api ACTIVE"], floatingIPs: [expect.anything()] });
  await expectCleanDestroy(davit);
});

describe("destroy", () => {
  test("gives the project back after a server ended in ERROR and lost its port", async () => {
    const davit = await harness({ spec: SMALLEST });
    davit.sandbox.faults.failServer({ name: "general", detachPorts: true });
    expect(await failureOf(davit.apply({}, SERVERS))).toMatchObject({ code: "server-failed" });
    await expectCleanDestroy(davit);
  });

  test("leaves the subnet and the network alone while the balancer is still being deleted", async () => {
    const davit = await harness({ spec: SMALLEST });
    await davit.apply({}, PREREQUISITES);
    davit.sandbox.faults.slowBalancerDelete(4 * MINUTE);

    await expectCleanDestroy(davit);

    const sent = (part) => deletes(davit).filter(({ path }) => path.includes(part));
    const [balancer] = sent("/loadbalancers/");
    const later = [...sent("/subnets/"), ...sent("/networks/")];
    expect(later.map(({ at, status }) => [at - balancer.at >= 4 * MINUTE, status])).toEqual([
      [true, 204],
      [true, 204],
    ]);
  });

  test("forces the delete of its own servers on a cloud that only soft-deletes them", async () => {
    const davit = await harness({ spec: SMALLEST, profile: { softDelete: true } });
    const { boot, nova } = await davit.byHand();
    const { id } = (await boot({ name: "dev-general-9" })).body.server;
    await davit.apply({}, SERVERS);
    await nova(`DELETE /servers/${id}`);
    await nova(`DELETE /servers/${davit.server("dev-general-1").id}`);
    const start = davit.clock.now();

    await davit.destroy();

    expect(davit.clock.now() - start).toBeLessThan(MINUTE);
    expect({ ...davit.sandbox.inventory(), servers: [] }).toEqual(davit.before);
    expect(davit.sandbox.state.servers).toMatchObject([{ id, status: "SOFT_DELETED" }]);
  });

  test("sends no write that names a resource of a cluster with a similar name on the same network", async () => {
    const davit = await harness({ spec: { ...SMALLEST, network: { existing: "site" } } });
    await routedNetwork(await davit.client(), "site");
    for (const name of ["prod-2", "preprod", "prod-general"]) await davit.apply({ name }, SERVERS);
    const before = davit.sandbox.inventory();
    await davit.apply({ name: "prod" }, SERVERS);
    davit.sandbox.requests.length = 0;

    await davit.destroy({ name: "prod" });

    const sent = JSON.stringify(davit.writes());
    expect(Object.values(before).flatMap((all) => all.filter(({ id }) => id && sent.includes(id)))).toEqual([]);
    expect(davit.sandbox.inventory()).toEqual(before);
  });
});
