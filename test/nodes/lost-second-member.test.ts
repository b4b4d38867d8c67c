import { expect, test } from "vitest";
import { byHand, eventually, labCluster } from "../support/lab.ts";

test("a second member whose server is deleted once it has a vote costs no write, and the old file ends it", async () => {
  const os = await byHand();
  const davit = labCluster("widow", { workers: [] });
  const [old] = (await davit.apply()).machines;
  const kubectl = await davit.kubectl();
  const newcomer = async () => (await davit.status()).machines[1];

  const interrupt = new AbortController();
  const growing = davit.apply({ controlPlane: { replicas: 3 } }, { signal: interrupt.signal }).catch(String);
  await eventually(newcomer, 5).toMatchObject({ etcd: "member" });
  interrupt.abort(new Error("interrupted"));
  await growing;
  const { id } = await newcomer();
  await kubectl("create", "secret", "generic", "last-write");
  await os.nova.servers.delete(id);
  await eventually(() => os.nova.servers.get(id)).toBeUndefined();
  await expect(kubectl("get", "secrets", "--request-timeout", "5s")).rejects.toThrow();

  expect((await davit.apply()).machines).toMatchObject([{ id: old.id, node: "Ready", etcd: "leader" }]);
  expect(await kubectl("get", "secrets", "-o", "name")).toBe("secret/last-write");
  const etcd = () => kubectl("get", "-n", "kube-system", `pod/etcd-${old.name}`, "-o", "yaml").catch(String);
  await eventually(etcd).toSatisfy((pod) => pod.includes("phase: Running") && !pod.includes("force-new-cluster"));
  expect((await davit.plan()).changes).toEqual([]);
});
