import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MINUTE, systemClock } from "../../src/base/clock.ts";
import { Secret } from "../../src/base/secret.ts";
import { readAll } from "../../src/base/stream.ts";
import { connectKubernetes } from "../../src/kubernetes/connect.ts";
import { connectEtcd } from "../../src/kubernetes/etcd.ts";
import { SYSTEM_PODS } from "../../src/kubernetes/pods.ts";
import { startKubeAPIServer, startProgram } from "../support/kube-apiserver.ts";
import { authority, client, forwardPorts, serve, sshBastion } from "../support/kubernetes-mocks.ts";
import { freePort } from "../support/ports.ts";
import { program } from "../support/programs.ts";

const NODES = ["a", "b", "c"];

/** Three real members behind mutual TLS, reached through a real API server. Only the kubelet is a stand-in. */
async function startCluster() {
  const folder = mkdtempSync(join(tmpdir(), "davit-etcd-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const serving = await authority.issue("CN=etcd");
  const [ca, cert, key] = Object.entries({ ca: authority.ca, ...serving }).map(([name, pem]) => {
    writeFileSync(join(folder, name), pem);
    return join(folder, name);
  });
  const places = await Promise.all(
    NODES.map(async (name) => ({ name, port: await freePort(), peer: `http://127.0.0.1:${await freePort()}` })),
  );
  const members = places.map(({ name, port, peer }) => {
    const url = `https://127.0.0.1:${port}`;
    const running = startProgram("etcd", {
      name,
      "data-dir": join(folder, name),
      "listen-client-urls": url,
      "advertise-client-urls": url,
      "listen-peer-urls": peer,
      "initial-advertise-peer-urls": peer,
      "initial-cluster": places.map((each) => `${each.name}=${each.peer}`).join(),
      "client-cert-auth": "true",
      "trusted-ca-file": ca,
      "cert-file": cert,
      "key-file": key,
    });
    onTestFinished(running.stop);
    return { name, url, port, ...running };
  });
  await Promise.all(members.map(({ url, answers }) => answers(`${url}/health`, { ca: authority.ca, ...client })));

  const kubelet = https.createServer(serving);
  forwardPorts(kubelet, (path) => members.find(({ name }) => path.endsWith(`/etcd-${name}?port=2379`))?.port);
  const status = {
    addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
    daemonEndpoints: { kubeletEndpoint: { Port: (await serve(kubelet)).port } },
  };
  const api = await startKubeAPIServer();
  onTestFinished(api.stop);
  const k = connectKubernetes({ ...api.access, route: { bastion: (await sshBastion()).bastion }, clock: systemClock });
  onTestFinished(() => k.close());
  for (const name of NODES) {
    await k.create("/api/v1/nodes", { metadata: { name }, status });
    const spec = { nodeName: name, containers: [{ name: "etcd", image: "none" }] };
    await k.create(SYSTEM_PODS, { metadata: { name: `etcd-${name}` }, spec });
  }

  const flags = [`--endpoints=${members[0].url}`, `--cacert=${ca}`, `--cert=${cert}`, `--key=${key}`];
  return {
    folder,
    members,
    etcd: connectEtcd(k, { ca: authority.ca, certificate: client.cert, key: new Secret(client.key) }),
    etcdctl: (args: string[], input = "") =>
      execFileSync(program("etcdctl"), [...flags, ...args], { input, stdio: "pipe" }),
  };
}

test("etcd is listed, backed up, led elsewhere and shrunk, through a bastion and the API server", async () => {
  const { etcd, etcdctl, members, folder } = await startCluster();
  const byName = async () =>
    Object.fromEntries((await etcd.members([...NODES, "gone"])).map((each) => [each.name, each]));
  const eventually = (look) => expect.poll(look, { timeout: MINUTE, interval: 500 });

  await eventually(byName).toMatchObject({ a: { healthy: true }, b: { healthy: true }, c: { healthy: true } });
  const before = Object.values(await byName());
  for (const { id } of before) expect(String(etcdctl(["member", "list"]))).toContain(BigInt(id).toString(16));

  for (const key of "123") etcdctl(["put", key], key.repeat(1_000_000));
  const snapshot = await readAll((await etcd.snapshot("a")).chunks);
  writeFileSync(join(folder, "snapshot"), snapshot);
  etcdctl(["snapshot", "restore", join(folder, "snapshot"), `--data-dir=${join(folder, "restored")}`]);
  expect(snapshot.length).toBeGreaterThan(2_000_000);

  const now = Object.values(await byName());
  const [leader, follower] = [now.find((each) => each.leader), now.find((each) => !each.leader)];
  for (const _ of ["once", "again"]) await etcd.moveLeader(leader.name, follower.id);
  await eventually(byName).toMatchObject({ [leader.name]: { leader: false }, [follower.name]: { leader: true } });

  const learner = ["member", "add", "d", "--learner", `--peer-urls=http://127.0.0.1:${await freePort()}`];
  await eventually(() => String(etcdctl(learner))).toContain("added");
  await eventually(byName).toMatchObject({ "": { learner: true, healthy: false } });
  await etcd.removeMember((await byName())[""].id, NODES);

  await members[2].stop();
  await eventually(byName).toMatchObject({ a: { healthy: true }, b: { healthy: true }, c: { healthy: false } });
  const connected = async () => (await etcd.members(["a"])).filter((each) => each.connected).map(({ name }) => name);
  await eventually(connected).toEqual(["b"]);
  const { id } = (await byName()).c;
  for (const _ of ["once", "again"]) await etcd.removeMember(id, ["a", "b"]);
  await eventually(async () => Object.keys(await byName()).sort()).toEqual(["a", "b"]);
});
