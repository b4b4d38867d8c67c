import { X509Certificate } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { checkAddonHealth } from "../src/addons/health.ts";
import { planAddonRemoval, removeAddons } from "../src/addons/remove.ts";
import { DAY } from "../src/base/clock.ts";
import * as certificates from "../src/bootstrap/certificates.ts";
import { findCloudController } from "../src/lifecycle/exports.ts";
import { openAddons as open } from "./support/addon-cluster.ts";
import { configMap, logIn } from "./support/addons.ts";
import { workload } from "./support/sandbox-cluster.ts";

const ALL = { cinderCSI: true };

test("the add-ons go in, the nodes become ready, and a second apply writes nothing", async () => {
  const { plan, apply, writesOf, kubernetes, sandbox } = await open();
  const names = ["cloud-config", "cloud-controller", "calico", "cinder-csi"];
  expect(await writesOf(() => plan(ALL))).toEqual([]);
  expect(await plan(ALL)).toEqual(["demo", ...names].map((name) => `create ${name}`));
  await apply(ALL);

  expect(sandbox.kubernetes.cluster("demo").nodes).toMatchObject([{ ready: true }, { ready: true, taints: [] }]);
  expect(await checkAddonHealth(kubernetes)).toEqual(names.map((name) => ({ name, healthy: true, detail: "healthy" })));
  expect(await plan(ALL)).toEqual([]);
  expect(await writesOf(() => apply(ALL))).toEqual([]);
});

test("an object that was deleted by hand is put back, and nothing else is applied", async () => {
  const { changes, apply, writesOf, kubernetes } = await open();
  const path = "/apis/apps/v1/namespaces/kube-system/daemonsets/calico-node";
  await apply({});
  await kubernetes.remove(path);

  expect(await checkAddonHealth(kubernetes)).toContainEqual({
    name: "calico",
    healthy: false,
    detail: expect.stringContaining("missing"),
  });
  expect(await changes({})).toMatchObject([{ name: "calico", reason: "missing: DaemonSet kube-system/calico-node" }]);
  expect((await writesOf(() => apply({}))).filter((write) => !write.endsWith("davit-addons"))).toEqual([
    `PATCH ${path}`,
  ]);
});

test("a failing add-on is named with its pods' events, and the next apply goes on from there", async () => {
  const { plan, changes, apply, writesOf, sandbox } = await open();
  const fault = sandbox.kubernetes.breakWorkload("csi-cinder-node", {
    reason: "Failed",
    message: "pull access denied",
  });
  await expect(apply({ ...ALL, timeout: "2m" })).rejects.toMatchObject({
    code: "addon-unhealthy",
    message: expect.stringMatching(
      /^The add-on cinder-csi .*0 of 2 pods ready.*pod csi-cinder-nodeplugin-\S+: Failed: pull access denied/s,
    ),
  });
  expect(await changes(ALL)).toMatchObject([{ name: "cinder-csi", reason: "it has not been seen healthy" }]);

  fault.remove();
  expect(await writesOf(() => apply(ALL))).toEqual(["PATCH /api/v1/namespaces/kube-system/configmaps/davit-addons"]);
  expect(await plan(ALL)).toEqual([]);
});

test("one CNI is not swapped for another under running pods", async () => {
  const { plan, apply } = await open();
  await apply({});
  await expect(plan({ cni: "flannel" })).rejects.toMatchObject({ code: "cni-immutable" });
});

describe("manifests", () => {
  const listing = (...manifests) => ({ manifests });
  const namespace = (name: string) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });

  test("are updated when they change, and what the file no longer lists is pruned", async () => {
    const { changes, plan, apply, write, names, objects, directory } = await open();
    write("app/a.yaml", [configMap("one", { n: "1" }, { namespace: "shop" }), workload("Deployment", "web")]);
    write("app/z/b.json", [namespace("shop"), configMap("two")]);
    write("app/notes.md", "not a manifest");
    await apply(listing("app"));

    write("app/a.yaml", [configMap("one", { n: "2" }, { namespace: "shop" })]);
    expect(await changes(listing("app"))).toMatchObject([
      { action: "update", fields: [{ field: "Deployment kube-system/web" }] },
    ]);
    await apply(listing("app"));
    expect(names("Deployment")).not.toContain("web");
    expect(objects("ConfigMap")).toContainEqual(expect.objectContaining({ data: { n: "2" } }));

    rmSync(join(directory, "app"), { recursive: true });
    expect(await changes({})).toMatchObject([{ action: "delete", name: "app", destructive: true }]);
    await apply({});
    expect([...names("ConfigMap"), ...names("Namespace")].filter((name) => /^(one|two|shop)$/.test(name))).toEqual([
      "shop",
    ]);
    expect(await plan({})).toEqual([]);
  });

  test("never take with them what was there before, what asks to stay, or what another entry now has or needs", async () => {
    const { apply, write, names, kubernetes, writesOf } = await open();
    await kubernetes.apply(configMap("theirs"));
    const kept = configMap("kept", {}, { annotations: { "davit.dev/prune": "false" } });
    const moved = configMap("moved", {}, { namespace: "shop" });
    write("a.yaml", [namespace("kube-system"), namespace("shop"), configMap("theirs", { a: "b" }), kept, moved]);
    write("b.yaml", [moved]);
    await apply(listing("a.yaml"));

    const writes = await writesOf(async () => {
      for (const file of ["b.yaml", "a.yaml", "b.yaml"]) await apply(listing(file));
    });
    expect(writes.filter((each) => each.startsWith("DELETE"))).toEqual([]);
    expect(names("ConfigMap")).toEqual(expect.arrayContaining(["theirs", "kept", "moved"]));
  });

  test("leave nothing behind, whichever write a run was cut off at", async () => {
    const { apply, plan, write, names, sandbox, writesOf } = await open();
    write("a.yaml", [configMap("mine-a"), configMap("mine-b")]);
    await apply({});
    const { length } = await writesOf(() => apply(listing("a.yaml")));
    await apply({});

    for (let nth = 1; nth <= length; nth++) {
      sandbox.faults.fail({ write: true, nth, times: Number.POSITIVE_INFINITY }, { status: 403 });
      await expect(apply(listing("a.yaml"))).rejects.toThrow(/403/);
      sandbox.faults.clear();
      await apply({});
      expect(names("ConfigMap").filter((name) => name.startsWith("mine"))).toEqual([]);
      expect(await plan({})).toEqual([]);
    }
  });
});

describe("the cluster's credential", () => {
  const rotate = { options: { rotateCredential: true } };

  test("is one of its own, so the user's password stays out of the cluster and out of the inventory", async () => {
    const { apply, record, minted, cloudConf, objects } = await open();
    await apply({});
    expect(minted()).toHaveLength(1);
    expect(cloudConf()).toContain(`application-credential-id = "${minted()[0]?.id}"`);
    expect(cloudConf()).not.toContain("sandbox-secret");

    expect(JSON.stringify(objects("ConfigMap"))).not.toContain(record.credentials[0]?.secret.reveal());
  });

  test("is made once though the reply is lost", async () => {
    const { apply, minted, record, sandbox } = await open();
    sandbox.faults.loseReply({ method: "POST", path: "application_credentials" });
    await apply({});
    expect(minted().map(({ id }) => id)).toEqual([record.credentials[0]?.id]);
  });

  test("is deleted on rotation only once the controller and CSI run on the new one", async () => {
    const { apply, plan, minted, cloudConf, sandbox, names } = await open();
    await apply(ALL);
    const [old] = minted();
    const users = () => names("Pod").filter((name) => /cloud-controller|csi-cinder-controller/.test(name));
    const before = users();
    expect(await plan(ALL, rotate)).toEqual([
      "create demo",
      ...["cloud-config", "cloud-controller", "cinder-csi"].map((name) => `update ${name}`),
      `delete ${old?.name}`,
    ]);

    const fault = sandbox.kubernetes.breakWorkload("csi-cinder-controller");
    await expect(apply({ ...ALL, timeout: "1m" }, rotate)).rejects.toMatchObject({
      code: "addon-unhealthy",
      message: expect.stringMatching(/kubectl logs -p -n kube-system csi-cinder-controller\S+ -c /),
    });
    expect(minted()).toHaveLength(2);

    fault.remove();
    await apply(ALL);
    expect(minted()).toHaveLength(1);
    expect(minted()[0]?.id).not.toBe(old?.id);
    expect(cloudConf()).toContain(minted()[0]?.id);
    expect(users()).toHaveLength(2);
    expect(users().filter((name) => before.includes(name))).toEqual([]);
  });

  test("outlives its rotation by one apply when the user runs the controller", async () => {
    const { apply, changes, minted } = await open();
    const external = { cloudController: "external" };
    await apply(external);
    await apply(external, rotate);
    expect(await changes(external)).toMatchObject([{ action: "delete", name: minted()[0]?.name, destructive: true }]);
    await apply(external);
    expect(minted()).toHaveLength(1);
  });

  test("is made again when the file's generation rises, or when it has been deleted", async () => {
    const { apply, plan, minted, os } = await open();
    const second = { cloudConfig: { credential: { generation: 2 } } };
    await apply({});
    await apply(second);
    expect(minted()).toMatchObject([{ name: expect.stringMatching(/-2\.2$/) }]);

    await os.keystone.applicationCredentials(os.user.id).delete(minted()[0]?.id ?? "");
    await apply(second);
    expect(minted()).toMatchObject([{ name: expect.stringMatching(/-2\.3$/) }]);
    expect(await plan(second)).toEqual([]);
  });

  test("stays its owner's under a colleague, whose destroy says what it had to leave", async () => {
    const { apply, plan, minted, record, sandbox, clock } = await open();
    await apply({});
    const os = await logIn(sandbox, clock, "sandbox-colleague");
    expect(await plan({}, { os })).toEqual([]);
    expect(await apply({}, { os })).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining("belongs to demo") }),
    );
    expect(await removeAddons({ os, name: "demo", id: record.id, record, options: {}, env: {} })).toMatchObject([
      { severity: "warning", code: "cluster-credential-left", hint: expect.stringContaining(minted()[0]?.id ?? "?") },
    ]);
  });

  test("is deleted by destroy without the record, and a namesake cluster's is not", async () => {
    const { apply, minted, record, os } = await open();
    await apply({});
    const lost = { os, name: "demo", id: record.id, options: {}, env: {} };
    await removeAddons({ ...lost, id: "another" });
    expect(await planAddonRemoval(lost)).toMatchObject([{ action: "delete", name: minted()[0]?.name }]);
    expect(await removeAddons(lost)).toEqual([]);
    expect(minted()).toEqual([]);
  });
});

describe("a hosted controller", () => {
  const hosted = (settings = {}) => ({ cloudController: "hosted", controller: { hosted: settings } });
  const NAME = "openstack-cloud-controller-manager";

  async function openHosted() {
    const opened = await open();
    opened.sandbox.kubernetes.runCloudController("demo");
    const given = { options: { managementKubeconfig: opened.managementKubeconfig } };
    const deployments = () => opened.objects("Deployment").filter(({ metadata }) => metadata.name === NAME);
    return { ...opened, given, deployments };
  }

  test("is installed once, trades a year's certificate for one that lasts, and goes with a destroy that has no record", async () => {
    const { apply, plan, writesOf, objects, names, given, deployments, clock, os, record } = await openHosted();
    const issue = certificates.issueClientCertificate;
    const asEarlier = vi
      .spyOn(certificates, "issueClientCertificate")
      .mockImplementation((ca, subject, at) => issue(ca, { ...subject, ttl: Math.min(subject.ttl, 365 * DAY) }, at));
    await apply(hosted(), given);
    asEarlier.mockRestore();
    const namespaces = objects("Secret").filter(({ metadata }) => metadata.name === "cloud-config");
    expect(namespaces.map(({ metadata }) => metadata.namespace)).toEqual(["davit-demo-0f1e2d3c4b5a6978"]);
    expect(await writesOf(() => apply(hosted(), given))).toEqual([]);

    clock.advance(250 * DAY);
    expect(await plan(hosted(), given)).toEqual([`update ${NAME}`]);
    await apply(hosted(), given);
    expect(deployments()).toMatchObject([{ metadata: { generation: 2 } }]);
    const kubeconfig = atob(objects("Secret").find(({ data }) => data?.kubeconfig).data.kubeconfig);
    const certificate = new X509Certificate(atob(/client-certificate-data: (\S+)/.exec(kubeconfig)[1]));
    expect(certificate.validTo).toBe(new X509Certificate(record.keys.ca.public).validTo);

    const lost = { os, name: record.name, id: record.id, options: { ...given.options, clock }, env: {} };
    expect(await removeAddons(lost)).toEqual([]);
    expect([...deployments(), ...names("Namespace").filter((name) => name.startsWith("davit"))]).toEqual([]);
  });

  test("goes when the controller moves into the cluster, and the user's namespace stays", async () => {
    const { apply, plan, names, given, deployments } = await openHosted();
    await apply(hosted({ namespace: "tenant" }), given);
    await apply({}, given);
    expect(deployments()).toEqual([]);
    expect(names("Namespace")).toContain("tenant");
    expect(await plan({}, given)).toEqual([]);
  });

  test("does not overwrite another's Secret", async () => {
    const { plan, kubernetes, given } = await openHosted();
    await kubernetes.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "cloud-config" } });
    await expect(plan(hosted({ namespace: "default" }), given)).rejects.toMatchObject({
      code: "hosted-namespace-taken",
    });
  });

  test("is exported without its Secrets unless they are asked for, and destroy says that it is left", async () => {
    const { apply, open: reopen, write, os, record } = await openHosted();
    const file = { file: write("vpn.pem", "PEM") };
    const addons = hosted({ openVPN: { image: "vpn", host: "gate.test", ca: file, cert: file, key: file } });
    expect(await apply(addons)).toContainEqual(expect.objectContaining({ code: "management-kubeconfig-missing" }));
    const { context, source } = await reopen(addons);
    const kinds = async (withSecrets: boolean) =>
      (await findCloudController({ ...context, source }, { withSecrets })).manifest.reveal().match(/(?<=^kind: )\w+/gm);
    expect(await kinds(false)).toEqual(["Namespace", "Deployment"]);
    expect(await kinds(true)).toEqual(["Namespace", "Secret", "Secret", "Secret", "Deployment"]);
    expect(await removeAddons({ os, ...record, record, options: {}, env: {} })).toMatchObject([
      { code: "hosted-controller-left" },
    ]);
  });
});
