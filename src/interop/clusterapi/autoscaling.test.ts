import { expect, test } from "vitest";
import { clusterWith, documentsIn, read } from "../../../test/support/interop.ts";
import { exportClusterAPI } from "../export-clusterapi.ts";
import { MAX_SIZE, MIN_SIZE } from "./autoscaling.ts";

const autoscaling = { min: 1, max: 5, flavors: ["small", "large"], capacity: { "amd.com/gpu": "1" } };
const exported = () => exportClusterAPI(clusterWith({ workers: [{ name: "w", zones: ["a", "b"], autoscaling }] }));

test("a pool's bounds are shared among its zones' MachineDeployments, and come back whole", async () => {
  const { text } = exported();
  const deployments = documentsIn(text).filter(({ kind }) => kind === "MachineDeployment");
  expect(
    deployments.map(({ metadata: { annotations }, spec }) => [
      annotations[MIN_SIZE],
      annotations[MAX_SIZE],
      spec.replicas,
    ]),
  ).toEqual([
    ["1", "3", undefined],
    ["0", "2", undefined],
  ]);
  const [pool] = (await read(text)).cluster.spec.workers;
  expect([pool.autoscaling, pool.replicas]).toEqual([autoscaling, undefined]);
});

test("with one bound alone, the pool has a fixed size and says so", async () => {
  const { cluster, problems } = await read(
    exportClusterAPI(clusterWith({ workers: [{ name: "w", autoscaling: { min: 1, max: 5 } }] })).text.replace(
      /.*max-size.*\n/g,
      "",
    ),
  );
  expect(cluster.spec.workers).toMatchObject([{ replicas: 1 }]);
  expect(problems.map(({ code }) => code)).toContain("autoscaler-unsupported");
});
