// Edits by hand. test/conformance/addons-updates.test.ts has what depends on a real API server's defaults.
import { expect, test } from "vitest";
import { openAddons } from "./support/addon-cluster.ts";

const ALL = { cinderCSI: true };
const SECRET = "/api/v1/namespaces/kube-system/secrets/cloud-config";
const EDIT = { data: { "cloud.conf": btoa("[Global]\npassword = hunter2\n") } };
const readers = ({ names }) => names("Pod").filter((name) => /cloud-controller|csi-cinder-controller/.test(name));

test("an edited add-on is shown by object and field, and only that object is applied", async () => {
  const { apply, changes, plan, kubernetes, writesOf } = await openAddons();
  const path = "/apis/apps/v1/namespaces/kube-system/daemonsets/calico-node";
  await apply({});
  const before = (await kubernetes.get(path)).spec;
  const containers = [{ name: "calico-node", image: "other" }];
  await kubernetes.patch(path, { spec: { template: { spec: { containers } } } }, { type: "strategic" });

  expect(await writesOf(() => plan({}))).toEqual([]);
  expect(await changes({})).toMatchObject([
    {
      action: "update",
      name: "calico",
      fields: [{ field: "DaemonSet kube-system/calico-node spec.template.spec.containers[calico-node].image" }],
    },
  ]);
  expect((await writesOf(() => apply({}))).filter((write) => !write.endsWith("davit-addons"))).toEqual([
    `PATCH ${path}`,
  ]);
  expect((await kubernetes.get(path)).spec).toEqual(before);
  expect(await plan({})).toEqual([]);
});

test("an edited cloud-config is put back and its readers restart, whichever write a run was cut off at", async () => {
  const rig = await openAddons();
  const { apply, changes, plan, kubernetes, cloudConf, sandbox, writesOf } = rig;
  await apply(ALL);
  const original = cloudConf();
  await kubernetes.patch(SECRET, EDIT);

  const planned = await changes(ALL);
  expect(planned.map(({ name, fields }) => [name, ...fields.map(({ field }) => field)])).toEqual([
    ["cloud-config", "Secret kube-system/cloud-config data.cloud.conf"],
    ["cloud-controller", "DaemonSet kube-system/openstack-cloud-controller-manager"],
    ["cinder-csi", "Deployment kube-system/csi-cinder-controllerplugin"],
  ]);
  expect(JSON.stringify(planned)).not.toMatch(new RegExp(`hunter2|${EDIT.data["cloud.conf"].slice(0, 20)}`));
  const { length } = await writesOf(() => apply(ALL));

  for (let nth = 1; nth <= length; nth++) {
    const before = readers(rig);
    await kubernetes.patch(SECRET, EDIT);
    sandbox.faults.fail({ write: true, nth, times: Number.POSITIVE_INFINITY }, { status: 403 });
    await expect(apply(ALL)).rejects.toThrow(/403/);
    sandbox.faults.clear();
    await apply(ALL);
    expect(cloudConf()).toBe(original);
    expect(readers(rig).map((name) => before.includes(name))).toEqual([false, false]);
    expect(await plan(ALL)).toEqual([]);
  }
});

test("so is the cloud-config of a hosted controller", async () => {
  const { apply, changes, plan, kubernetes, cloudConf, sandbox, managementKubeconfig } = await openAddons();
  sandbox.kubernetes.runCloudController("demo");
  const given = [{ cloudController: "hosted", controller: { hosted: { namespace: "tenant" } } }];
  given.push({ options: { managementKubeconfig } });
  await apply(...given);
  const original = cloudConf();
  await kubernetes.patch(SECRET.replace("kube-system", "tenant"), EDIT);

  expect(await changes(...given)).toMatchObject([
    { fields: [{ field: "Secret tenant/cloud-config data.cloud.conf" }] },
  ]);
  await apply(...given);
  expect(cloudConf()).toBe(original);
  const [deployment] = await kubernetes.list("/apis/apps/v1/namespaces/tenant/deployments");
  expect(deployment.metadata.generation).toBe(2);
  expect(await plan(...given)).toEqual([]);
});
