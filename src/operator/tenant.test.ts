import { expect, onTestFinished, test } from "vitest";
import { virtualClock } from "../../test/support/clock.ts";
import { Confined, hostingNamespace } from "./hosting.ts";
import { operatorManifests } from "./manifests.ts";
import { storeNamespace } from "./store.ts";
import { fetchSecret, tenantEnvironment, tenantStore } from "./tenant.ts";

test("a cluster sees the administrator's proxy and cache, and no credential", () => {
  const kept = { HTTPS_PROXY: "http://proxy", no_proxy: "a", DAVIT_ARTIFACTS: "/a" };
  const own = { OS_PASSWORD: "p", OS_CLOUD: "c", HOME: "/root", KUBECONFIG: "k", SSH_AUTH_SOCK: "s", DAVIT_STATE: "s" };
  expect(tenantEnvironment({ ...kept, ...own })).toEqual(kept);
});

test("a service account's token is not handed to a cluster", async () => {
  const api = { get: async () => ({ type: "kubernetes.io/service-account-token", data: { token: "YQ==" } }) };
  await expect(fetchSecret(api, "n", "a", "token")).rejects.toMatchObject({ code: "secret-not-allowed" });
});

test("the hosting connection reaches one namespace, and cannot delete even that", async () => {
  const api = new Confined({ server: "https://127.0.0.1:9", clock: virtualClock() }, "own");
  onTestFinished(() => api.close());
  const sent = [];
  api.transport.send = async ({ method, path }) => {
    sent.push(`${method} ${path}`);
    return { statusCode: 200, body: [Buffer.from("{}")] };
  };
  const inside = ["/api/v1/namespaces/own/secrets/a", "/apis/apps/v1/namespaces/own/deployments/a"];
  const outside = [
    "/api/v1/namespaces/own",
    "/api/v1/namespaces/other/secrets/a",
    "/api/v1/namespaces/own/../other",
    "/api/v1/secrets",
  ];
  for (const path of [...inside, ...outside]) await api.remove(path);
  expect(await api.get(outside[1])).toBeUndefined();
  expect(sent).toEqual(inside.map((path) => `DELETE ${path}`));
});

test("no two objects share a hosting namespace, and its name is always valid", () => {
  const names = [
    ["a", "b-c"],
    ["a-b", "c"],
    ["b", "b-c"],
    ["a", "x.".repeat(49)],
  ].map(([namespace, name]) => hostingNamespace({ namespace, name }));
  expect(new Set(names).size).toBe(4);
  expect(names).toEqual(Array(4).fill(expect.stringMatching(/^[a-z][a-z0-9-]{0,61}[a-z0-9]$/)));
});

test("no two tenants share a store, whichever names they choose, and its name is always valid", () => {
  const long = "a".repeat(62);
  const lookalike = storeNamespace(`${long}1`).replace("davit-store-", "");
  const names = ["a", `${long}1`, `${long}2`, lookalike].map(storeNamespace);
  expect(new Set(names).size).toBe(4);
  expect(names).toEqual(Array(4).fill(expect.stringMatching(/^davit-store-[a-z0-9-]{0,50}[a-z0-9]$/)));
});

test("Flux prunes neither the CRD nor a namespace of the operator's", () => {
  const pruning = operatorManifests({ image: "i", watchNamespace: ["a"] })
    .filter(({ kind }) => ["CustomResourceDefinition", "Namespace"].includes(kind))
    .map(({ metadata }) => metadata.annotations["kustomize.toolkit.fluxcd.io/prune"]);
  expect(pruning).toEqual(Array(3).fill("disabled"));
});

test("an operator for some namespaces that hosts nothing has no right across the cluster but to read its CRD", () => {
  const objects = operatorManifests({ image: "i", watchNamespace: ["a", "b"], hosted: "none", leaseDuration: 30_000 });
  const roles = objects
    .filter(({ kind }) => kind.endsWith("Role"))
    .map(({ kind, metadata }) => `${kind} ${metadata.namespace}`);
  expect(roles).toEqual([
    ...["Role a", "Role davit-store-a", "Role b", "Role davit-store-b"],
    ...["ClusterRole undefined", "Role davit-system"],
  ]);
  expect(objects.find(({ kind }) => kind === "ClusterRole").rules).toMatchObject([
    { resourceNames: ["davitclusters.davit.dev"], verbs: ["get"] },
  ]);
  const flags = ["--watch-namespace=a", "--watch-namespace=b", "--hosted=none", "--lease-duration=30s"];
  expect(objects.at(-1).spec.template.spec.containers[0].args).toEqual(["operator", "--listen=:8080", ...flags]);
});

test("a tenant's store streams backups, and from the namespace of that tenant's store", async () => {
  const asked = [];
  const api = { get: async (path) => void asked.push(path) };
  expect(await tenantStore(api, "team", {}).streams.read("id", "backup.age")).toBeUndefined();
  expect(asked).toEqual([expect.stringMatching("^/api/v1/namespaces/davit-store-team/secrets/")]);
});
