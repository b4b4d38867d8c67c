import { expect, test } from "vitest";
import { standbysOf } from "./standby.ts";

const old = (server, member = undefined) => ({
  machine: { role: "controlPlane", server, booted: true, member },
  standing: { server: { metadata: {} } },
});

test.each([
  { servers: 3, replicas: 3, maxSurge: 1, kept: 3 },
  // The backup is from before the control plane grew.
  { servers: 3, replicas: 1, maxSurge: 1, kept: 3 },
  // A rollout is stuck.
  { servers: 2, replicas: 1, maxSurge: 1, kept: 2 },
  { servers: 2, replicas: 3, maxSurge: 0, kept: 2 },
  { servers: 3, replicas: 3, maxSurge: 0, kept: 2 },
  { servers: 1, replicas: 1, maxSurge: 0, kept: 1 },
])(
  "a restore to $replicas with maxSurge $maxSurge keeps $kept of $servers old servers as the way back",
  ({ servers, replicas, maxSurge, kept }) => {
    const machines = Array.from({ length: servers }, () => old("running"));

    expect(standbysOf({ replicas, maxSurge }, { machines })).toHaveLength(kept);
  },
);

test.each([
  { states: ["error", "running", "running"], kept: ["running", "running"] },
  { states: ["busy", "error", "stopped"], kept: ["stopped", "error"] },
  { states: ["error"], kept: ["error"] },
  { states: ["deleting"], kept: [] },
])("of $states, a server that is unfit stays only if the quorum needs it", ({ states, kept }) => {
  const standbys = standbysOf({ replicas: states.length, maxSurge: 1 }, { machines: states.map((each) => old(each)) });

  expect(standbys.map(({ machine }) => machine.server)).toEqual(kept);
});

test("with no surge, the one that makes room is the one whose etcd is down", () => {
  const machines = [false, true, true].map((healthy) => old("running", { healthy }));

  expect(standbysOf({ replicas: 3, maxSurge: 0 }, { machines })).toEqual(machines.slice(1));
});
