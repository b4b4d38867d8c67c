import { expect, test } from "vitest";
import { clusterText, codesOf, newUser } from "../../../../test/support/cli.ts";
import { harness } from "../../../../test/support/harness.ts";
import { clusterWith, documentsIn, errorsOf } from "../../../../test/support/interop.ts";
import { exportClusterAPI } from "../../export-clusterapi.ts";
import { exportFlux } from "../../flux/export.ts";
import { checkExportExposure } from "./exposure.ts";

const allowedCIDRs = ["10.1.0.0/16"];
const loadBalancer = { provider: "amphora" };
const API = "spec.endpoint.allowedCIDRs";
const infrastructureIn = (text) => documentsIn(text).find(({ kind }) => kind === "OpenStackCluster").spec;

test.each([
  [{ endpoint: { type: "vip", allowedCIDRs } }, API],
  [{ endpoint: { type: "node", allowedCIDRs } }, API],
  [{ endpoint: { type: "external", host: "api.example.com", allowedCIDRs } }, API],
  [{ endpoint: { allowedCIDRs, loadBalancer: { provider: "ovn" } } }, API],
  [{ endpoint: { allowedCIDRs } }, API],
  [{ endpoint: { allowedCIDRs: [], loadBalancer } }, API],
  [{ endpoint: { allowedCIDRs, loadBalancer }, network: { existing: "campus" } }, API],
  [{ bastion: {}, endpoint: { allowedCIDRs, loadBalancer } }, "spec.bastion.allowedCIDRs"],
  [{ bastion: { allowedCIDRs } }, "spec.bastion.allowedCIDRs"],
  [{ network: { existing: "campus" }, addons: { cloudController: "none" } }, "spec.network.nodePortAllowedCIDRs"],
])("%j would be more open under Cluster API, and is not exported", async (spec, field) => {
  const cluster = clusterWith(spec);
  for (const attempt of [async () => exportClusterAPI(cluster), () => exportFlux(cluster)])
    expect(await errorsOf(attempt())).toMatchObject([{ code: "export-opens-more", path: field.split(".") }]);
  expect((await exportFlux(cluster, { target: "operator" })).files.size).toBeGreaterThan(0);
});

test("on a shared network, Cluster API would open NodePorts to other projects", () => {
  const { spec } = clusterWith({ network: { existing: "campus" } });
  const on = (shared) => checkExportExposure(spec, { network: { subnets: [{ cidr: "10.9.0.0/24" }], shared } });

  expect([on(true), on(false)]).toMatchObject([[{ code: "export-opens-more" }], []]);
});

test("a list that admits everyone loses nothing", () => {
  const anyone = { allowedCIDRs: ["0.0.0.0/0"] };
  expect(exportClusterAPI(clusterWith({ endpoint: { type: "vip", ...anyone }, bastion: anyone })).text).toContain(
    "kind:",
  );
});

test("NodePorts are opened only on the machines that run the workloads", () => {
  const groups = (more) => {
    const cluster = clusterWith({ network: { nodePortAllowedCIDRs: allowedCIDRs }, ...more });
    const lists = Object.entries(infrastructureIn(exportClusterAPI(cluster).text).managedSecurityGroups);
    return lists.filter(([, rules]) => JSON.stringify(rules).includes("30000")).map(([name]) => name);
  };
  expect([groups({}), groups({ workers: [] })]).toEqual([
    ["workerNodesSecurityGroupRules"],
    ["allNodesSecurityGroupRules"],
  ]);
});

test("the command asks the cloud for the balancer's provider that the file leaves open", async () => {
  const user = newUser();
  const file = user.file("dev.yaml", clusterText({ cloud: "sandbox", endpoint: { allowedCIDRs } }));
  const exported = async (settings, ...flags) => {
    const { sandbox } = await harness({ clock: user.clock, ...settings });
    const env = { OS_CLIENT_CONFIG_FILE: user.file("clouds.yaml", sandbox.cloudsYaml) };
    return user.json(["export", "clusterapi", file, ...flags], { env });
  };
  expect(infrastructureIn((await exported({})).yaml).apiServerLoadBalancer).toMatchObject({
    ...loadBalancer,
    allowedCIDRs,
  });
  expect(codesOf(await exported({ profile: { base: "ovn" } }))).toEqual(["export-opens-more"]);
  expect(codesOf(await exported({}, "--offline"))).toEqual(["export-opens-more"]);
});

test("the command asks the cloud for the name of a flavor that is given by id, and offline refuses it", async () => {
  const user = newUser();
  const davit = await harness({ clock: user.clock });
  const [{ id, name }] = await (await davit.client()).octavia.flavors();
  const file = user.file("dev.yaml", clusterText({ cloud: "sandbox", endpoint: { loadBalancer: { flavorID: id } } }));
  const env = { OS_CLIENT_CONFIG_FILE: user.file("clouds.yaml", davit.sandbox.cloudsYaml) };
  const exported = (...flags) => user.json(["export", "clusterapi", file, ...flags], { env });

  expect(infrastructureIn((await exported()).yaml).apiServerLoadBalancer.flavor).toBe(name);
  expect(codesOf(await exported("--offline"))).toEqual(["field-not-exportable"]);
});
