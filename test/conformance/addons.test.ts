// The makers' own releases and the real Helm, judged by a real kube-apiserver. No pod runs.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { imagesOf } from "../../src/addons/catalog/images.ts";
import { CNI_ARTIFACTS } from "../../src/addons/catalog/releases.ts";
import { everything, readInventory } from "../../src/addons/install/inventory.ts";
import { keyOf, listLive } from "../../src/addons/install/references.ts";
import { systemClock } from "../../src/base/clock.ts";
import { sha256 } from "../../src/base/sha256.ts";
import { connectKubernetes, type Kubernetes } from "../../src/kubernetes/connect.ts";
import { findCloudController } from "../../src/lifecycle/exports.ts";
import { startSandbox } from "../../src/sandbox/sandbox.ts";
import { addonRig, configMap, logIn, serveFiles } from "../support/addons.ts";
import { type KubeAPIServer, startKubeAPIServer } from "../support/kube-apiserver.ts";
import { program } from "../support/programs.ts";

const data = process.env.DAVIT_TEST_DATA;
if (!data) throw new Error("Set DAVIT_TEST_DATA to the folder of public test data.");
const RELEASES = {
  [CNI_ARTIFACTS.calicoVXLAN.file]: "calico-v3.32.1/calico-vxlan.yaml",
  [CNI_ARTIFACTS.calicoIPIP.file]: "calico-v3.32.1/calico.yaml",
  [CNI_ARTIFACTS.flannel.file]: "flannel-v0.28.9/kube-flannel.yml",
};
const BARE = { cni: "none", cloudController: "none" };
const dualStack = (kubernetes = {}) => ({
  network: { cidrs: ["10.6.0.0/24", "fd00:6::/64"] },
  kubernetes: {
    podCIDRs: ["10.200.0.0/16", "fd00:1::/56"],
    serviceCIDRs: ["10.96.0.0/16", "fd00:2::/112"],
    ...kubernetes,
  },
});

let api: KubeAPIServer;
let kubernetes: Kubernetes;
beforeAll(async () => {
  api = await startKubeAPIServer();
  kubernetes = connectKubernetes({ ...api.access, clock: systemClock });
});
afterAll(async () => {
  await kubernetes?.close();
  await api?.stop();
});

const INVENTORY = "/api/v1/namespaces/kube-system/configmaps/davit-addons";

async function installed() {
  const references = everything(await readInventory(kubernetes));
  const keys = references.map(keyOf);
  return new Map([...(await listLive(kubernetes, references))].filter(([key]) => keys.includes(key)));
}

const kubectl = (args: string[], input: string) =>
  execFileSync(program("kubectl"), ["--kubeconfig", api.kubeconfigFile, ...args], { input, encoding: "utf8" });

async function open({ artifacts = true } = {}) {
  const sandbox = await startSandbox();
  onTestFinished(() => sandbox.close());
  // Objects are left for the next test to take over, since no controller would finish deleting a namespace.
  await kubernetes.remove(INVENTORY);
  const env = { PATH: process.env.PATH, DAVIT_HELM: program("helm") };
  const rig = addonRig({ os: await logIn(sandbox, systemClock), kubernetes, clock: systemClock, env });
  for (const [file, path] of Object.entries(RELEASES)) rig.write(file, readFileSync(join(data ?? "", "addons", path)));
  if (artifacts) Object.assign(rig.env, { DAVIT_ARTIFACTS: rig.directory });
  return rig;
}

/** Applies all of it twice, the second time as if for the first. */
async function expectStable({ install, changes }, ...args) {
  const generations = async () =>
    [...(await installed())].map(([key, { metadata }]) => `${key} ${metadata.generation ?? metadata.resourceVersion}`);
  await install(...args);
  const first = await generations();
  expect(first).toHaveLength(everything(await readInventory(kubernetes)).length);
  await kubernetes.remove(INVENTORY);
  await install(...args);
  expect(await generations()).toEqual(first);
  // No pod runs, so they never become healthy. But nothing may look edited.
  const planned = await changes(...args);
  expect(planned.filter(({ reason, fields }) => fields || reason !== "it has not been seen healthy")).toEqual([]);
  return installed();
}

const envOf = (workload) =>
  Object.fromEntries(workload.spec.template.spec.containers[0].env.map(({ name, value }) => [name, value]));

test("Calico over VXLAN, the cloud controller and Cinder CSI are accepted, and applying them again changes nothing", async () => {
  const kubernetes = { registry: "mirror.test", podCIDRs: ["10.200.0.0/16"] };
  const live = await expectStable(await open(), { cinderCSI: true }, { spec: { kubernetes } });
  expect(envOf(live.get("apps/DaemonSet/kube-system/calico-node"))).toMatchObject({
    CALICO_IPV4POOL_CIDR: "10.200.0.0/16",
    CALICO_IPV4POOL_VXLAN: "Always",
    CALICO_IPV4POOL_IPIP: "Never",
  });
  expect(live.get("/ConfigMap/kube-system/calico-config")?.data).toMatchObject({
    veth_mtu: "1400",
    calico_backend: "vxlan",
  });
  expect(imagesOf([...live.values()]).filter((image) => !image.startsWith("mirror.test/"))).toEqual([]);
});

test("so is Calico over IP-in-IP with both families, beside Cinder CSI for an older Kubernetes", async () => {
  const addons = { calico: { encapsulation: "ipip" }, cinderCSI: true, storageClass: { type: "ssd" } };
  const live = await expectStable(await open(), addons, { spec: dualStack({ version: "v1.31.4" }) });
  expect(envOf(live.get("apps/DaemonSet/kube-system/calico-node"))).toMatchObject({
    CALICO_IPV4POOL_IPIP: "Always",
    CALICO_IPV6POOL_VXLAN: "Always",
  });
  expect(live.get("/ConfigMap/kube-system/calico-config")?.data).toMatchObject({
    veth_mtu: "1380",
    calico_backend: "bird",
    cni_network_config: expect.stringContaining('"assign_ipv6": "true"'),
  });
  expect(live.get("storage.k8s.io/StorageClass//cinder")?.parameters).toEqual({ type: "ssd" });
});

test("so is Flannel, with the cluster's ranges", async () => {
  const live = await expectStable(await open(), { ...BARE, cni: "flannel" }, { spec: dualStack() });
  const data = live.get("/ConfigMap/kube-flannel/kube-flannel-cfg")?.data as Record<string, string>;
  expect(JSON.parse(data["net-conf.json"] ?? "")).toMatchObject({
    Network: "10.200.0.0/16",
    IPv6Network: "fd00:1::/56",
  });
});

test("so is the hosted controller with its sidecar, from Davit and from kubectl alike", async () => {
  const rig = await open();
  const file = { file: rig.write("vpn.pem", "PEM") };
  const hosted = {
    kubeconfig: { file: api.kubeconfigFile },
    clusterDNS: true,
    openVPN: { image: "vpn", host: "gate.test", ca: file, cert: file, key: file },
  };
  const addons = { cni: "none", cloudController: "hosted", controller: { hosted } };
  // The sidecar, like the autoscaler, changes the strategy of a Deployment that is there already.
  await rig.install({ ...addons, controller: { hosted: { kubeconfig: hosted.kubeconfig } } });
  await expectStable(rig, addons);
  const { context, source } = await rig.open(addons);
  const deployments = await kubernetes.list("/apis/apps/v1/deployments", { labelSelector: "davit.dev/cluster" });
  expect(deployments).toMatchObject([{ metadata: { generation: 3 }, spec: { strategy: { type: "Recreate" } } }]);

  const { manifest } = await findCloudController({ ...context, source }, { withSecrets: true });
  const said = kubectl(
    ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-"],
    manifest.reveal(),
  );
  expect(said.trim().split("\n")).toHaveLength(5);
});

describe("manifests", () => {
  const definition = (kind: string, scope: string) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${kind.toLowerCase()}s.shop.test` },
    spec: {
      group: "shop.test",
      scope,
      names: { kind, plural: `${kind.toLowerCase()}s` },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
    },
  });
  const custom = (kind: string, name: string) => ({ apiVersion: "shop.test/v1", kind, metadata: { name } });
  const job = (command: string) => ({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "migrate" },
    spec: {
      template: { spec: { restartPolicy: "Never", containers: [{ name: "a", image: "a", command: [command] }] } },
    },
  });

  test("may name custom resources before their CRDs, and are pruned whatever their scope", async () => {
    const { install, write, changes } = await open();
    const addons = { ...BARE, manifests: [{ path: "shop.yaml", namespace: "shop" }] };
    const definitions = [definition("Till", "Namespaced"), definition("Town", "Cluster")];
    write("shop.yaml", [custom("Till", "a"), custom("Town", "a"), custom("Town", "b"), ...definitions]);
    await install(addons);
    write("shop.yaml", [custom("Town", "a"), ...definitions]);
    expect((await changes(addons))[0]?.fields?.map(({ field }) => field).sort()).toEqual(["Till shop/a", "Town b"]);
    await install(addons);
    expect(await kubernetes.list("/apis/shop.test/v1/towns")).toMatchObject([{ metadata: { name: "a" } }]);
    expect(await kubernetes.list("/apis/shop.test/v1/tills")).toEqual([]);
  });

  test("get a changed Job made again, but never lose one to a mistake", async () => {
    const { install, write } = await open();
    const addons = { ...BARE, manifests: ["job.yaml"] };
    const command = async () => JSON.stringify(await kubernetes.get("/apis/batch/v1/namespaces/default/jobs/migrate"));
    for (const each of ["first", "second"]) {
      write("job.yaml", [job(each)]);
      await install(addons);
    }
    expect(await command()).toContain('["second"]');

    write("job.yaml", JSON.stringify(job("third")).replace("Never", "Sometimes"));
    await expect(install(addons)).rejects.toMatchObject({ code: "addon-refused" });
    expect(await command()).toContain('["second"]');
  });

  test("that the API refuses are named with the object, and those before them stay done", async () => {
    const { install, write, changes } = await open();
    const addons = {
      ...BARE,
      manifests: [write("good.yaml", [configMap("good")]), write("bad.yaml", [configMap("Bad_Name")])],
    };
    await expect(install(addons)).rejects.toThrow(
      /^The add-on bad.yaml cannot apply ConfigMap default\/Bad_Name.*RFC 1123/,
    );
    expect((await changes(addons)).map(({ reason }) => reason)).toEqual([
      "it has not been seen healthy",
      "its last apply did not finish",
    ]);
  });
});

describe("charts", () => {
  function writeChart({ write, directory }) {
    write("greeter/Chart.yaml", "apiVersion: v2\nname: greeter\nversion: 1.2.0\n");
    write("greeter/values.yaml", "word: hello\n");
    const data = {
      word: "{{ required `word is needed` .Values.word }}",
      random: "{{ randAlpha 12 }}",
      on: "{{ .Capabilities.KubeVersion }}",
    };
    write("greeter/templates/main.yaml", [configMap("{{ .Release.Name }}", data)]);
    write("greeter/templates/test.yaml", [configMap("only-a-test", {}, { annotations: { "helm.sh/hook": "test" } })]);
    return join(directory, "greeter");
  }
  const dataOf = async (name: string) => (await kubernetes.get(`/api/v1/namespaces/greet/configmaps/${name}`))?.data;

  test("are rendered by Helm, and applied again only when the chart or its values change", async () => {
    const rig = await open();
    writeChart(rig);
    const addons = (word: unknown) => ({
      ...BARE,
      manifests: [{ chart: "greeter", namespace: "greet", values: { word } }],
    });
    await rig.apply(addons("a, b=c\n"));
    expect(await dataOf("only-a-test")).toBeUndefined();
    expect(await rig.plan(addons("a, b=c\n"))).toEqual([]);

    await rig.apply(addons("hi"));
    expect(await dataOf("greeter")).toMatchObject({ word: "hi", on: "v1.34.3" });
    rig.write("greeter/templates/more.yaml", [configMap("more")]);
    expect(await rig.plan(addons("hi"))).toEqual(["update greeter"]);
    await expect(rig.plan(addons(null))).rejects.toMatchObject({
      code: "chart-failed",
      message: expect.stringContaining("word is needed"),
    });
  });

  test("come from a repository by name, version and sum", async () => {
    const rig = await open({ artifacts: false });
    const helm = (...args) => execFileSync(program("helm"), args, { cwd: rig.directory, env: { HOME: rig.directory } });
    helm("package", writeChart(rig), "--destination", "repo/files");
    helm("repo", "index", "repo");
    const [index, archive] = ["index.yaml", "files/greeter-1.2.0.tgz"].map((file) =>
      readFileSync(join(rig.directory, "repo", file)),
    );
    const { url } = await serveFiles({ "/r/index.yaml": index ?? "", "/r/files/greeter-1.2.0.tgz": archive ?? "" });
    const entry = {
      repo: `${url}/r`,
      chart: "greeter",
      name: "remote",
      namespace: "greet",
      sha256: sha256(archive ?? ""),
    };

    await expect(rig.plan({ ...BARE, manifests: [{ ...entry, version: "9.0.0" }] })).rejects.toMatchObject({
      problems: [{ code: "chart-not-found", hint: "It lists 1.2.0." }],
    });
    await rig.apply({ ...BARE, manifests: [{ ...entry, version: "1.2.0" }] });
    expect(await dataOf("remote")).toMatchObject({ word: "hello" });
  });
});
