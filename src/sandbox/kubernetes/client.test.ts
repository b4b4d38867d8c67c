// The simulation as Davit's own client sees it.
import { expect, onTestFinished, test } from "vitest";
import { deliverable } from "../../../test/support/backups.ts";
import { keys } from "../../../test/support/bootstrap.ts";
import { CONTROL_PLANE, openCluster } from "../../../test/support/sandbox-cluster.ts";
import { HOUR, MINUTE } from "../../base/clock.ts";
import { Secret } from "../../base/secret.ts";
import { readAll } from "../../base/stream.ts";
import { clusterConfiguration } from "../../bootstrap/kubeadm.ts";
import { joinToken } from "../../bootstrap/tokens.ts";
import { bastionUserData, firstHostKey } from "../../bootstrap/user-data.ts";
import { connectKubernetes } from "../../kubernetes/connect.ts";
import { listReadyControlPlanes, syncKubeadmConfig } from "../../kubernetes/control-plane.ts";
import { findCoreImageDrift, syncCoreImages } from "../../kubernetes/core-images.ts";
import { checkCoreDNSSpread, spreadCoreDNS } from "../../kubernetes/coredns.ts";
import { approveKubeletCertificates } from "../../kubernetes/csr.ts";
import { drain } from "../../kubernetes/drain.ts";
import { connectEtcd } from "../../kubernetes/etcd.ts";
import { listPodWarnings } from "../../kubernetes/events.ts";
import { releaseJoinTurn, takeJoinTurn } from "../../kubernetes/join-turn.ts";
import { deleteNode, listNodes, nodeDrift, syncNode } from "../../kubernetes/nodes.ts";
import { sendSnapshot } from "../../kubernetes/restore.ts";
import { listJoinTokens, putJoinToken } from "../../kubernetes/tokens.ts";

const NAMES = ["cp-1", "cp-2", "cp-3"];

async function connected(options = {}) {
  const cluster = await openCluster(options);
  const { sandbox, clock, floatingIP, admin, credentials } = cluster;
  const asAccess = ({ ca, cert, key }) => ({ ca, certificate: cert, key: new Secret(key) });
  const place = { server: `https://${floatingIP}:6443`, route: { proxy: sandbox.url } };
  function connect(changes = {}) {
    const k = connectKubernetes({ ...place, ...asAccess(admin), clock, ...changes });
    onTestFinished(() => k.close());
    return k;
  }
  const k = connect();
  const etcdAccess = asAccess(await credentials(keys.etcdCA));
  const send = (snapshot) =>
    sendSnapshot({ ...place, ...etcdAccess, etcdCA: etcdAccess.ca, snapshot: deliverable(snapshot) });
  return { ...cluster, k, connect, send, asAccess, etcdAccess, etcd: connectEtcd(k, etcdAccess) };
}

test("a control-plane machine is replaced without a breach", async () => {
  const { k, etcd, installAddons, add, act, pass, kubernetes } = await connected({ machines: CONTROL_PLANE });
  installAddons();
  await putJoinToken(k, joinToken(keys, "next"), k.clock.now() + HOUR);
  expect((await listJoinTokens(k)).size).toBe(2);
  expect(await takeJoinTurn(k, "davit", 600)).toBe(true);
  await add("controlPlane", { tokenLabel: "next" });
  pass();
  expect(await listReadyControlPlanes(k)).toEqual(new Set(NAMES));
  await releaseJoinTurn(k, "davit");
  pass();

  const [first, second] = await etcd.members(NAMES);
  expect(first).toMatchObject({ name: "cp-1", leader: true, healthy: true });
  await etcd.moveLeader("cp-1", second.id);
  await drain(k, "cp-1", { timeout: MINUTE, nodeIsUp: true });
  await etcd.removeMember(first.id, ["cp-2"]);
  await etcd.removeMember(first.id, ["cp-2"]);
  await act("cp-1", "delete");
  await deleteNode(k, "cp-1");

  expect(await etcd.members(["cp-2", "cp-3", "cp-4"])).toMatchObject([
    { name: "cp-2", healthy: true, leader: true },
    { name: "cp-3", healthy: true },
    { name: "cp-4", healthy: true },
  ]);
  expect(kubernetes.breaches).toEqual([]);
});

test("etcd refuses to lose a member that its quorum needs, and lets the dead one go", async () => {
  const { etcd, act, add, pass, view } = await connected({ machines: CONTROL_PLANE });
  await act("cp-3", "delete");
  const [, second, dead] = await etcd.members(NAMES);
  expect(dead.healthy).toBe(false);
  await expect(etcd.removeMember(second.id, ["cp-1"])).rejects.toThrow("unhealthy cluster");

  await add("controlPlane");
  await etcd.removeMember(dead.id, ["cp-1"]);
  pass();
  expect(view().members.map(({ name }) => name)).toEqual(["cp-1", "cp-2", "cp-4"]);
});

test("etcd talks only to a client from its own CA, and only where the API server reaches the kubelet", async () => {
  const { k, etcd, asAccess, admin, neutron, innerRule } = await connected({ machines: CONTROL_PLANE });
  const stranger = connectEtcd(k, { ...asAccess(admin), ca: keys.etcdCA.public });
  await expect(stranger.members(["cp-1"])).rejects.toThrow("No member of etcd answers");

  await neutron(`DELETE /security-group-rules/${innerRule.id}`);
  await expect(etcd.members(["cp-2"])).rejects.toThrow(":10250");
});

test.each(["loadBalancer", "vip"])(
  "a snapshot brings a cluster back behind a %s, and its workers carry on",
  async (type) => {
    const { k, etcd, send, installAddons, add, act, pass, view, kubernetes } = await connected({
      spec: { endpoint: { type } },
    });
    installAddons();
    const note = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } });
    await k.apply(note("before"));
    const snapshot = await readAll((await etcd.snapshot("cp-1")).chunks);
    await k.apply(note("after"));
    expect(await send(snapshot)).toBe(false);
    await act("cp-1", "delete");
    await add("restore");
    pass();
    expect(await k.probe()).toMatchObject({ up: false });

    expect(await send(snapshot)).toBe(true);
    pass(2 * MINUTE);

    expect((await k.list("/api/v1/namespaces/default/configmaps")).map(({ metadata }) => metadata.name)).toEqual([
      "before",
    ]);
    expect(await listNodes(k)).toMatchObject([
      { name: "cp-2", ready: true },
      { name: "worker-1", ready: true },
    ]);
    expect(view().members).toMatchObject([{ name: "cp-2", leader: true }]);
    expect(kubernetes.breaches.map(({ kind }) => kind)).toEqual(["quorum-lost"]);
  },
);

test("a machine that is sent something other than a snapshot says that it failed", async () => {
  const { send, consoleOf } = await connected({ machines: ["restore"] });
  await send(Buffer.from("not a database"));

  expect(await consoleOf("cp-1")).toContain("davit: failed: etcd cannot restore the snapshot");
});

test("what Davit keeps in step settles: labels, CoreDNS, images, certificates and kubeadm's configuration", async () => {
  const spec = { kubernetes: { signedKubeletCertificates: true } };
  const { sandbox, k, facts, installAddons, pass, view } = await connected({ spec });
  installAddons();
  const wanted = { labels: { a: "b" }, taints: [{ key: "c", effect: "PreferNoSchedule" }] };
  const images = { kubeProxy: "registry.k8s.io/kube-proxy:v1.34.9" };
  const machines = view()
    .objects("Node")
    .map(({ metadata, status }) => ({ name: metadata.name, addresses: [status.addresses[0].address] }));
  expect(await checkCoreDNSSpread(k)).toBe(false);

  await syncNode(k, (await listNodes(k))[1], wanted);
  await syncCoreImages(k, images);
  await syncKubeadmConfig(k, clusterConfiguration(facts, "v1.34.3"));
  await spreadCoreDNS(k);
  expect(await approveKubeletCertificates(k, machines)).toEqual(["cp-1", "worker-1"]);
  pass();

  sandbox.requests.length = 0;
  await syncKubeadmConfig(k, clusterConfiguration(facts, "v1.34.3"));
  expect(nodeDrift((await listNodes(k))[1], wanted)).toEqual([]);
  expect(await findCoreImageDrift(k, images)).toEqual([]);
  expect(await spreadCoreDNS(k)).toBe(true);
  expect(await approveKubeletCertificates(k, machines)).toEqual([]);
  expect(sandbox.requests.filter(({ write }) => write)).toEqual([]);
});

test("a drain is told which budget holds it up", async () => {
  const { k, installAddons, view } = await connected();
  installAddons();
  const spec = { minAvailable: 2, selector: { matchLabels: { "k8s-app": "kube-dns" } } };
  view().apply({
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name: "dns", namespace: "kube-system" },
    spec,
  });

  await expect(drain(k, "cp-1", { timeout: MINUTE, nodeIsUp: true })).rejects.toThrow("budget kube-system/dns");
});

test("a workload that stays broken stays in the recent warnings", async () => {
  const { k, installAddons, pass, kubernetes } = await connected({ machines: ["init"] });
  kubernetes.breakWorkload("coredns");
  installAddons();
  pass(HOUR);

  expect(await listPodWarnings(k)).toMatchObject([{ reason: "BackOff" }, { reason: "BackOff" }]);
});

test("the API and etcd are reached through a bastion", async () => {
  const { sandbox, make, boot, pass, networkId, subnet, group, address, connect, etcdAccess } = await connected({
    machines: ["init"],
  });
  await make("security_group_rule", {
    security_group_id: group.id,
    direction: "ingress",
    protocol: "tcp",
    port_range_min: 22,
    port_range_max: 22,
  });
  const port = await make("port", { network_id: subnet.network_id, security_groups: [group.id] });
  const { floating_ip_address: host } = await make("floatingip", {
    floating_network_id: networkId("public"),
    port_id: port.id,
  });
  await boot({ user_data: bastionUserData(keys, "a.1"), networks: [{ port: port.id }] });
  pass();
  const bastion = {
    host,
    port: 22,
    user: "davit",
    hostKey: firstHostKey(keys, "a.1").public,
    privateKey: keys.ssh.private,
  };
  const k = connect({ server: `https://${address}:6443`, route: { proxy: sandbox.url, bastion } });

  expect(await listNodes(k)).toMatchObject([{ name: "cp-1" }]);
  expect(await connectEtcd(k, etcdAccess).members(["cp-1"])).toMatchObject([{ healthy: true }]);
});

test("the sandbox's faults meet Kubernetes' requests too", async () => {
  const { sandbox, k, view } = await connected({ machines: ["init"] });
  const fault = sandbox.faults.loseReply({ service: "kubernetes", write: true });
  await k.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } });

  expect(fault.hits).toBe(1);
  expect(view().objects("Namespace").at(-1).metadata.name).toBe("shop");
});
