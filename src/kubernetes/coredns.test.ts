import { expect, test } from "vitest";
import { scriptedKubernetes } from "../../test/support/kubernetes-mocks.ts";
import { COREDNS, checkCoreDNSSpread, spreadCoreDNS } from "./coredns.ts";
import { SYSTEM_PODS } from "./pods.ts";

const conditions = (ready) => [{ type: "Ready", status: ready ? "True" : "False" }];
const node = (name, spec = {}, ready = true) => ({
  metadata: { name },
  spec,
  status: { conditions: conditions(ready) },
});
const pod = (nodeName, ready = true) => ({
  metadata: { name: "dns", namespace: "kube-system" },
  spec: { nodeName },
  status: { conditions: nodeName ? conditions(ready) : [{ type: "PodScheduled", reason: "Unschedulable" }] },
});
const rule = (whenUnsatisfiable) => [{ topologyKey: "kubernetes.io/hostname", whenUnsatisfiable }];
const taint = (key) => ({ taints: [{ key, effect: "NoSchedule" }] });

const hard = rule("DoNotSchedule");
const NOT_READY = "node.kubernetes.io/not-ready";
const PATCH = `PATCH ${COREDNS}`;
const EVICT = `POST ${SYSTEM_PODS}/dns/eviction`;

test.each([
  ["is left alone when it is on two nodes", { pods: [pod("a"), pod("b")] }, true, []],
  [
    "is followed to the end of a rollout, though no plan lists it",
    { pods: [pod("a"), pod("b")], status: { replicas: 3, updatedReplicas: 1 }, unlisted: true },
    false,
    [],
  ],
  ["is given a lasting rule when it is on one", {}, false, [PATCH]],
  ["may use a node whose taint it tolerates", { nodes: [node("a"), node("b", taint("control"))] }, false, [PATCH]],
  ["cannot use a node with another taint", { nodes: [node("a"), node("b", taint("gpu"))] }, true, []],
  ["waits for a Ready node to lose its taint", { nodes: [node("a"), node("b", taint(NOT_READY))] }, false, []],
  ["cannot use a cordoned node", { nodes: [node("a"), node("b", { unschedulable: true })] }, true, []],
  ["cannot use a node that is not Ready", { nodes: [node("a"), node("b", {}, false)] }, true, []],
  ["cannot spread one replica", { replicas: 1, pods: [pod("a")] }, true, []],
  ["is waited for while a pod starts elsewhere", { pods: [pod("a"), pod("b", false)] }, false, []],
  ["is waited for while a pod is on a node that has gone", { pods: [pod("a"), pod("gone")] }, false, []],
  ["loses one pod when the rule is there already", { rules: hard }, false, [EVICT]],
  ["never loses its only Ready pod", { rules: hard, pods: [pod("a"), pod("a", false)] }, false, []],
  ["loses no pod during a rollout", { rules: hard, status: { replicas: 3, updatedReplicas: 1 } }, false, []],
  ["is not waited for when no other node has room", { rules: hard, pods: [pod("a"), pod()] }, true, []],
  ["keeps a softer rule of the user's", { rules: rule("ScheduleAnyway") }, true, []],
])("CoreDNS %s", async (_, given, spread, writes) => {
  const { nodes = [node("a"), node("b")], pods = [pod("a"), pod("a")], replicas = 2, rules, status } = given;
  const template = { spec: { tolerations: [{ key: "control" }], topologySpreadConstraints: rules } };
  const api = await scriptedKubernetes();
  api.on(`GET ${COREDNS}`, { body: { metadata: {}, spec: { replicas, template }, status } });
  api.on("GET /api/v1/nodes", { body: { items: nodes } });
  api.on(`GET ${SYSTEM_PODS}`, { body: { items: pods } });
  api.on(PATCH, {});
  const k = api.connect();

  expect(await checkCoreDNSSpread(k)).toBe(given.unlisted ?? spread);
  expect(await spreadCoreDNS(k)).toBe(spread);
  expect(api.writes()).toEqual(writes);
});
