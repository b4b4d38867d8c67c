import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateIdentity, identityToRecipient } from "age-encryption";
import fc from "fast-check";
import { expect, test } from "vitest";
import { exportableCluster, meaningOf } from "../../../test/support/arbitrary-cluster.ts";
import { CLOUD, clusterWith, documentsIn, errorsOf, folderWith, PASSWORD } from "../../../test/support/interop.ts";
import { Secret } from "../../base/secret.ts";
import { readCluster } from "../read.ts";
import { exportFlux } from "./export.ts";
import { writeFlux } from "./write.ts";

const sealed = { credentials: CLOUD, recipients: [await identityToRecipient(await generateIdentity())] };
const LAYOUTS = ["davit", "osm"] as const;

function contents(folder: string) {
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((path) =>
    statSync(join(folder, path)).isFile(),
  );
  return Object.fromEntries(files.map((path) => [path, readFileSync(join(folder, path), "utf8")]));
}

async function kustomizationsOf(...input: Parameters<typeof exportFlux>) {
  const { files } = await exportFlux(...input);
  const all = [...files]
    .filter(([path]) => path.endsWith("/kustomizations.yaml"))
    .flatMap(([, text]) => documentsIn(text));
  return { files, byName: Object.fromEntries(all.map((each) => [each.metadata.name, each])) };
}

test("the add-ons wait for the cluster's API, and neither the cluster nor one another waits for them", async () => {
  const { byName } = await kustomizationsOf(clusterWith(), sealed);
  const waits = Object.entries(byName).map(([name, { spec }]) => [
    name,
    spec.dependsOn?.map((each: { name: string }) => each.name),
  ]);
  expect(Object.fromEntries(waits)).toEqual({
    dev: ["cluster-api", "dev-credentials"],
    "dev-cni": ["dev"],
    "dev-cni-crds": ["dev-cni"],
    "dev-cni-release": ["dev-cni-crds"],
    "dev-cloud-config": ["dev"],
    "dev-post-install": ["dev-cloud-config"],
  });
  expect(byName.dev.spec.wait).toBeUndefined();
  expect(byName.dev.spec.healthCheckExprs[0].current).toContain("controlPlaneInitialized");
  for (const name of ["dev-cni", "dev-cloud-config", "dev-post-install"]) {
    expect(byName[name]).toMatchObject({
      metadata: { labels: { cluster: "dev" } },
      spec: { prune: true, kubeConfig: { secretRef: { name: "dev-kubeconfig" } } },
    });
  }
});

test("Calico's CRDs are applied and never pruned, and a release that has installed them is not taken away", async () => {
  const { files } = await exportFlux(clusterWith(), sealed);
  const [RELEASE, CRDS] = ["cni-release/release", "cni-crds/crds"].map((each) => `catalog/clusters/dev/${each}.yaml`);
  const chartsIn = (text) => documentsIn(text).flatMap(({ spec }) => spec.chart?.spec ?? []);

  expect(chartsIn(files.get(RELEASE))).toMatchObject([{ chart: "tigera-operator" }]);
  expect(files.get(RELEASE)).toMatch(/nodeAddressAutodetectionV4:\s+kubernetes: NodeInternalIP/);
  expect(documentsIn(files.get(CRDS))).toMatchObject([
    { kind: "GitRepository", spec: { ref: { tag: chartsIn(files.get(RELEASE))[0].version } } },
    {
      kind: "Kustomization",
      spec: { prune: false, kubeConfig: { secretRef: { name: "${cluster_name}-kubeconfig" } } },
    },
  ]);

  const old = {
    kind: "HelmRelease",
    metadata: { name: "${cluster_name}-calico-crds" },
    spec: { chart: { spec: { version: "v3.32.0" } } },
  };
  const existing = new Map(files).set(RELEASE, `${files.get(RELEASE)}---\n${JSON.stringify(old)}\n`);
  const again = await exportFlux(clusterWith(), { ...sealed, existing });
  expect(chartsIn(again.files.get(RELEASE))[0]).toMatchObject({
    chart: "crd.projectcalico.org.v1",
    version: "v3.32.0",
  });
});

test("Cinder CSI keeps following the pod's zone, since an export cannot know Cinder's", async () => {
  const { files } = await exportFlux(clusterWith({ addons: { cinderCSI: true } }), sealed);
  expect([...files.values()].join().match(/--with-topology=\w+/g)).toEqual(["--with-topology=true"]);
});

test("OSM's layout has its folders and its names for the variables", async () => {
  const id = "0b5e1c6a-3f0e-4b7e-9d55-6a1f2f7c8d90";
  const cluster = clusterWith({
    network: { dns: ["10.0.0.2"], externalNetwork: id },
    machineDefaults: { keypair: "ops", zones: ["az1"] },
  });
  const { files, byName } = await kustomizationsOf(cluster, { layout: "osm" });
  expect(byName.dev.spec).toMatchObject({
    path: "./cloud-resources/capi/openstack-kubeadm/manifests/base",
    sourceRef: { name: "sw-catalogs" },
  });
  expect(byName.dev.spec.postBuild.substitute).toMatchObject({
    cluster_name: "dev",
    namespace: "managed-resources",
    kubernetes_version: "v1.34.3",
    control_plane_machine_count: "1",
    worker_machine_count: "2",
    openstack_cloud: "one",
    openstack_control_plane_machine_flavor: "m1.medium",
    openstack_node_machine_flavor: "m1.medium",
    openstack_control_plane_image_name: "ubuntu",
    openstack_worker_image_name: "ubuntu",
    openstack_dns_nameservers: "10.0.0.2",
    openstack_external_network_id: id,
    openstack_failure_domain: "az1",
    openstack_ssh_key_name: "ops",
  });
  const template = files.get("cloud-resources/capi/openstack-kubeadm/templates/capi-cluster.yaml");
  expect(template).toContain("name: ${CLUSTER_KUSTOMIZATION_NAME}\n");
  expect(template).not.toMatch(/\bdev\b/);
});

test.each(LAYOUTS)("a repository in the %s layout reads back as the same cluster", async (layout) => {
  await fc.assert(
    fc.asyncProperty(exportableCluster, async (cluster) => {
      const folder = folderWith(Object.fromEntries((await exportFlux(cluster, { layout })).files));
      const back = meaningOf((await readCluster([folder], { env: { HOME: "/home/ops" } })).cluster);
      const { credentialsRef, metadata, ...rest } = meaningOf(cluster);
      expect(back).toEqual({ ...rest, metadata: { namespace: expect.any(String), ...metadata } });
    }),
    { numRuns: Number(process.env.DAVIT_TEST_RUNS ?? 40) / 10 },
  );
});

test.each(LAYOUTS)("further clusters leave every file of the first as it was, in the %s layout", async (layout) => {
  const folder = folderWith();
  await writeFlux(folder, clusterWith(), { ...sealed, layout });
  const first = contents(folder);
  const others = [
    clusterWith({}, { name: "twin" }),
    clusterWith({ kubernetes: { podCIDRs: ["192.168.0.0/16"] } }, { name: "other" }),
  ];
  for (const cluster of others) await writeFlux(folder, cluster, { ...sealed, layout });

  expect(contents(folder)).toMatchObject(first);
  for (const { metadata, spec } of [clusterWith(), ...others]) {
    const { cluster } = await readCluster([folder], { env: {}, name: metadata.name });
    expect(cluster.spec.kubernetes).toEqual(spec.kubernetes);
  }
  for (const cluster of [clusterWith(), ...others])
    expect((await writeFlux(folder, cluster, { ...sealed, layout })).written).toEqual([]);
});

test("an encrypted Secret is written again only when what it holds has changed", async () => {
  const folder = folderWith();
  await writeFlux(folder, clusterWith(), sealed);
  expect((await writeFlux(folder, clusterWith(), sealed)).written).toEqual([]);
  expect((await writeFlux(folder, clusterWith())).written).toEqual([]);

  // The check is short, so one change in 65,536 passes unseen. Two in a row do not.
  const rotate = async (password: string) => {
    const auth = { type: "password", user: { id: "u" }, password: new Secret(password) } as const;
    return (await writeFlux(folder, clusterWith(), { ...sealed, credentials: { ...CLOUD, auth } })).written;
  };
  expect([...(await rotate("new")), ...(await rotate("newer"))]).toContain("secrets/dev/credentials.sops.yaml");
});

test.each([{ layout: "davit" }, { layout: "osm" }, { target: "operator" }] as const)(
  "no credential is in the clear with %j",
  async (options) => {
    for (const secrets of [sealed, { credentials: CLOUD }]) {
      const text = [...(await exportFlux(clusterWith(), { ...options, ...secrets })).files.values()].join();
      for (const leak of [PASSWORD.slice(0, 5), "cloud.invalid", Buffer.from("clouds:").toString("base64").slice(0, 8)])
        expect(text).not.toContain(leak);
    }
  },
);

test("without a recipient the Secret is left to the user, with its name and keys", async () => {
  const { problems } = await exportFlux(clusterWith());
  expect(problems.find(({ code }) => code === "secret-not-exported")).toMatchObject({
    message: expect.stringContaining("dev-credentials"),
    hint: expect.stringContaining("clouds_yaml_base64"),
  });
});

test("a private key given as a recipient is refused and not repeated", async () => {
  const identity = await generateIdentity();
  const problems = await errorsOf(exportFlux(clusterWith(), { credentials: CLOUD, recipients: [identity] }));
  expect(problems).toMatchObject([{ code: "age-key-invalid" }]);
  expect(JSON.stringify(problems)).not.toContain(identity);
});

test("someone else's file stops the export before anything is written", async () => {
  const files = { "management/clusters/dev/kustomizations.yaml": "mine: true\n" };
  const folder = folderWith(files);
  expect(await errorsOf(writeFlux(folder, clusterWith()))).toMatchObject([{ code: "file-exists" }]);
  expect(contents(folder)).toEqual(files);
});

test("controllers that the user has upgraded are kept", async () => {
  const folder = folderWith();
  await writeFlux(folder, clusterWith());
  const file = join(folder, "catalog/controllers/cluster-api/controllers.yaml");
  writeFileSync(file, readFileSync(file, "utf8").replace(/v0\.14\.\d+/, "v0.14.99"));
  const { written, problems } = await writeFlux(folder, clusterWith());
  expect(written).toEqual([]);
  expect(problems.map(({ code }) => code)).toContain("controllers-kept");
});

test("a cluster whose name is that of another's Kustomization is refused", async () => {
  const { files } = await exportFlux(clusterWith());
  expect(await errorsOf(exportFlux(clusterWith({}, { name: "dev-cni" }), { existing: files }))).toMatchObject([
    { code: "name-taken" },
  ]);
});

test("for the operator the repository holds the cluster file, its credentials and the operator", async () => {
  const cluster = clusterWith({
    machineDefaults: { preKubeadmCommands: ["echo ${HOME}"], files: [{ path: "/a", contentFrom: { file: "a.txt" } }] },
  });
  const options = {
    ...sealed,
    target: "operator",
    operatorManifests: [{ apiVersion: "v1", kind: "Namespace", metadata: { name: "davit" } }],
  } as const;
  const { files, byName } = await kustomizationsOf(cluster, options);

  expect(byName.dev.spec).toMatchObject({
    wait: true,
    dependsOn: [{ name: "davit-operator" }, { name: "dev-credentials" }],
  });
  const [secret] = documentsIn(files.get("secrets/dev/credentials.sops.yaml"));
  expect(Object.keys(secret.stringData)).toEqual(["clouds.yaml"]);
  const back = await readCluster([folderWith(Object.fromEntries(files))], { env: {} });
  expect(back.cluster.spec).toEqual({ ...cluster.spec, credentialsRef: { name: secret.metadata.name } });
  const { problems } = await exportFlux(cluster, options);
  expect(problems.filter(({ severity }) => severity === "warning").map(({ path }) => path?.join("."))).toEqual([
    "spec.machineDefaults.files.0.contentFrom.file",
  ]);
});
