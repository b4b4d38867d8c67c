import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { buildProvider } from "../../scripts/build-provider.mjs";
import { fromBase64 } from "../../src/kubernetes/api.ts";
import { destroy } from "../../src/lifecycle/destroy.ts";
import { merge } from "../support/cluster-file.ts";
import { pushNodeImage, registryCA } from "../support/images.ts";
import { byHand, eventually, KUBECTL, kubectlWith, LAB_SPEC, projectListing, scratchFolder } from "../support/lab.ts";
import { clusterObject, startManagement } from "../support/operator.ts";
import { freePort } from "../support/ports.ts";
import { providerClient } from "../support/provider-process.ts";

const BOTH_READY = /^operated-control-plane-1 +Ready .*\noperated-general-\d +Ready .*$/;

/** The operator reads no local file, so the lab's pod network is served to it. */
async function servedPodNetwork() {
  const manifest = readFileSync("lab/node/cni.yaml");
  const server = createServer((_, response) => response.end(manifest)).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/cni.yaml`;
  return { url, sha256: createHash("sha256").update(manifest).digest("hex") };
}

/** Has an operator build the cluster `operated`. `finish` deletes it, and expects nothing to be left. */
async function operated(spec = {}) {
  const [before, m] = await Promise.all([projectListing(), startManagement()]);
  const state = scratchFolder();
  onTestFinished(async () => {
    await m.close();
    await destroy("operated", { state });
  }, 10 * 60_000);
  await Promise.all([m.install(), buildProvider(join(m.folder, "provider.br"))]);
  await m.startReplica(["--allow-host=127.0.0.1", "--allow-host=0.0.0.0/0"]);
  await m.tenant("team", readFileSync(process.env.OS_CLIENT_CONFIG_FILE, "utf8"));
  const usual = {
    ...LAB_SPEC,
    cloud: process.env.OS_CLOUD,
    addons: { ...LAB_SPEC.addons, manifests: [await servedPodNetwork()] },
    operator: { interval: "15s" },
  };

  await m.kubectl(
    "apply",
    "-f",
    m.write("operated.yaml", stringify(clusterObject("team", "operated", merge(usual, spec)))),
  );
  await m.kubectl("-n", "team", "wait", "--for=condition=Ready", "davit/operated", "--timeout=10m");
  const { data } = await m.api.get("/api/v1/namespaces/team/secrets/operated-kubeconfig");
  const kubeconfig = m.write("operated.conf", fromBase64(data.value));
  return {
    kubeconfig,
    kubectl: kubectlWith(kubeconfig),
    status: async () => (await m.get("team", "operated")).status,
    async finish() {
      await m.kubectl("-n", "team", "delete", "davit/operated", "--timeout=10m");
      expect([await projectListing(), await m.secrets("team")]).toEqual([before, ["cloud"]]);
      expect(m.audit().filter((entry) => entry.status === 403)).toEqual([]);
    },
  };
}

test("kubectl apply gives a real cluster whose deleted worker comes back, and kubectl delete leaves nothing", async () => {
  const os = await byHand();
  const { kubectl, status, finish } = await operated();
  expect(await kubectl("get", "nodes", "--no-headers")).toMatch(BOTH_READY);

  const lost = (await status()).machines.find(({ pool }) => pool === "general").id;
  await os.nova.servers.delete(lost);
  const healed = { readyNodes: "2/2", machines: expect.not.arrayContaining([expect.objectContaining({ id: lost })]) };
  await eventually(status, 10).toMatchObject(healed);
  expect(await kubectl("get", "nodes", "--no-headers")).toMatch(BOTH_READY);

  await finish();
});

/** No package has the autoscaler. This answers its probe, and grpcurl makes its calls. */
const IDLE_AUTOSCALER = `#!/usr/bin/node
require("node:http").createServer((_, response) => response.end()).listen(8085);
process.on("SIGTERM", () => process.exit());
`;

test("the provider's pod sizes a pool that the operator leaves alone, and kubectl delete leaves nothing", async () => {
  const image = await pushNodeImage("autoscaler:idle", { "/cluster-autoscaler": IDLE_AUTOSCALER });
  const { kubeconfig, kubectl, status, finish } = await operated({
    endpoint: { type: "node" },
    machineDefaults: { trustedCAs: [registryCA()] },
    addons: { autoscaler: { image, nodeImage: image } },
    workers: [{ name: "elastic", zones: ["az1"], autoscaling: { min: 0, max: 2 } }],
  });
  const port = await freePort();
  const forward = ["--kubeconfig", kubeconfig, "-n", "kube-system", "port-forward", "deploy/davit-autoscaler"];
  const tunnel = spawn(KUBECTL, [...forward, `${port}:8086`], { stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void tunnel.kill());
  await once(tunnel.stdout, "data");
  const { items } = JSON.parse(await kubectl("get", "-n", "kube-system", "secrets", "-o", "json"));
  const { call } = providerClient(items, scratchFolder(), port);
  const id = "elastic/az1/m1.medium";
  const workers = async () => (await status()).machines.filter(({ pool }) => pool === "elastic");

  await call("NodeGroupIncreaseSize", { id, delta: 2 });
  await eventually(status, 10).toMatchObject({ readyNodes: "3/3" });
  const [first, second] = await workers();
  await call("NodeGroupDeleteNodes", { id, nodes: [{ name: first.name }] });
  await eventually(workers, 5).toMatchObject([{ id: second.id }]);
  await eventually(status).toMatchObject({ readyNodes: "2/2" });
  expect(await call("NodeGroupTargetSize", { id })).toEqual({ size: 1 });

  await finish();
});
