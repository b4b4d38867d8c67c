import { expect, test } from "vitest";
import { workloadFault } from "./health.ts";

const of = (type: string, status: object | undefined, spec = {}) => {
  const [apiVersion = "", kind = ""] = type.split(" ");
  return workloadFault({ apiVersion, kind, metadata: { name: "a", generation: 2 }, spec, status });
};
const current = { observedGeneration: 2 };
const says = (type: string, status: string, message?: string) => ({ conditions: [{ type, status, message }] });

test("a workload is not healthy on the strength of its last generation's pods", () => {
  const ready = { replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
  expect(of("apps/v1 Deployment", { ...ready, ...current })).toBeUndefined();
  expect(of("apps/v1 Deployment", { ...ready, observedGeneration: 1 })).toBe("has not started its rollout");
  expect(of("apps/v1 Deployment", { ...ready, ...current, replicas: 2 })).toBe("has 1 of 2 pods up to date");
  expect(of("apps/v1 DaemonSet", undefined)).toBe("has not started its rollout");
});

test("a DaemonSet needs a ready pod on each of its nodes", () => {
  const status = { ...current, desiredNumberScheduled: 3, updatedNumberScheduled: 3, numberAvailable: 2 };
  expect(of("apps/v1 DaemonSet", status)).toBe("has 2 of 3 pods ready");
});

test("pods that their owner holds back on purpose need not be up to date", () => {
  const status = { ...current, replicas: 3, updatedReplicas: 1, availableReplicas: 3 };
  const under = (updateStrategy: object) => of("apps/v1 StatefulSet", status, { replicas: 3, updateStrategy });
  expect(under({ type: "OnDelete" })).toBeUndefined();
  expect(under({ rollingUpdate: { partition: 2 } })).toBeUndefined();
  expect(under({ rollingUpdate: { partition: 0 } })).toBe("has 1 of 3 pods up to date");
});

test("Jobs and custom resources go by their conditions", () => {
  expect(of("batch/v1 Job", says("Complete", "True"))).toBeUndefined();
  expect(of("batch/v1 Job", says("Failed", "True", "backoff limit"))).toBe("has failed (backoff limit)");
  expect(of("example.com/v1 Issuer", says("Ready", "False", "no key"))).toBe("is not ready (no key)");
  expect(of("example.com/v1 Issuer", undefined)).toBeUndefined();
});
