import { defineConfig } from "vitest/config";

const minutes = 60_000;
const guarded = { setupFiles: ["test/support/network-guard-setup.ts", "test/support/seed-setup.ts"] };
const patient = { testTimeout: 30 * minutes, hookTimeout: 15 * minutes };
// The lab is one shared cloud, so its files take turns.
const inTurn = { fileParallelism: false, ...patient };
// It needs a build of the cloud controller, which no package offers.
const controller = "test/nodes/cloud-controller.test.ts";
// It stops the lab's services, so nothing else may use the lab meanwhile.
const labFaults = "test/lab/faults.test.ts";

export default defineConfig({
  test: {
    // The default leaves a core idle, which on a small machine is half of it.
    maxWorkers: "100%",
    projects: [
      {
        test: {
          name: "unit",
          include: ["src/**/*.test.ts", "test/**/*.test.ts"],
          exclude: ["test/{lab,nodes,vm,conformance}/**"],
          testTimeout: 5 * minutes,
          hookTimeout: minutes,
          ...guarded,
        },
      },
      { test: { name: "conformance", include: ["test/conformance/**/*.test.ts"], ...patient, ...guarded } },
      { test: { name: "lab", include: ["test/lab/**/*.test.ts"], exclude: [labFaults], ...inTurn } },
      { test: { name: "lab-faults", include: [labFaults], ...inTurn } },
      { test: { name: "nodes", include: ["test/nodes/**/*.test.ts"], exclude: [controller], ...inTurn } },
      { test: { name: "vm", include: ["test/vm/**/*.test.ts"], ...inTurn, hookTimeout: 30 * minutes, ...guarded } },
      { test: { name: "controller", include: [controller], ...inTurn } },
    ],
  },
});
