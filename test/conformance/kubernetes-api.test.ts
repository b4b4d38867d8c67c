import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { inspect } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { parse, stringify } from "yaml";
import { HOUR, MINUTE, systemClock } from "../../src/base/clock.ts";
import { Secret } from "../../src/base/secret.ts";
import { connectKubernetes, type Kubernetes } from "../../src/kubernetes/connect.ts";
import { listReadyControlPlanes, syncKubeadmConfig } from "../../src/kubernetes/control-plane.ts";
import { findCoreImageDrift, syncCoreImages } from "../../src/kubernetes/core-images.ts";
import { COREDNS, spreadCoreDNS } from "../../src/kubernetes/coredns.ts";
import { approveKubeletCertificates } from "../../src/kubernetes/csr.ts";
import { drain } from "../../src/kubernetes/drain.ts";
import { listPodWarnings } from "../../src/kubernetes/events.ts";
import { releaseJoinTurn, takeJoinTurn } from "../../src/kubernetes/join-turn.ts";
import { loadKubeconfig } from "../../src/kubernetes/kubeconfig.ts";
import { mergeKubeconfig } from "../../src/kubernetes/kubeconfig-text.ts";
import { NodeWatch } from "../../src/kubernetes/node-watch.ts";
import { deleteNode, listNodes, nodeDrift, syncNode } from "../../src/kubernetes/nodes.ts";
import { isReady, podPath, SYSTEM_PODS } from "../../src/kubernetes/pods.ts";
import { listJoinTokens, putJoinToken, removeJoinToken } from "../../src/kubernetes/tokens.ts";
import { virtualClock } from "../support/clock.ts";
import { type KubeAPIServer, startKubeAPIServer, startProgram } from "../support/kube-apiserver.ts";
import { connectProxy, sshBastion } from "../support/kubernetes-mocks.ts";
import { signingRequest } from "../support/kubernetes-pki.ts";
import { program } from "../support/programs.ts";

let api: KubeAPIServer;
let k: Kubernetes;
let writes = 0;

beforeAll(async () => {
  api = await startKubeAPIServer();
  const kubeconfig = await loadKubeconfig({ file: api.kubeconfigFile });
  k = connectKubernetes({ ...kubeconfig, clock: systemClock, beforeWrite: async () => void writes++ });
});
afterAll(() => Promise.all([k?.close(), api?.stop()]));

function connect(options = {}) {
  const other = connectKubernetes({ ...api.access, clock: virtualClock(), ...options });
  onTestFinished(() => other.close());
  return other;
}

async function connectAs(subject) {
  const { cert, key } = await api.issue(subject);
  return connect({ certificate: cert, key: new Secret(key) });
}

async function writesOf(work) {
  const before = writes;
  await work();
  return writes - before;
}

const READY = [{ type: "Ready", status: "True" }];
const containers = [{ name: "main", image: "none" }];
const configMap = (name, data = {}) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data });
const nodeNamed = async (name) => (await listNodes(k)).find((node) => node.name === name);
const markReady = (pod) => k.patch(`${podPath(pod)}/status`, { status: { phase: "Running", conditions: READY } });

async function addNode(name, { labels = {}, spec = {}, status = {} } = {}) {
  const metadata = { name, labels: { "kubernetes.io/hostname": name, ...labels } };
  await k.create("/api/v1/nodes", { metadata, spec, status: { conditions: READY, capacity: { pods: 9 }, ...status } });
  onTestFinished(() => deleteNode(k, name));
}

async function addPod(name, nodeName, metadata = {}, spec = {}) {
  const pod = {
    metadata: { name, ...metadata },
    spec: { nodeName, containers, terminationGracePeriodSeconds: 0, ...spec },
  };
  return markReady(await k.create(`/api/v1/namespaces/${metadata.namespace ?? "default"}/pods`, pod));
}

describe("the client", () => {
  test("apply takes a field over, drops what it no longer names and changes nothing on a dry run", async () => {
    await k.create("/api/v1/namespaces/default/configmaps", configMap("a", { theirs: "1", shared: "1" }));
    await k.apply(configMap("a", { shared: "2", ours: "yes" }));
    await k.apply(configMap("a", { shared: "3" }));

    expect(await writesOf(() => k.apply(configMap("a", { shared: "4" }), { dryRun: true }))).toBe(0);
    expect((await k.get(await k.findPath(configMap("a")))).data).toEqual({ theirs: "1", shared: "3" });
  });

  test("a custom resource can follow its definition at once", async () => {
    const boat = { apiVersion: "example.test/v1", kind: "Boat", metadata: { name: "a" } };
    await expect(k.apply(boat, { dryRun: true })).rejects.toMatchObject({ code: "kubernetes-kind-not-found" });
    const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
    await k.apply({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "boats.example.test" },
      spec: { group: "example.test", scope: "Cluster", names: { kind: "Boat", plural: "boats" }, versions },
    });
    expect((await k.apply(boat)).metadata.uid).toBeTypeOf("string");
  });

  test.each([
    ["of the wrong type", { stringData: { pin: 73313371 } }],
    ["that is not base64", { data: { pin: "73313371!" } }],
    [
      "that fails validation",
      { type: "kubernetes.io/dockerconfigjson", stringData: { ".dockerconfigjson": "73313371" } },
    ],
  ])("a Secret's value %s is not in the error", async (_, fields) => {
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, ...fields };
    const thrown = await k.apply(secret).catch((problem) => problem);
    expect(thrown.message).toContain("secrets/s");
    expect(inspect(thrown, { depth: 9 })).not.toContain("73313371");
  });

  test("a user without a role is told which right is missing", async () => {
    await expect((await connectAs("CN=ada")).list("/api/v1/secrets")).rejects.toThrow('User "ada" cannot list');
  });

  test("it works through a proxy and a bastion", async () => {
    const route = { proxy: (await connectProxy()).url, bastion: (await sshBastion()).bastion };
    expect(await connect({ route }).get("/api/v1/namespaces/default")).toMatchObject({ kind: "Namespace" });
  });

  test("kubectl works with a merged kubeconfig", () => {
    const file = `${api.kubeconfigFile}.merged`;
    writeFileSync(file, mergeKubeconfig(`# mine\n${api.kubeconfigFor({ token: "stale" })}`, api.kubeconfig));
    const args = ["--kubeconfig", file, "--cache-dir", `${file}.cache`, "get", "namespace", "default", "-o", "name"];
    expect(execFileSync(program("kubectl"), args, { encoding: "utf8" })).toBe("namespace/default\n");
  });

  test("a watch and a write outlast a restart of the API server", async () => {
    const watch = k.watch("/api/v1/configmaps", { fieldSelector: "metadata.name=watched" });
    expect((await watch.next()).value).toEqual({ type: "LISTED", objects: [] });
    await k.apply(configMap("watched"));
    expect((await watch.next()).value.type).toBe("ADDED");

    const restarted = api.restart();
    await expect.poll(async () => (await k.probe()).up, { timeout: MINUTE }).toBe(false);
    await Promise.all([restarted, k.apply(configMap("watched", { after: "restart" }))]);
    for await (const event of watch) if ((event.object ?? event.objects[0]).data?.after) break;
    expect(await k.probe()).toEqual({ up: true });
  });
});

describe("nodes", () => {
  const taint = (key, value?) => ({ key, value, effect: "NoSchedule" });

  test("labels and taints change in place, and those of others stay", async () => {
    await addNode("n", { labels: { tier: "a", theirs: "x" }, spec: { taints: [taint("gpu"), taint("theirs")] } });
    const first = { labels: { tier: "a" }, taints: [taint("gpu")] };
    expect(nodeDrift(await nodeNamed("n"), first)).toEqual([]);
    await syncNode(k, await nodeNamed("n"), first);

    const stale = await nodeNamed("n");
    await k.patch("/api/v1/nodes/n", { spec: { taints: [...stale.taints, taint("later")] } });
    const second = { labels: { "node-role.kubernetes.io/web": "" }, taints: [taint("web", "1")] };
    expect(nodeDrift(stale, second)).toEqual([
      { field: "labels.node-role.kubernetes.io/web", to: "" },
      { field: "labels.tier", from: "a" },
      { field: "taints.web:NoSchedule", to: "1" },
      { field: "taints.gpu:NoSchedule", from: "" },
    ]);
    await syncNode(k, stale, second);

    const node = await nodeNamed("n");
    expect(node.labels).toEqual({ "kubernetes.io/hostname": "n", theirs: "x", ...second.labels });
    expect(node.taints.map(({ key }) => key)).toEqual(["theirs", "later", "web"]);
    expect(await writesOf(() => syncNode(k, node, second))).toBe(0);
  });

  test.each([
    ["is uncordoned", false],
    ["stays cordoned if someone had done that before", true],
  ])("a drained node that is kept after all %s", async (_, unschedulable) => {
    await addNode("n", { spec: { unschedulable } });
    for (const _ of ["killed", "repeated"]) await drain(k, "n", { timeout: 0, nodeIsUp: true });
    expect(await nodeNamed("n")).toMatchObject({ leaving: true, unschedulable: true });

    await syncNode(k, await nodeNamed("n"), {});
    expect(await nodeNamed("n")).toMatchObject({ leaving: false, unschedulable });
  });
});

describe("a drain", () => {
  const options = { timeout: 10_000, nodeIsUp: true };
  const podsOn = async (node) =>
    (await k.list("/api/v1/pods", { fieldSelector: `spec.nodeName=${node}` })).map(({ metadata }) => metadata.name);

  async function addBudget(name, app) {
    const spec = { minAvailable: 1, selector: { matchLabels: { app } } };
    const budget = { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata: { name }, spec };
    await k.apply(budget);
    const status = { observedGeneration: 1, disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1 };
    await k.patch(`${await k.findPath(budget)}/status`, { status });
  }

  test("evicts all but the node's own pods", async () => {
    await Promise.all([addNode("d1"), addPod("app", "d1"), addPod("elsewhere", "d0")]);
    await addPod("agent", "d1", {
      ownerReferences: [{ apiVersion: "apps/v1", kind: "DaemonSet", name: "a", uid: "1" }],
    });
    await addPod("static", "d1", { annotations: { "kubernetes.io/config.mirror": "x" } });

    await drain(connect(), "d1", options);
    expect([await podsOn("d1"), await podsOn("d0")]).toEqual([["agent", "static"], ["elsewhere"]]);
  });

  test("names a disruption budget, and overrides it only by force", async () => {
    await Promise.all([addNode("d2"), addPod("db", "d2", { labels: { app: "db" } }), addBudget("keep-db", "db")]);
    const told = [];
    const drained = drain(connect(), "d2", { ...options, onWait: (reason) => told.push(reason) });

    await expect(drained).rejects.toMatchObject({ code: "drain-blocked" });
    expect(told).toEqual(["the disruption budget default/keep-db blocks the eviction of pod default/db"]);
    await addBudget("second", "db");
    await expect(drain(connect(), "d2", options)).rejects.toThrow("overlapping");
    expect(await podsOn("d2")).toEqual(["db"]);

    await drain(connect(), "d2", { ...options, force: true });
    expect(await podsOn("d2")).toEqual([]);
  });

  test("waits for pods to stop and volumes to detach, unless the node is dead", async () => {
    await addNode("d3", { status: { volumesAttached: [{ name: "v", devicePath: "" }] } });
    await expect(drain(connect(), "d3", options)).rejects.toThrow("1 volume is still attached");
    await addPod("slow", "d3", {}, { terminationGracePeriodSeconds: 30 });
    await expect(drain(connect(), "d3", options)).rejects.toThrow("pod default/slow has not stopped");

    await expect(drain(k, "d3", { timeout: 0, nodeIsUp: false })).resolves.toBeUndefined();
  });

  test("does not chase a pod that tolerates the cordon and comes back", async () => {
    const add = () => addPod("sticky", "d4", {}, { tolerations: [{ operator: "Exists" }] });
    await Promise.all([addNode("d4"), add()]);
    await drain(connect({ clock: { now: Date.now, sleep: add } }), "d4", options);
    expect(await podsOn("d4")).toEqual(["sticky"]);
  });
});

describe("the control plane", () => {
  test("a machine is ready only with all four static pods", async () => {
    for (const component of ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"]) {
      const metadata = { namespace: "kube-system", labels: { tier: "control-plane", component } };
      for (const node of ["c1", "c2"]) await addPod(`${component}-${node}`, node, metadata);
    }
    await k.patch(`${SYSTEM_PODS}/etcd-c2/status`, { status: { conditions: [{ type: "Ready", status: "False" }] } });
    expect(await listReadyControlPlanes(k)).toEqual(new Set(["c1"]));
  });

  test("kubeadm's own defaults are no reason to write its configuration, but a dropped flag is", async () => {
    const base = { apiVersion: "kubeadm.k8s.io/v1beta4", kind: "ClusterConfiguration", kubernetesVersion: "v1.34.3" };
    const wanted = { ...base, dns: { disabled: false }, apiServer: { extraArgs: [{ name: "v", value: "on" }] } };
    const init = {
      apiVersion: base.apiVersion,
      kind: "InitConfiguration",
      localAPIEndpoint: { advertiseAddress: "192.0.2.1" },
      nodeRegistration: { name: "n", criSocket: "unix:///nowhere" },
    };
    const file = `${api.kubeconfigFile}.kubeadm`;
    writeFileSync(file, [init, wanted].map((each) => stringify(each, { version: "1.1" })).join("---\n"));
    const filled = execFileSync(program("kubeadm"), ["config", "migrate", "--old-config", file], { encoding: "utf8" });
    const stored = configMap("kubeadm-config", { ClusterConfiguration: filled.split("---\n")[1] });
    await k.create("/api/v1/namespaces/kube-system/configmaps", stored);

    expect(await writesOf(() => syncKubeadmConfig(k, wanted)), "the two bindings").toBe(2);
    expect(await writesOf(() => syncKubeadmConfig(k, wanted))).toBe(0);
    expect(await (await connectAs("O=kubeadm:cluster-admins, CN=a")).list("/api/v1/nodes")).toEqual([]);

    await syncKubeadmConfig(k, base);
    const { data } = await k.get("/api/v1/namespaces/kube-system/configmaps/kubeadm-config");
    expect(parse(data.ClusterConfiguration)).toEqual(base);
  });

  const addCoreDNS = () => {
    const labels = { "k8s-app": "kube-dns" };
    const spec = {
      terminationGracePeriodSeconds: 0,
      containers: [{ name: "coredns", image: "r:5/dns:v1.9.3", args: ["a"] }],
    };
    return k.apply({
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "coredns", namespace: "kube-system" },
      spec: {
        replicas: 2,
        strategy: { rollingUpdate: { maxUnavailable: 1 } },
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec },
      },
    });
  };

  test("CoreDNS goes up but never down, and a missing kube-proxy is fine", async () => {
    await addCoreDNS();
    expect(await findCoreImageDrift(k, { kubeProxy: "proxy:v1", coreDNS: "r:5/dns:v1.8.10" })).toEqual([]);

    await syncCoreImages(k, { kubeProxy: "proxy:v1", coreDNS: "r:5/dns:v1.12.1" });
    expect((await k.get(COREDNS)).spec.template.spec.containers).toMatchObject([
      { image: "r:5/dns:v1.12.1", args: ["a"] },
    ]);
    expect(await writesOf(() => syncCoreImages(k, { coreDNS: "r:5/dns:v1.12.1" }))).toBe(0);
  });

  test("the real scheduler spreads CoreDNS, again after a node was swapped, with a pod Ready throughout", async () => {
    const flags = { kubeconfig: api.kubeconfigFile, "secure-port": 0, "leader-elect": "false" };
    const programs = [
      startProgram("kube-controller-manager", { ...flags, controllers: "deployment,replicaset" }),
      startProgram("kube-scheduler", flags),
    ];
    onTestFinished(() => Promise.all(programs.map((each) => each.stop())));
    const readyCounts = [];
    /** Does the kubelets' part, and tells where the Ready pods were. */
    async function tick() {
      const pods = await k.list(SYSTEM_PODS, { labelSelector: "k8s-app=kube-dns" });
      for (const pod of pods) if (pod.spec.nodeName && !isReady(pod)) await markReady(pod).catch(() => {});
      readyCounts.push(pods.filter(isReady).length);
      return pods
        .filter(isReady)
        .map(({ spec }) => spec.nodeName)
        .sort();
    }
    const eventually = (look) => expect.poll(look, { timeout: 5 * MINUTE, interval: 200 });
    const nudge = async () => ((await spreadCoreDNS(k)) ? tick() : void (await tick()));

    await Promise.all([addNode("a"), addCoreDNS()]);
    await eventually(tick).toEqual(["a", "a"]);
    readyCounts.length = 0;
    await addNode("b");
    await eventually(nudge).toEqual(["a", "b"]);

    await drain(k, "b", { timeout: MINUTE, nodeIsUp: true });
    await deleteNode(k, "b");
    await eventually(tick).toEqual(["a", "a"]);
    await addNode("c");
    await eventually(nudge).toEqual(["a", "c"]);
    expect(Math.min(...readyCounts)).toBeGreaterThan(0);
    expect(await writesOf(() => spreadCoreDNS(k))).toBe(0);
  });
});

describe("joining", () => {
  test("one of several gets the turn, until it gives it back or its time is up", async () => {
    const clock = virtualClock();
    const other = connect({ clock });
    const holders = ["a", "b", "c"];
    const won = await Promise.all(holders.map((holder) => takeJoinTurn(other, holder, 60)));
    expect(won.filter(Boolean)).toHaveLength(1);

    await releaseJoinTurn(other, "d");
    expect(await takeJoinTurn(other, "d", 60)).toBe(false);
    await releaseJoinTurn(other, holders[won.indexOf(true)]);
    expect([await takeJoinTurn(other, "d", 60), await takeJoinTurn(other, "d", 60)]).toEqual([true, true]);
    clock.advance(MINUTE + 1);
    expect(await takeJoinTurn(other, "e", 60)).toBe(true);
  });

  test("a token logs in as a joining node, and only Davit's are listed", async () => {
    const token = "abc123.0123456789abcdef";
    const theirs = { metadata: { name: "bootstrap-token-theirs" }, stringData: { "token-id": "theirs" } };
    await k.create("/api/v1/namespaces/kube-system/secrets", { ...theirs, type: "bootstrap.kubernetes.io/token" });
    await putJoinToken(k, new Secret(token), Date.now() - HOUR);
    expect(await listJoinTokens(k)).toEqual(new Map());
    await putJoinToken(k, new Secret(token), Date.now() + HOUR);
    expect([...(await listJoinTokens(k)).keys()]).toEqual(["abc123"]);

    const joiner = connect({ certificate: undefined, key: undefined, token: async () => token });
    const groups = async () =>
      (await joiner.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})).status.userInfo.groups;
    await expect.poll(groups, { timeout: MINUTE }).toContain("system:bootstrappers:kubeadm:default-node-token");

    for (const _ of ["once", "again"]) await removeJoinToken(k, "abc123");
    expect(await listJoinTokens(k)).toEqual(new Map());
  });

  test("only a kubelet's request for its own name and addresses is approved", async () => {
    const REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
    const node = (name) => `O=system:nodes, CN=system:node:${name}`;
    const cases = {
      good: {},
      "another-address": { names: ["w1", "192.0.2.2"] },
      "another-name": { names: ["w1", "kubernetes"] },
      "another-kind-of-name": { names: ["w1", "a@example.test"] },
      "another-subject": { subject: node("w2") },
      "another-user": { user: node("w2") },
      "another-signer": { signerName: "kubernetes.io/kube-apiserver-client-kubelet" },
      "another-usage": { usages: ["server auth", "client auth"] },
    };
    for (const [name, change] of Object.entries(cases)) {
      const { user = node("w1"), subject = node("w1"), names = ["w1", "192.0.2.1", "2001:db8::1"], ...spec } = change;
      const request = btoa(await signingRequest(subject, names));
      const usual = { signerName: "kubernetes.io/kubelet-serving", usages: ["digital signature", "server auth"] };
      await (await connectAs(user)).create(REQUESTS, { metadata: { name }, spec: { ...usual, ...spec, request } });
    }
    const machines = [
      { name: "w1", addresses: ["192.0.2.1", "2001:DB8:0::1"] },
      { name: "w2", addresses: ["192.0.2.2"] },
    ];

    expect(await approveKubeletCertificates(k, machines)).toEqual(["w1"]);
    const approved = (await k.list(REQUESTS)).filter(({ status }) => status.conditions);
    expect(approved.map(({ metadata }) => metadata.name)).toEqual(["good"]);
    expect(await approveKubeletCertificates(k, machines)).toEqual([]);
  });
});

test("of a pod's events, the latest recent warning of each reason is given", async () => {
  const events = [
    ["Warning", "BackOff", 5],
    ["Warning", "BackOff", 1],
    ["Warning", "Failed", 60],
    ["Normal", "Pulled", 1],
  ];
  for (const [type, reason, age] of events) {
    await k.create("/api/v1/namespaces/default/events", {
      metadata: { generateName: "e-" },
      involvedObject: { kind: "Pod", name: "web", namespace: "default" },
      ...{ type, reason, message: `${age} min`, lastTimestamp: new Date(Date.now() - age * MINUTE).toISOString() },
    });
  }
  expect(await listPodWarnings(k, { namespace: "default" })).toMatchObject([
    { pod: "web", reason: "BackOff", message: "1 min" },
  ]);
});

test("a watch of the nodes sees them come, change and go, with one listing", async () => {
  const follower = connect({ clock: systemClock });
  const listings = vi.spyOn(follower, "request");
  const watch = new NodeWatch(follower);
  onTestFinished(() => watch.close());
  const seen = () =>
    expect.poll(async () => (await watch.read()).find(({ name }) => name === "watched")?.labels, { timeout: 10_000 });
  await watch.read();

  await k.create("/api/v1/nodes", { metadata: { name: "watched", labels: { tier: "a" } } });
  await seen().toEqual({ tier: "a" });
  await k.patch("/api/v1/nodes/watched", { metadata: { labels: { tier: "b" } } });
  await seen().toEqual({ tier: "b" });
  await deleteNode(k, "watched");
  await seen().toBeUndefined();
  expect(listings).toHaveBeenCalledOnce();
});
