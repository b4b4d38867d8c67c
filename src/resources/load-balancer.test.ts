import { expect, test } from "vitest";
import { errorsOf } from "../../test/support/cluster-file.ts";
import { harness } from "../../test/support/harness.ts";
import { MINUTE } from "../base/clock.ts";

const SERVERS = { until: "servers" };

test.for(["listeners", "pools"])(
  "when someone deletes its %s, the parts come back one call at a time",
  async (kind) => {
    const davit = await harness({ spec: { workers: [] } });
    await davit.apply({}, SERVERS);
    const { octavia } = await davit.client();
    await octavia[kind].delete(davit.sandbox.state[kind][0].id);
    davit.clock.advance(MINUTE);

    await davit.apply({}, SERVERS);

    const tree = await octavia.loadBalancers.statuses(davit.sandbox.state.loadBalancers[0].id);
    expect(tree.listeners).toMatchObject([{ pools: [{ health_monitor: { type: "HTTPS" }, members: [{}] }] }]);
    await davit.expectSettled({}, SERVERS);
  },
);

test("a flavor chooses its own provider", async () => {
  const davit = await harness();
  const flavorID = "00000000-0000-4000-8000-000000000000";
  await davit.apply({ endpoint: { loadBalancer: { flavorID } } }, { until: "prerequisites" });
  const { loadbalancer } = JSON.parse(davit.writes().find(({ path }) => path.endsWith("/loadbalancers")).body);
  expect([loadbalancer.flavor_id, loadbalancer.provider]).toEqual([flavorID, undefined]);
});

test("a flavor is found by its name, and once there are machines may only be spelt another way", async () => {
  const davit = await harness();
  const having = (loadBalancer) => ({ endpoint: { loadBalancer } });
  const errorsWith = async (loadBalancer) =>
    errorsOf(await davit.plan(having(loadBalancer), SERVERS)).map(({ code }) => code);
  const { id } = (await (await davit.client()).octavia.flavors()).find(({ name }) => name === "standby");

  expect(await errorsWith({ flavor: "retired" })).toEqual(["flavor-not-found"]);
  await davit.apply(having({ flavor: "standby" }), SERVERS);
  expect(davit.sandbox.state.loadBalancers).toMatchObject([{ flavor_id: id }]);

  await davit.expectSettled(having({ flavor: { name: "standby" } }), SERVERS);
  expect(
    davit.sandbox.requests.filter(({ service, path }) => service !== "compute" && path.endsWith("/flavors")),
  ).toEqual([]);
  expect(await errorsWith({ flavor: "single" })).toEqual(["field-immutable"]);
});
