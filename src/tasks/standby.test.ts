import { expect, test } from "vitest";
import { standbysOf } from "./standby.ts";

test.each([
  { servers: 3, replicas: 3, maxSurge: 1, kept: 3 },
  // The backup is from before the control plane grew.
  { servers: 3, replicas: 1, maxSurge: 1, kept: 3 },
  // A rollout is stuck.
  { servers: 2, replicas: 1, maxSurge: 1, kept: 2 },
  { servers: 2, replicas: 3, maxSurge: 0, kept: 2 },
  { servers: 3, replicas: 3, maxSurge: 0, kept: 0 },
])(
  "a restore to $replicas with maxSurge $maxSurge keeps $kept of $servers old servers as the way back",
  ({ servers, replicas, maxSurge, kept }) => {
    const machines = Array.from({ length: servers }, () => ({
      machine: { role: "controlPlane", server: "running" },
      standing: { server: { metadata: {} } },
    }));
    const desired = { resolved: { spec: { endpoint: { type: "loadBalancer" } } }, targets: [{ replicas, maxSurge }] };

    expect(standbysOf(desired, { machines })).toHaveLength(kept);
  },
);
