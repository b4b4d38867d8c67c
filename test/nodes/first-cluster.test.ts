import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import {
  byHand,
  commandLine,
  eventually,
  kubectlWith,
  LAB,
  projectListing,
  run,
  scratchFolder,
  writesSeen,
} from "../support/lab.ts";
import { expectSpentOnNodes } from "../support/user-data.ts";

test("one file gives a highly available cluster, and destroy gives the project back", async () => {
  const folder = scratchFolder();
  const davit = commandLine(folder);
  writeFileSync(join(folder, "own"), "hunter2");
  const neighbour = davit.file("prod-2", { machineDefaults: { image: "blank-image" }, endpoint: { type: "node" } });
  const file = davit.file("prod", {
    machineDefaults: { zones: ["az1", "az2", "az3"] },
    kubernetes: { audit: {}, signedKubeletCertificates: true },
    controlPlane: { replicas: 3 },
    workers: [
      {
        name: "general",
        replicas: 2,
        labels: { "node-role.kubernetes.io/worker": "" },
        files: [{ path: "/etc/own", owner: "debian:debian", contentFrom: { file: "own" } }],
        preKubeadmCommands: ["cp /etc/own /run/seen"],
      },
    ],
  });
  onTestFinished(() => Promise.all([file, neighbour].map((each) => davit.json("destroy", each, "--yes"))), 600_000);
  await davit.json("apply", neighbour, "--yes", "--until", "servers");
  const before = await projectListing();

  const { endpoint, machines, timeline } = await davit.json("apply", file, "--yes");

  const firstServer = timeline.find(({ title }) => title.startsWith("create server "));
  console.log(
    `From the first server to the end of apply: ${Math.round((timeline.at(-1).end - firstServer.start) / 1000)} s`,
  );
  expect(endpoint.url).toBe(`https://${endpoint.floatingIP}:6443`);
  writeFileSync(join(folder, "kubeconfig"), await davit.text("kubeconfig", "prod"));
  const kubectl = kubectlWith(join(folder, "kubeconfig"));
  expect(
    (await kubectl("get", "nodes", "--no-headers")).split("\n").map((line) => line.split(/ +/, 3).join(" ")),
  ).toEqual([
    "prod-control-plane-1 Ready control-plane",
    "prod-control-plane-2 Ready control-plane",
    "prod-control-plane-3 Ready control-plane",
    "prod-general-1 Ready worker",
    "prod-general-2 Ready worker",
  ]);
  const dnsNodes = await kubectl(
    "get",
    "pods",
    "-n",
    "kube-system",
    "-l",
    "k8s-app=kube-dns",
    "-o",
    "jsonpath={..nodeName}",
  );
  expect(new Set(dnsNodes.split(" ")).size).toBeGreaterThan(1);

  const pod = (name, nodeName, command) =>
    kubectl(
      "run",
      name,
      "--image",
      "busybox:lab",
      "--overrides",
      JSON.stringify({ spec: { nodeName } }),
      "--",
      "sh",
      "-c",
      command,
    );
  const fetch = (address) =>
    kubectl("exec", "client", "--", "wget", "-q", "-T", "3", "-O", "-", `http://${address}`).catch(String);
  await pod("server", "prod-general-1", "echo hello >/tmp/index.html; exec httpd -f -h /tmp");
  await pod("client", "prod-general-2", "sleep 86400");
  await kubectl("expose", "pod", "server", "--port", "80");
  await eventually(() => fetch("server.default.svc.cluster.local")).toBe("hello");
  expect(await fetch(`${machines[0].address}:2379`), "etcd, from a worker").toContain("timed out");

  const onNode = (command) => run(LAB, ["shell", machines[0].id, "sh", "-c", command]);
  expect(await onNode("nft list ruleset; iptables-save")).toMatch(/169\.254\.169\.254.*drop/i);
  await kubectl("create", "secret", "generic", "plain", "--from-literal", "key=value");
  const pki = "/etc/kubernetes/pki/etcd";
  const etcdctl = `etcdctl --cacert ${pki}/ca.crt --cert ${pki}/peer.crt --key ${pki}/peer.key --endpoints https://127.0.0.1:2379`;
  expect(await onNode(`${etcdctl} get /registry/secrets/default/plain`)).toContain("k8s:enc:");

  await expectSpentOnNodes("prod", { state: join(folder, "state") }, machines, ["hunter2"]);
  expect(await run(LAB, ["shell", machines[3].id, "cat", "/run/seen"]), "what a command read").toBe("hunter2");
  expect(await kubectl("get", "secrets,roles,rolebindings", "-n", "kube-system")).not.toMatch(/davit-|bootstrap-token/);

  const writes = writesSeen();
  expect((await davit.json("apply", file, "--yes")).changes).toEqual([]);
  expect(writesSeen()).toEqual(writes);
  expect(await davit.json("status", "prod")).toMatchObject({ healthy: true });

  const os = await byHand();
  await os
    .service("compute")
    .write({ method: "POST", path: `/servers/${machines[0].id}/action`, json: { "os-stop": null } });
  await eventually(async () => (await os.nova.servers.get(machines[0].id)).status).toBe("SHUTOFF");
  await eventually(() => kubectl("create", "configmap", "after").catch(String)).toMatch(/created|already exists/);

  await davit.json("destroy", "prod", "--yes");
  expect(await projectListing()).toEqual(before);
  expect((await davit.json("plan", neighbour, "--until", "servers")).changes).toEqual([]);
});
