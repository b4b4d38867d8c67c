import { expect, test } from "vitest";
import { proxyFor } from "./proxy.ts";

test("each scheme has its own variable, lower case wins, and the scheme may be left out", () => {
  const env = { HTTPS_PROXY: "http://upper:1", https_proxy: "lower:2", HTTP_PROXY: "http://plain:3" };
  expect(proxyFor("https://cloud.test", env)).toBe("http://lower:2");
  expect(proxyFor("http://cloud.test", env)).toBe("http://plain:3");
  expect(proxyFor("https://cloud.test", { HTTP_PROXY: "http://plain:3" })).toBeUndefined();
});

test.for([
  ["127.0.0.2", "", false],
  ["localhost:5000", "", false],
  ["[::1]", "", false],
  ["cloud.test", "*", false],
  ["api.cloud.test", "other, CLOUD.test", false],
  ["api.cloud.test", ".cloud.test", false],
  ["api.cloud.test.", "*.cloud.test", false],
  ["notcloud.test", "cloud.test", true],
  ["cloud.test", "cloud.test:443", false],
  ["cloud.test:5000", "cloud.test:443", true],
  ["10.6.0.5:6443", "10.0.0.0/8", false],
  ["11.6.0.5", "10.0.0.0/8,fd00::/8,0.5", true],
  ["[fd00::5]", "10.0.0.0/8 fd00::/8", false],
  ["[fd00::5]", "fd00:0::5", false],
  ["[fd00::5]:6443", "[fd00::5]:6443", false],
] as const)("%s with NO_PROXY=%j is proxied: %s", ([host, NO_PROXY, proxied]) => {
  expect(proxyFor(`https://${host}`, { HTTPS_PROXY: "http://proxy:1", NO_PROXY }) !== undefined).toBe(proxied);
});
