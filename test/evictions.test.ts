import { describe, expect, test } from "vitest";
import { HOUR } from "../src/base/clock.ts";
import { planDestroy } from "../src/lifecycle/destroy.ts";
import { repair, replace } from "../src/lifecycle/repair.ts";
import { errorsOf, failureOf } from "./support/cluster-file.ts";
import { budget, deployment, running } from "./support/running.ts";

const general = (fields) => ({ name: "general", replicas: 2, ...fields });
const pool = (fields) => ({ workers: [general(fields)] });
const LARGER = pool({ flavor: "m1.large" });
const cordoned = (davit) => davit.cluster().nodes.filter(({ unschedulable }) => unschedulable).length;

const barePod = (nodeName) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "debug", labels: { app: "debug" } },
  spec: { nodeName, containers: [{ name: "shell", image: "busybox" }] },
});

function volume(source, key, value, claimRef = { namespace: "shop", name: "data" }) {
  const nodeSelectorTerms = [{ matchExpressions: [{ key, operator: "In", values: [value] }] }];
  const spec = { ...source, claimRef, nodeAffinity: { required: { nodeSelectorTerms } } };
  return { apiVersion: "v1", kind: "PersistentVolume", metadata: { name: "pv-1" }, spec };
}
const localVolume = (node, source = { local: { path: "/mnt/1" } }) => volume(source, "kubernetes.io/hostname", node);

describe("a NoExecute taint", () => {
  const taints = [{ key: "gpu", effect: "NoExecute" }];
  const pools = (fields) => ({ workers: [general({ replicas: 4, ...fields }), { name: "spare" }] });

  test.each([
    [0, 1],
    [2, 2],
  ])("is destructive, names its pods, and with maxUnavailable %i takes %i nodes at a time", async (most, atOnce) => {
    const davit = await running(pools({}));
    davit.add(deployment("web", 10), deployment("trainer", 5, { tolerations: [{ key: "gpu", operator: "Exists" }] }));
    const trainers = davit.pods("trainer").map(({ metadata }) => metadata.name);
    const victim = davit.pods("web").find(({ spec }) => spec.nodeName === "dev-general-1").metadata.name;
    const tainted = pools({ taints, maxUnavailable: most });

    const destructive = (await davit.plan(tainted)).changes.filter((each) => each.destructive);
    expect(destructive.map(({ name }) => name)).toEqual([1, 2, 3, 4].map((number) => `dev-general-${number}`));
    expect(destructive[0].reason).toContain(`default/${victim}`);
    expect(destructive[0].reason).not.toContain("trainer");

    const counts = davit.watch(() => cordoned(davit));
    await davit.apply(tainted);
    expect(Math.max(...counts)).toBe(atOnce);
    expect(davit.pods("web").map(({ spec }) => spec.nodeName)).toEqual(Array(10).fill("dev-spare-1"));
    expect(davit.pods("trainer").map(({ metadata }) => metadata.name)).toEqual(trainers);
    await davit.expectWhole(tainted);
  });

  test("waits for a disruption budget, also while the pool grows, and the old file calls it off", async () => {
    const davit = await running({ health: { drainTimeout: "10s" } });
    const cni = {
      ...deployment("cni", undefined, { hostNetwork: true, tolerations: [{ operator: "Exists" }] }),
      kind: "DaemonSet",
    };
    davit.add(cni, deployment("web", 4), budget("web", 4));
    const ready = davit.watch(() => davit.readyPods("web"));
    expect(await failureOf(davit.apply(pool({ taints, replicas: 3 })))).toMatchObject({ code: "drain-blocked" });
    await davit.apply(pool({ replicas: 3 }));
    expect(Math.min(...ready)).toBe(4);
    await davit.expectWhole(pool({ replicas: 3 }));
  });

  test("stops at a bare pod, and a new value counts as a new taint", async () => {
    const valued = (value) => pool({ taints: [{ ...taints[0], value }] });
    const davit = await running();
    await davit.apply({ workers: [...valued("a").workers, { name: "spare" }] });
    const pod = barePod("dev-general-1");
    davit.add({ ...pod, spec: { ...pod.spec, tolerations: [{ key: "gpu", value: "a" }] } });
    const changed = { workers: [...valued("b").workers, { name: "spare" }] };
    expect(errorsOf(await davit.plan(changed))).toMatchObject([{ code: "drain-loses-data" }]);
  });
});

describe("what a drain would lose", () => {
  test.each([
    ["a bare pod", barePod("dev-general-1"), "default/debug"],
    ["a local volume", localVolume("dev-general-1"), "pv-1 of the claim shop/data"],
    ["a CSI driver's local volume", localVolume("dev-general-1", { csi: { driver: "lvm" } }), "pv-1"],
  ])("%s stops the plan before any write, unless the drain is forced", async (_, object, name) => {
    const davit = await running();
    davit.add(object);
    davit.sandbox.requests.length = 0;
    const refusal = { code: "drain-loses-data", message: expect.stringContaining(name) };
    expect(await failureOf(davit.apply(LARGER))).toMatchObject(refusal);
    expect(await failureOf(replace("dev", ["general"], davit.options))).toMatchObject(refusal);
    expect(davit.writes()).toEqual([]);

    const { changes } = await davit.apply(LARGER, { forceDrain: true });
    expect(changes.find((each) => each.name === "dev-general-1").reason).toContain(name);
    await davit.expectWhole(LARGER);
  });

  test.each([
    ["a cloud's volume", volume({ csi: { driver: "cinder" } }, "kubernetes.io/os", "linux")],
    ["a local volume with no claim", volume({ local: {} }, "kubernetes.io/hostname", "dev-general-1", null)],
    ["a volume of a machine that stays", localVolume("dev-control-plane-1")],
  ])("%s does not", async (_, object) => {
    const davit = await running();
    davit.add(object);
    expect(errorsOf(await davit.plan(LARGER))).toEqual([]);
  });

  test("a bare pod that comes after the plan stops the drain", async () => {
    const davit = await running();
    const onProgress = ({ title }) =>
      title === "await dev-general-3" && davit.cluster().apply(barePod("dev-general-1"));
    expect(await failureOf(davit.apply(LARGER, { onProgress }))).toMatchObject({ code: "drain-loses-data" });
    expect(davit.pods("debug")).toHaveLength(1);
  });

  test.each([
    ["in ERROR", (davit) => Object.assign(davit.server("dev-general-1"), { status: "ERROR" })],
    ["long NotReady", (davit) => davit.sandbox.kubernetes.setNotReady("dev-general-1")],
  ])("a machine that is %s is repaired, with a warning", async (_, kill) => {
    const davit = await running();
    davit.add(barePod("dev-general-1"), localVolume("dev-general-1"));
    kill(davit);
    davit.cluster();
    davit.clock.advance(HOUR);
    const { problems } = await repair("dev", davit.options);
    expect(problems).toContainEqual(expect.objectContaining({ code: "drain-loses-data", severity: "warning" }));
    await davit.expectWhole();
  });

  test("the plans of a rollout and of a destroy name a machine's data volumes", async () => {
    const volumes = [{ name: "data", size: 10, mountPath: "/data" }];
    const davit = await running(pool({ replicas: 1, volumes }));
    const plans = [await davit.plan(pool({ replicas: 0, volumes })), await planDestroy("dev", davit.options)];
    for (const { changes } of plans)
      expect(changes.find(({ name }) => name === "dev-general-1").summary).toContain(
        "dev-general-1.volume-data (10 GiB)",
      );
  });
});

describe("a pool that goes", () => {
  const renamed = { workers: [{ name: "other", replicas: 4 }] };

  test.each([
    ["renamed", {}, renamed, 1],
    ["renamed, with maxUnavailable 2", { maxUnavailable: 2 }, renamed, 2],
    ["shrunk", {}, pool({ replicas: 1 }), 1],
  ])("%s, is drained within its bounds", async (_, bounds, changes, atOnce) => {
    const davit = await running(pool({ replicas: 4, ...bounds }));
    davit.add(deployment("web", 12));
    const seen = davit.watch(() => {
      const draining = davit.cluster().nodes.filter(({ name, unschedulable }) => unschedulable && davit.server(name));
      return { draining: draining.length, ready: davit.readyPods("web") };
    });
    await davit.apply(changes);
    expect(Math.max(...seen.map(({ draining }) => draining))).toBe(atOnce);
    expect(Math.min(...seen.map(({ ready }) => ready))).toBeGreaterThanOrEqual(6);
    await davit.expectWhole(changes);
  });

  test("goes one machine at a time after a kill, when the record has lost it", async () => {
    const davit = await running(pool({ replicas: 4 }));
    expect(await davit.kill(6, "after", (more) => davit.apply(renamed, more))).toBe(true);
    const counts = davit.watch(() => cordoned(davit));
    await davit.apply(renamed);
    expect(Math.max(...counts)).toBe(1);
    await davit.expectWhole(renamed);
  });

  test("waits for its evicted pods to start elsewhere before the next drain", async () => {
    const davit = await running(pool({ replicas: 3 }));
    davit.add(deployment("web", 6));
    davit.sandbox.kubernetes.settings.delays.round = 5000;
    const atCordon = new Map();
    davit.watch(() => {
      const node = davit.cluster().nodes.find(({ unschedulable }) => unschedulable);
      if (node && !atCordon.has(node.name)) atCordon.set(node.name, davit.readyPods("web"));
    });
    await davit.apply(pool({ replicas: 1 }));
    expect([...atCordon.values()]).toEqual([6, 6]);
  });

  test("stays if the pool that was to take over has failed", async () => {
    const davit = await running(pool({ replicas: 1 }));
    const other = { name: "other", replicas: 1 };
    await davit.apply({ workers: [general({ replicas: 1 }), other] });
    davit.sandbox.kubernetes.setNotReady("dev-other-1");
    davit.clock.advance(HOUR);
    expect(await failureOf(davit.apply({ workers: [other] }))).toMatchObject({ code: "machine-unhealthy" });
    expect(davit.serverNames()).toContain("dev-general-1");
  });
});
