import { expect, test } from "vitest";
import { providerRelease } from "./releases.ts";

test("a Kubernetes past the table gets the newest controller, as far as the skew policy goes", () => {
  const releases = ["v1.36.4", "v1.37.0", "v1.38.2", "v1.39.0"].map((version) => providerRelease(version));
  expect(releases).toEqual(["v1.36.0", "v1.37.1", "v1.37.1", undefined]);
  expect(providerRelease("v1.38.2", { "1.38": "mine" })).toBe("mine");
});
