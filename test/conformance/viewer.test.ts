// A read-only plan under real RBAC. The machines are the sandbox's, and a real kube-apiserver holds their Nodes and add-ons.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CNI_ARTIFACTS } from "../../src/addons/catalog/releases.ts";
import { readInventory, writeInventory } from "../../src/addons/install/inventory.ts";
import { systemClock } from "../../src/base/clock.ts";
import { kubeconfig } from "../../src/index.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { kubeconfigFromText } from "../../src/kubernetes/kubeconfig.ts";
import { addonRig, configMap } from "../support/addons.ts";
import { summary } from "../support/cluster-file.ts";
import { harness } from "../support/harness.ts";
import { startKubeAPIServer } from "../support/kube-apiserver.ts";

const RBAC = "rbac.authorization.k8s.io";
const ADDONS = { cinderCSI: true, manifests: ["viewer.yaml", "team.yaml"] };
const TAINT = { key: "team", effect: "NoExecute" };
/** It makes every planner ask Kubernetes. */
const EDIT = {
  kubernetes: { signedKubeletCertificates: true },
  addons: ADDONS,
  workers: [
    { name: "general", replicas: 1, labels: { team: "a" }, taints: [TAINT] },
    { name: "old", replicas: 1, flavor: "m1.large" },
  ],
};

async function connect(text, { clock = systemClock } = {}) {
  const kubernetes = connectKubernetes({ ...(await kubeconfigFromText(text)), clock });
  onTestFinished(() => kubernetes.close());
  return kubernetes;
}

async function openCluster() {
  const api = await startKubeAPIServer();
  onTestFinished(() => api.stop());
  const workers = ["general", "old"].map((name) => ({ name, replicas: 1 }));
  const davit = await harness({ spec: { workers, kubernetes: EDIT.kubernetes } });
  await davit.apply();
  const real = await connect(api.kubeconfig);
  const simulated = await connect((await kubeconfig("dev", davit.options)).kubeconfig.reveal(), davit);
  for (const { metadata, spec } of await simulated.list("/api/v1/nodes")) {
    const { name, labels, annotations } = metadata;
    await real.create("/api/v1/nodes", { metadata: { name, labels, annotations }, spec: { taints: spec.taints } });
  }
  for (const nodeName of ["dev-general-1", "dev-old-1"]) {
    const spec = { nodeName, containers: [{ name: "app", image: "app" }] };
    await real.create("/api/v1/namespaces/default/pods", { metadata: { name: `on-${nodeName}` }, spec });
  }

  const artifacts = davit.options.artifacts;
  const calico = join(process.env.DAVIT_TEST_DATA, "addons/calico-v3.32.1/calico-vxlan.yaml");
  const rig = addonRig({ os: await davit.client(), kubernetes: real, clock: systemClock });
  rig.write(CNI_ARTIFACTS.calicoVXLAN.file, readFileSync(calico));
  const team = (value) => JSON.stringify(configMap("team", { value }));
  for (const [name, text] of [
    ["viewer.yaml", readFileSync("examples/ci/viewer.yaml")],
    ["team.yaml", team("one")],
  ]) {
    rig.write(name, text);
    writeFileSync(join(davit.folder, name), text);
  }
  await rig.install(ADDONS, { options: { artifacts: rig.directory } });
  // No pod runs here.
  const inventory = await readInventory(real);
  await writeInventory(real, { ...inventory, addons: inventory.addons.map((each) => ({ ...each, healthy: true })) });
  writeFileSync(join(davit.folder, "team.yaml"), team("two"));
  await real.remove("/apis/storage.k8s.io/v1/storageclasses/cinder");

  async function kubeconfigOf(group) {
    const { cert, key } = await api.issue(`O=${group}, CN=ci-plan`);
    return api.kubeconfigFor({ "client-certificate-data": btoa(cert), "client-key-data": btoa(key) });
  }
  const options = { readOnly: true, forceDrain: true, artifacts: rig.directory, state: "swift://nowhere" };
  const planAs = async (group) => davit.plan(EDIT, { ...options, viewerKubeconfig: await kubeconfigOf(group) });
  return { real, planAs, kubeconfigOf, blind: await davit.plan(EDIT, { ...options, artifacts }) };
}

const leftOut = ({ problems }) =>
  problems
    .filter(({ code, severity }) => code === "plan-partial" && severity === "warning")
    .map(({ message }) => message);
const reasonOf = ({ changes }, kind, name) => changes.find((each) => each.kind === kind && each.name === name)?.reason;

test("the example's role sees what an administrator does, and a narrower one is told what it misses", async () => {
  const { real, planAs, kubeconfigOf, blind } = await openCluster();

  const seen = await planAs("davit:viewers");
  expect(leftOut(seen)).toEqual([]);
  expect(seen.changes).toEqual((await planAs("system:masters")).changes);
  expect(summary(seen)).toEqual(expect.arrayContaining(["update machine dev-general-1", "update addon team.yaml"]));
  expect(summary(seen)).not.toContain("update addon viewer.yaml");
  expect(reasonOf(seen, "addon", "cinder-csi")).toBe("missing: StorageClass cinder");
  expect(reasonOf(seen, "node", "dev-general-1")).toContain("default/on-dev-general-1");
  expect(reasonOf(seen, "machine", "dev-old-1")).toContain("loses the bare pod default/on-dev-old-1");

  const viewer = await connect(await kubeconfigOf("davit:viewers"));
  const forbidden = { code: "kubernetes-forbidden" };
  await expect(viewer.list("/api/v1/secrets")).rejects.toMatchObject(forbidden);
  await expect(viewer.get("/api/v1/nodes/dev-old-1/proxy/pods")).rejects.toMatchObject(forbidden);
  await expect(viewer.remove("/api/v1/nodes/dev-old-1")).rejects.toMatchObject(forbidden);

  async function planWith(name, rules) {
    const apiVersion = `${RBAC}/v1`;
    await real.apply({ apiVersion, kind: "ClusterRole", metadata: { name }, rules });
    const [roleRef, subject] = ["ClusterRole", "Group"].map((kind) => ({ apiGroup: RBAC, kind, name }));
    await real.apply({ apiVersion, kind: "ClusterRoleBinding", metadata: { name }, roleRef, subjects: [subject] });
    const user = await connect(await kubeconfigOf(name));
    await expect
      .poll(() =>
        user.list(`/api/v1/${rules[0].resources[0]}`).then(
          () => true,
          () => false,
        ),
      )
      .toBe(true);
    return planAs(name);
  }
  // A controller would copy these rules into `view`.
  const view = await planWith(
    "like-view",
    (await real.get(`/apis/${RBAC}/v1/clusterroles/system:aggregate-to-view`)).rules,
  );
  expect(leftOut(view)).toEqual(
    expect.arrayContaining([
      expect.stringMatching(/labels, taints.*cannot list resource "nodes"/),
      expect.stringMatching(/a drain would lose.*"persistentvolumes"/),
      expect.stringMatching(/may not list: .*ClusterRole, .*StorageClass/),
    ]),
  );
  expect(summary(view)).toContain("update addon team.yaml");
  expect(summary(view).filter((row) => !summary(seen).includes(row))).toEqual([]);
  expect(JSON.stringify(view.changes)).not.toContain("missing");

  const nodesOnly = await planWith("nodes-only", [{ apiGroups: [""], resources: ["nodes"], verbs: ["list"] }]);
  expect(reasonOf(nodesOnly, "node", "dev-general-1")).toBe("team:NoExecute evicts pods that this plan cannot see");
  expect(leftOut(nodesOnly)).toContainEqual(expect.stringMatching(/leaves out add-ons\. .*"configmaps"/));

  expect((await planAs("nobody")).changes).toEqual(blind.changes);
});
