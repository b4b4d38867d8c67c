// What leaves `addons.manifests` takes no data with it.
import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { openAddons } from "./support/addon-cluster.ts";
import { configMap } from "./support/addons.ts";
import { workload } from "./support/sandbox-cluster.ts";

const APP = { manifests: ["app"] };
const DELETE = { annotations: { "davit.dev/prune": "true" } };
const object = (apiVersion, kind, name, metadata = {}, rest = {}) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...rest,
});
const namespace = (name, metadata = {}) => object("v1", "Namespace", name, metadata);
const claim = (name, metadata = {}) => object("v1", "PersistentVolumeClaim", name, metadata, { spec: {} });
const database = (name, metadata = {}) => object("shop.test/v1", "Database", name, metadata);
const definition = (metadata = {}) =>
  object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "databases.shop.test", metadata, {
    spec: {
      group: "shop.test",
      scope: "Namespaced",
      names: { kind: "Database", plural: "databases" },
      versions: [{ name: "v1", served: true }],
    },
  });
const fates = (changes) => Object.fromEntries(changes.at(-1).fields.map(({ field, to }) => [field, to.split(/\W/)[0]]));

test.for([
  ["the entry leaves the file", {}],
  ["its folder is emptied", APP],
])("namespaces, claims, volumes and CRDs are released when %s", async ([_, after]) => {
  const { apply, changes, plan, write, names, kubernetes, writesOf } = await openAddons();
  const file = write("app/all.yaml", [
    namespace("shop"),
    claim("listed"),
    object("v1", "PersistentVolume", "disk"),
    definition(),
    configMap("settings"),
  ]);
  await apply(APP);
  await kubernetes.apply(claim("orders", { namespace: "shop" }));
  rmSync(file);

  const planned = await changes(after);
  expect(planned).toMatchObject([{ destructive: true }]);
  expect(fates(planned)).toEqual({
    "Namespace shop": "released",
    "PersistentVolumeClaim default/listed": "released",
    "PersistentVolume disk": "released",
    "CustomResourceDefinition databases.shop.test": "released",
    "ConfigMap default/settings": "deleted",
  });
  expect((await writesOf(() => apply(after))).filter((each) => each.startsWith("DELETE"))).toEqual([
    "DELETE /api/v1/namespaces/default/configmaps/settings",
  ]);
  expect(names("PersistentVolumeClaim").sort()).toEqual(["listed", "orders"]);
  expect(await plan(after)).toEqual([]);
});

test("one that asks for it is deleted, unless something that stays is in it", async () => {
  const { apply, changes, write, names } = await openAddons();
  write("app/all.yaml", [
    namespace("empty", DELETE),
    namespace("full", DELETE),
    claim("scratch", DELETE),
    claim("orders", { namespace: "full" }),
  ]);
  await apply(APP);
  expect(fates(await changes({}))).toEqual({
    "Namespace empty": "deleted",
    "Namespace full": "released",
    "PersistentVolumeClaim default/scratch": "deleted",
    "PersistentVolumeClaim full/orders": "released",
  });
  await apply({});
  expect(names("PersistentVolumeClaim")).toEqual(["orders"]);
  expect(names("Namespace")).not.toContain("empty");
});

test("so is what would take data with it, and what asks Helm or Flux to keep it, in the file or in the cluster", async () => {
  const { apply, install, changes, write, kubernetes, names } = await openAddons();
  const set = (name, whenDeleted) => {
    const { spec, ...rest } = workload("Deployment", name);
    const policy = { persistentVolumeClaimRetentionPolicy: { whenDeleted } };
    return { ...rest, kind: "StatefulSet", spec: { ...spec, ...policy, replicas: 0 } };
  };
  write("app/all.yaml", [
    definition(DELETE),
    set("takes", "Delete"),
    set("leaves", "Retain"),
    database("owner"),
    database("finalized", { finalizers: ["shop.test/drop"] }),
    database("plain"),
    configMap("helm", {}, { annotations: { "helm.sh/resource-policy": "keep" } }),
    configMap("flux", {}, { labels: { "kustomize.toolkit.fluxcd.io/prune": "disabled" } }),
    configMap("later"),
  ]);
  await install(APP);
  const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
    ownerReferences: [{ apiVersion, kind, name, uid }],
  });
  const owner = await kubernetes.get("/apis/shop.test/v1/namespaces/default/databases/owner");
  await kubernetes.apply(claim("data", ownedBy(await kubernetes.apply(database("instance", ownedBy(owner))))));
  await kubernetes.patch("/api/v1/namespaces/default/configmaps/later", {
    metadata: { annotations: { "davit.dev/prune": "false" } },
  });

  const deleted = Object.entries(fates(await changes({}))).filter(([, fate]) => fate === "deleted");
  expect(deleted.map(([name]) => name).sort()).toEqual(["Database default/plain", "StatefulSet kube-system/leaves"]);
  await apply({});
  expect(names("Database").sort()).toEqual(["finalized", "instance", "owner"]);
  expect(names("StatefulSet")).toEqual(["takes"]);
});
