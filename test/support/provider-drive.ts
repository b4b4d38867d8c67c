// One story for any cloud: grpcurl drives the provider's process, which has its own credential and, on a real API
// server, its own rights. No server boots, so the story plays each kubelet.
import { join, resolve } from "node:path";
import { expect, onTestFinished } from "vitest";
import { installAddons } from "../../src/addons/install.ts";
import { planAddons } from "../../src/addons/plan.ts";
import { prepareAddons } from "../../src/addons/prepare.ts";
import { addonContext } from "../../src/addons/view.ts";
import { systemClock as clock } from "../../src/base/clock.ts";
import { joinToken } from "../../src/bootstrap/tokens.ts";
import { withContext } from "../../src/cluster/context.ts";
import { identify } from "../../src/cluster/identity.ts";
import { locate } from "../../src/cluster/observe.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { kubeconfigFromText } from "../../src/kubernetes/kubeconfig.ts";
import { applying } from "../../src/lifecycle/commands.ts";
import { draftPlan, observeThrough } from "../../src/runner/propose.ts";
import { startKubeAPIServer } from "./kube-apiserver.ts";
import { startProviderProcess } from "./provider-process.ts";

const SYSTEM = "namespaces/kube-system";
const GUARD = ["--import", resolve("test/support/network-guard.mjs")];
const soon = (ask) => expect.poll(ask, { timeout: 120_000, interval: 700 });

/** Each zone has one host, so with this policy a zone's second machine finds none. */
export const ELASTIC = {
  endpoint: { type: "node", floatingIP: false },
  addons: { cni: "none", cloudController: "none", manifests: [] },
  workers: [
    {
      name: "elastic",
      autoscaling: { min: 0, max: 3 },
      flavor: "m1.small",
      zones: ["az1", "az2"],
      serverGroup: { policy: "anti-affinity" },
      rootVolume: { size: 2 },
      labels: { "node-role.kubernetes.io/batch": "" },
      taints: [{ key: "batch", effect: "NoSchedule" }],
      proxy: { http: "http://user:not-for-user-data@127.0.0.1:9" },
    },
  ],
};

/** Puts the add-ons of a cluster that stopped at its servers on a real API server. */
export async function installOnRealAPI(source, options) {
  const api = await startKubeAPIServer();
  onTestFinished(() => api.stop());
  const admin = connectKubernetes({ ...api.access, clock });
  onTestFinished(() => admin.close());
  const keys = await withContext(source, options, async (context) => {
    const { observed, file } = await observeThrough(
      context,
      await locate(context, source, await identify(context)),
      "no",
    );
    const { desired } = await draftPlan(context, observed, file, applying("servers"));
    const { prepared } = await prepareAddons({ ...context, source });
    const addons = addonContext(context, desired, observed.cloud, admin, { saveRecord: async () => {}, onWait() {} });
    expect(await installAddons(prepared, addons)).toEqual([]);
    // No controller runs, so it is never healthy. Any other reason would be what the API server has added to it.
    expect(await planAddons(prepared, addons)).toMatchObject([{ reason: "it has not been seen healthy" }]);
    return desired.record.keys;
  });
  const base64 = (text) => Buffer.from(text).toString("base64");
  const { cert, key } = await api.issue("CN=davit:autoscaler-provider");
  const kubeconfig = api.kubeconfigFor({ "client-certificate-data": base64(cert), "client-key-data": base64(key) });
  async function connectAs(text) {
    const client = connectKubernetes({ ...(await kubeconfigFromText(text)), clock });
    onTestFinished(() => client.close());
    return client;
  }
  return { admin, keys, kubeconfig, connectAs, withToken: (token) => connectAs(api.kubeconfigFor({ token })) };
}

export async function driveProvider({ installed, os, name, folder, guarded }) {
  const { admin, keys, kubeconfig, withToken } = installed;
  const deployment = await admin.get(`/apis/apps/v1/${SYSTEM}/deployments/davit-autoscaler`);
  const objects = [deployment, ...(await admin.list(`/api/v1/${SYSTEM}/secrets`))];
  async function start() {
    const started = await startProviderProcess(objects, join(folder, "pod"), kubeconfig, guarded ? GUARD : []);
    onTestFinished(() => started.stop("SIGKILL"));
    return started;
  }
  let provider = await start();
  const [one, two] = ["elastic/az1/m1.small", "elastic/az2/m1.small"];
  const members = async (id) => (await provider.call("NodeGroupNodes", { id })).members;
  const size = async (id) => (await provider.call("NodeGroupTargetSize", { id })).size;
  const own = (all) => all.filter((each) => each.name.startsWith(`${name}-elastic-`));
  const servers = async () => own(await os.nova.servers.list());
  const held = async () => {
    const all = [await servers(), own(await os.neutron.ports.list()), own(await os.cinder.volumes.list())];
    return all.map(({ length }) => length);
  };

  // Only the autoscaler's certificate opens it.
  await expect(provider.call("NodeGroups", {}, [])).rejects.toThrow(/certificate|dial/);
  await expect(provider.call("NodeGroups", {}, provider.identity("provider"))).rejects.toThrow(/certificate|dial/);
  expect((await provider.call("NodeGroups")).groups).toMatchObject([one, two].map((id) => ({ id, min: 0, max: 3 })));
  const { node, encodedNode } = await provider.call("NodeGroupTemplateNodeInfo", { id: two });
  expect(encodedNode).toEqual(node);
  expect(node).toMatchObject({
    metadata: { labels: { "topology.kubernetes.io/zone": "az2", "node-role.kubernetes.io/batch": "" } },
    spec: { taints: [{ key: "batch", effect: "NoSchedule" }] },
    status: { capacity: { cpu: { text: "1" }, memory: { text: "2048Mi" } } },
  });

  await expect(provider.call("NodeGroupIncreaseSize", { id: one, delta: 4 })).rejects.toThrow(/OutOfRange.*max of 3/s);
  await expect(provider.call("NodeGroupIncreaseSize", { id: "none", delta: 1 })).rejects.toThrow(/NotFound.*"none"/s);
  await provider.call("NodeGroupIncreaseSize", { id: one, delta: 1 });
  expect(await size(one)).toBe(1);
  await soon(async () => (await servers()).map(({ status }) => status)).toEqual(["ACTIVE"]);
  const [server] = await servers();

  // The token that `apply` would derive for it opens its parcel, and ends its own ticket.
  const token = joinToken(keys, server.metadata["davit.v1.token"]).reveal();
  const machine = await withToken(token);
  const parcel = () =>
    machine.get(`/api/v1/${SYSTEM}/secrets/davit-parcel-${token.slice(0, 6)}`).catch(() => undefined);
  await soon(parcel).toMatchObject({ type: "davit.dev/parcel" });
  const ready = { conditions: [{ type: "Ready", status: "True" }] };
  const providerID = `openstack:///${server.id}`;
  await admin.create("/api/v1/nodes", { metadata: { name: server.name }, spec: { providerID }, status: ready });
  await machine.remove(`/apis/rbac.authorization.k8s.io/v1/${SYSTEM}/roles/davit-join-${token.slice(0, 6)}`);
  await soon(() => admin.get(`/api/v1/nodes/${server.name}`)).toMatchObject({
    metadata: { labels: { "node-role.kubernetes.io/batch": "", "topology.kubernetes.io/zone": "az1" } },
    spec: { providerID },
  });
  expect(await members(one)).toMatchObject([{ id: providerID, status: { state: "running" } }]);

  // No host: the autoscaler is told so, and takes its request back.
  await provider.call("NodeGroupIncreaseSize", { id: one, delta: 1 });
  const failed = async () => (await members(one)).filter(({ status }) => status.failure);
  await soon(failed).toMatchObject([
    { status: { state: "creating", failure: { code: "server-not-scheduled", kind: "outOfResources" } } },
  ]);
  const [{ id }] = await failed();
  expect((await provider.call("NodeGroupForNode", { node: { name: id, providerID: id } })).group.id).toBe(one);
  await provider.call("NodeGroupDeleteNodes", { id: one, nodes: [{ name: id, providerID: id }] });
  expect(await size(one)).toBe(1);
  await soon(held).toEqual([1, 1, 1]);

  for (const [group, stranger] of [
    [two, server.name],
    [one, `${name}-control-plane-1`],
  ])
    await expect(provider.call("NodeGroupDeleteNodes", { id: group, nodes: [{ name: stranger }] })).rejects.toThrow(
      `${stranger} is not in`,
    );
  expect((await provider.call("NodeGroupForNode", { node: { name: `${name}-control-plane-1` } })).group.id).toBe("");

  // What it has agreed to remove goes, even if it dies at once.
  await provider.call("NodeGroupDeleteNodes", { id: one, nodes: [{ name: server.name, providerID }] });
  await provider.stop("SIGKILL");
  provider = await start();
  expect(await size(one)).toBe(0);
  await soon(held).toEqual([0, 0, 0]);
  expect(await admin.list("/api/v1/nodes")).toEqual([]);
  const tickets = () =>
    admin.list(`/apis/rbac.authorization.k8s.io/v1/${SYSTEM}/roles`, { labelSelector: "davit.dev/join-token" });
  await soon(tickets).toEqual([]);
  expect(await provider.stop()).toBe(0);
}
