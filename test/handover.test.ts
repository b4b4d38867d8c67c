// Services pass between the control plane and the workers.
import { expect, test } from "vitest";
import { failureOf } from "./support/cluster-file.ts";
import { budget, deployment, running } from "./support/running.ts";

const workers = (replicas) => ({ workers: [{ name: "general", replicas }], health: { joinTimeout: "30s" } });
const service = (spec = {}) => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "web" },
  spec: { type: "LoadBalancer", selector: { app: "web" }, ...spec },
});

/** The Ready nodes that a Service's balancer would choose, and could reach. */
function backends(davit) {
  const { securityGroups, securityGroupRules } = davit.sandbox.state;
  const isOpen = (role) =>
    securityGroupRules.some(
      (rule) =>
        rule.port_range_min === 30000 &&
        securityGroups.find(({ id }) => id === rule.security_group_id).name.endsWith(role),
    );
  const { nodes, objects } = davit.cluster();
  return objects("Node")
    .filter(({ metadata }) => !("node.kubernetes.io/exclude-from-external-load-balancers" in metadata.labels))
    .map(({ metadata }) => metadata.name)
    .filter((name) => davit.server(name) && nodes.find((each) => each.name === name).ready)
    .filter((name) => isOpen(name.includes("control-plane") ? "control-plane" : "workers"));
}

test.each([
  ["the first worker comes", 0, workers(1), ["dev-general-1"]],
  ["it comes with a new control plane", 0, { ...workers(1), controlPlane: { flavor: "m1.large" } }, ["dev-general-1"]],
  ["the last worker goes", 1, workers(0), ["dev-control-plane-1"]],
])("a Service always has a node and a pod while %s", async (_, before, changes, last) => {
  const davit = await running(workers(before));
  davit.add(deployment("web", 2), budget("web", 1), service());
  const seen = davit.watch(() => Math.min(backends(davit).length, davit.readyPods("web")));
  const { timeline } = await davit.apply(changes);
  expect(Math.min(...seen)).toBe(1);
  expect(backends(davit)).toEqual(last);
  expect(timeline.map(({ title }) => title)).toContain("await the load balancers of Services");
  await davit.expectWhole(changes);
});

test("the control plane goes on serving if the first worker fails, whatever is run next", async () => {
  const davit = await running(workers(0));
  const seen = davit.watch(() => backends(davit)[0]);
  davit.sandbox.kubernetes.neverJoin();
  for (const _ of ["first", "again"])
    expect(await failureOf(davit.apply(workers(1)))).toMatchObject({ code: "join-failed" });
  await davit.expectSettled(workers(1), { until: "prerequisites" });
  expect(davit.cluster().nodes).toMatchObject([{ taints: [] }]);
  await davit.apply();
  expect(new Set(seen)).toEqual(new Set(["dev-control-plane-1"]));
  await davit.expectWhole();
});

test("pods that a Service reaches only on their own node move to the first worker", async () => {
  const davit = await running(workers(0));
  davit.add(
    deployment("web", 2),
    deployment("other", 1),
    budget("web", 1),
    service({ externalTrafficPolicy: "Local" }),
  );
  const reachable = davit.watch(() => davit.pods("web").some(({ spec }) => backends(davit).includes(spec.nodeName)));
  const { changes } = await davit.apply(workers(1));
  expect(changes.filter(({ destructive }) => destructive)).toMatchObject([
    { reason: expect.stringContaining("/web-") },
  ]);
  expect(new Set(reachable)).toEqual(new Set([true]));
  expect(davit.pods("other")).toMatchObject([{ spec: { nodeName: "dev-control-plane-1" } }]);
  await davit.expectWhole(workers(1));
});
