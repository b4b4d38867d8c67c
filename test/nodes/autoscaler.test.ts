import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { kubeconfig } from "../../src/lifecycle/kubeconfig.ts";
import { byHand, labCluster } from "../support/lab.ts";
import { startProviderProcess } from "../support/provider-process.ts";

const soon = (ask) => expect.poll(ask, { timeout: 300_000, interval: 2000 });

test("a real kubelet joins with the provider's token, and leaves nothing when the pool empties", async () => {
  const workers = [{ name: "elastic", zones: ["az1"], autoscaling: { min: 0, max: 2 } }];
  const davit = labCluster("tidal", { endpoint: { type: "node" }, addons: { timeout: "40s" }, workers });
  // The lab has no image for the pod, so the provider runs beside the cluster, with the pod's files and rights.
  await expect(davit.apply()).rejects.toThrow(/autoscaler/);
  const kubectl = await davit.kubectl();
  const { items } = JSON.parse(await kubectl("get", "-n", "kube-system", "deployments,secrets", "-o", "json"));
  const access = await kubeconfig("tidal", { ...davit.options, user: "davit:autoscaler-provider" });
  const provider = await startProviderProcess(items, join(davit.folder, "pod"), access.kubeconfig.reveal());
  onTestFinished(() => provider.stop("SIGKILL"));
  const [id, name] = ["elastic/az1/m1.medium", "tidal-elastic-1"];

  await provider.call("NodeGroupIncreaseSize", { id, delta: 1 });

  await soon(async () => (await davit.status()).machines.at(-1)).toMatchObject({ name, node: "Ready" });
  const askers = await kubectl("get", "certificatesigningrequests", "-o", "jsonpath={..spec.groups}");
  expect(askers, "its request went through the policy for joins").toContain("system:bootstrappers:davit:autoscaler");

  await provider.call("NodeGroupDeleteNodes", { id, nodes: [{ name }] });

  const os = await byHand();
  await soon(() => os.neutron.ports.list({ name })).toEqual([]);
  await soon(() => kubectl("get", "nodes", "-o", "name")).toBe("node/tidal-control-plane-1");
});
