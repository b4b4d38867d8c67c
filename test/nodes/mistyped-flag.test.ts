import { expect, test } from "vitest";
import { eventually, labCluster } from "../support/lab.ts";

// An unknown flag would end the first apply before the test can interrupt it.
const TYPO = { kubernetes: { apiServer: { extraArgs: { "max-requests-inflight": "-800" } } } };

test("a mistyped flag of the API server leaves a member with no Node, and the old file brings the cluster back", async () => {
  const davit = labCluster("typo", { workers: [], controlPlane: { update: "replace" } });
  const [old] = (await davit.apply()).machines;
  const kubectl = await davit.kubectl();
  const newcomer = async () => (await davit.status()).machines[1];

  const interrupt = new AbortController();
  const interrupted = davit.apply(TYPO, { signal: interrupt.signal }).catch((thrown) => thrown);
  await eventually(newcomer, 5).toMatchObject({ node: "Absent", etcd: "member" });
  interrupt.abort(new Error("interrupted"));
  expect(await interrupted).toMatchObject({ message: "interrupted" });

  // An apply that sees the join fail takes the vote away.
  await expect(davit.apply({ ...TYPO, health: { joinTimeout: "5s" } })).rejects.toMatchObject({ code: "join-failed" });
  expect(await newcomer()).toMatchObject({ node: "Absent", etcd: "absent" });

  expect((await davit.apply()).machines).toMatchObject([{ id: old.id, node: "Ready", etcd: "leader" }]);
  expect(await kubectl("get", "-n", "kube-system", "configmap/kubeadm-config", "-o", "yaml")).not.toContain("inflight");
  expect((await davit.plan()).changes).toEqual([]);
});
