import { expect, test } from "vitest";
import { backup } from "../../src/lifecycle/backup.ts";
import { repair } from "../../src/lifecycle/repair.ts";
import { restore } from "../../src/lifecycle/restore.ts";
import { byHand, eventually, labCluster } from "../support/lab.ts";

const controlPlaneOf = ({ machines }) => machines.filter(({ pool }) => pool === "control-plane");
const allReady = (count) => Array(count).fill(expect.objectContaining({ node: "Ready" }));

test("the control plane grows, is repaired, is restored after its total loss, and shrinks", async () => {
  const os = await byHand();
  const davit = labCluster("aging", { workers: [{ name: "general" }] });
  async function deleteByHand(machines) {
    for (const { id } of machines) await os.nova.servers.delete(id);
    for (const { id } of machines) await eventually(() => os.nova.servers.get(id)).toBeUndefined();
  }
  const worker = (await davit.apply()).machines.at(-1);
  const kubectl = await davit.kubectl();

  const grown = controlPlaneOf(await davit.apply({ controlPlane: { replicas: 3 } }));
  expect(grown).toEqual(allReady(3));

  await deleteByHand(grown.filter(({ etcd }) => etcd === "leader"));
  const repaired = controlPlaneOf(await repair("aging", davit.options));
  expect(repaired).toEqual(allReady(3));
  expect(repaired.map(({ etcd }) => etcd).sort()).toEqual(["leader", "member", "member"]);

  await kubectl("create", "configmap", "before", "--from-literal", "said=hello");
  await backup("aging", davit.options);
  await kubectl("create", "configmap", "after");
  await deleteByHand(repaired);
  await expect(davit.apply({ controlPlane: { replicas: 3 } })).rejects.toMatchObject({ code: "control-plane-lost" });
  const restored = await restore("aging", davit.options);
  expect(restored.machines).toEqual(allReady(4));
  expect(restored.machines.at(-1).id).toBe(worker.id);
  expect(await kubectl("get", "configmap", "before", "after", "--ignore-not-found", "-o", "name")).toBe(
    "configmap/before",
  );

  expect(controlPlaneOf(await davit.apply())).toMatchObject([{ node: "Ready", etcd: "leader" }]);
  expect(await kubectl("get", "configmap", "before", "-o", "jsonpath={.data.said}")).toBe("hello");
});

test("a restore replaces a control plane that runs, and brings back a cluster that was destroyed", async () => {
  const davit = labCluster("phoenix", { workers: [{ name: "general" }] });
  const worker = (await davit.apply()).machines.at(-1);
  let kubectl = await davit.kubectl();
  await kubectl("create", "secret", "generic", "before", "--from-literal", "said=hello");
  await backup("phoenix", davit.options);
  await kubectl("create", "secret", "generic", "after");

  const { machines } = await restore("phoenix", davit.options);
  expect(machines).toMatchObject([{ node: "Ready" }, { node: "Ready", id: worker.id }]);
  expect(await kubectl("get", "secrets", "-o", "name")).toBe("secret/before");

  await davit.destroy();
  const revived = await restore("phoenix", davit.options);
  kubectl = await davit.kubectl();
  expect(revived.machines).toEqual(allReady(2));
  expect(atob(await kubectl("get", "secret", "before", "-o", "jsonpath={.data.said}"))).toBe("hello");
  for (const name of ["kube-public/cluster-info", "kube-system/kubeadm-config", "kube-system/kube-proxy"]) {
    const [namespace, configMap] = name.split("/");
    expect(await kubectl("get", "-n", namespace, "configmap", configMap, "-o", "yaml")).toContain(
      `${revived.endpoint.privateIP}:6443`,
    );
  }
  expect((await davit.plan()).changes).toEqual([]);
});
