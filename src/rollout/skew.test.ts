import { expect, test } from "vitest";
import { checkKubeletSkew } from "./skew.ts";

const fleet = (worker) => ({
  machines: [
    {
      name: "cp-1",
      role: "controlPlane",
      version: "v1.33.6",
      node: { ready: true },
      member: { healthy: true, learner: false },
    },
    { name: "general-1", role: "workers", version: worker },
  ],
});

test("only a kubelet that is newer than the API server is reported", () => {
  expect(checkKubeletSkew(fleet("v1.34.3"))).toMatchObject([{ message: expect.stringContaining("general-1") }]);
  expect(["v1.33.6", "v1.32.9"].flatMap((version) => checkKubeletSkew(fleet(version)))).toEqual([]);
});
