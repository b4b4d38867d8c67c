import { expect, test } from "vitest";
import { scriptedKubernetes } from "../../test/support/kubernetes-mocks.ts";
import { MINUTE, SECOND } from "../base/clock.ts";
import { drain } from "./drain.ts";

test("a long drain that has nothing left to write still keeps the lease", async () => {
  const api = await scriptedKubernetes();
  const node = { body: { metadata: { name: "a" }, spec: {} } };
  const stopping = { metadata: { name: "p", namespace: "n", deletionTimestamp: "now" }, spec: {}, status: {} };
  api.on("GET /api/v1/nodes/a", node);
  api.on("PATCH /api/v1/nodes/a", node);
  api.on("GET /api/v1/pods", { body: { items: [stopping] } });
  let kept = 0;
  const k = api.connect({
    async beforeWrite() {
      kept = api.clock.now();
    },
  });

  await expect(drain(k, "a", { timeout: MINUTE, nodeIsUp: true })).rejects.toMatchObject({ code: "drain-timeout" });
  expect(api.clock.now() - kept).toBeLessThanOrEqual(2 * SECOND);
});
