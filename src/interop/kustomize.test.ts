import { join } from "node:path";
import { expect, test } from "vitest";
import { clusterWith, errorsOf, folderWith, manifestsWith } from "../../test/support/interop.ts";
import { toYAML } from "./manifest.ts";
import { readCluster } from "./read.ts";

const yaml = (...documents) => toYAML(documents);
const CLUSTER = yaml(clusterWith());
const PATCH = yaml({ ...clusterWith(), spec: { protect: true } });
const patches = [{ patch: "[]" }];
const resources = ["cluster.yaml"];
const flux = (spec) =>
  yaml({ apiVersion: "kustomize.toolkit.fluxcd.io/v1", kind: "Kustomization", metadata: { name: "a" }, spec });
const base = { "base/cluster.yaml": CLUSTER, "base/kustomization.yaml": yaml({ resources }) };
const pool = manifestsWith().filter(({ kind }) => kind === "MachineDeployment");
const rest = manifestsWith().filter(({ kind }) => kind !== "MachineDeployment");
const read = (files, path = ".") => readCluster([join(folderWith(files), path)], { env: {} });

test.each([
  ["patches", { "cluster.yaml": CLUSTER, "kustomization.yaml": yaml({ resources, patches }) }],
  ["a prefix", { "cluster.yaml": CLUSTER, Kustomization: yaml({ resources, namePrefix: "a-" }) }],
  ["a key of a later kustomize", { "cluster.yaml": CLUSTER, "kustomization.yml": yaml({ resources, edits: [1] }) }],
  [
    "a patch in a file",
    {
      "cluster.yaml": CLUSTER,
      "p.yaml": PATCH,
      "kustomization.yaml": yaml({ resources, patches: [{ path: "p.yaml" }] }),
    },
  ],
  [
    "a patch for a remote base",
    {
      "p.yaml": CLUSTER,
      "kustomization.yaml": yaml({ resources: ["https://a.invalid/b"], patches: [{ path: "p.yaml" }] }),
    },
  ],
  ["an overlay", { ...base, "prod/kustomization.yaml": yaml({ resources: ["../base"], patches }) }, "prod"],
  [
    "a missing resource",
    { "cluster.yaml": CLUSTER, "kustomization.yaml": yaml({ resources: [...resources, "b.yaml"] }) },
  ],
  [
    "an unlisted pool",
    { "cluster.yaml": yaml(...rest), "b.yaml": yaml(...pool), "kustomization.yaml": yaml({ resources }) },
  ],
  ["Flux's patches", { ...base, "flux.yaml": flux({ path: "./base", patches }) }],
])("a cluster under a kustomization with %s is refused", async (_, files, path = ".") => {
  const problems = await errorsOf(read(files, path));
  expect([...new Set(problems.map(({ code }) => code))]).toEqual(["kustomize-not-run"]);
});

test.each([
  ["only lists resources", base],
  ["has empty patches", { "cluster.yaml": CLUSTER, "kustomization.yaml": yaml({ resources, patches: [] }) }],
  ["lists a base elsewhere", { ...base, "prod/kustomization.yaml": yaml({ resources: ["../base", "."] }) }, "prod"],
  ["leaves out an old copy", { ...base, "base/old.yaml": PATCH }],
  [
    "patches other files",
    {
      "cluster.yaml": CLUSTER,
      "app/a.yaml": "kind: Pod",
      "app/kustomization.yaml": yaml({ resources: ["a.yaml"], patches }),
    },
  ],
  [
    "patches other kinds",
    {
      "cluster.yaml": CLUSTER,
      "kustomization.yaml": yaml({ resources, patches: [{ target: { kind: "Deployment" } }] }),
    },
  ],
])("a kustomization that %s is no obstacle", async (_, files, path = ".") => {
  expect((await read(files, path)).cluster).toEqual(clusterWith());
});

test("a pool that a kustomization takes from outside the folder is part of the cluster", async () => {
  const files = {
    "prod/cluster.yaml": yaml(...rest),
    "prod/kustomization.yaml": yaml({ resources: [...resources, "../pool.yaml"] }),
    "pool.yaml": yaml(...pool),
    "flux.yaml": flux({ path: "./prod", postBuild: { substitute: { a: "b" } } }),
  };
  for (const path of ["prod", "flux.yaml"]) expect((await read(files, path)).cluster.spec.workers).toHaveLength(1);
});
