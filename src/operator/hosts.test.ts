import { expect, test } from "vitest";
import { checkProxy, hostPolicy } from "./hosts.ts";

const policy = (allowHost = [], denyHost = []) => hostPolicy({ allowHost, denyHost });

test.each([
  "127.0.0.1",
  "127.9.9.9",
  "0.0.0.0",
  "169.254.1.1",
  "::1",
  "::",
  "[::1]",
  "fe80::1%eth0",
  "::ffff:127.0.0.1",
  "::ffff:a9fe:101",
])("%s is refused by default, and under a range that holds every address", (host) => {
  expect([policy()(host), policy(["0.0.0.0/0", "::/0"])(host)]).toEqual([false, false]);
});

test("other addresses and all names pass by default", () => {
  expect(["10.0.0.1", "203.0.113.5", "2001:db8::1", "cloud.example.com"].filter((host) => !policy()(host))).toEqual([]);
});

test("a list allows only what is on it, and a denial wins", () => {
  const allow = policy(["*.example.com", "203.0.113.0/24", "127.0.0.1"], ["vault.example.com", "203.0.113.9"]);
  const allowed = ["Cloud.Example.com.", "203.0.113.5", "127.0.0.1"];
  const refused = [
    "example.com",
    "notexample.com",
    "vault.example.com.",
    "203.0.113.9",
    "::ffff:203.0.113.9",
    "10.0.0.1",
    "127.0.0.2",
  ];
  expect([...allowed, ...refused].filter(allow)).toEqual(allowed);
});

test.each([[["https://example.com"]], [["10.0.0.0/33"]], [["10.0.0"]], [["example.com"]]])(
  "the rules %j are refused",
  (rules) => {
    expect(() => policy(rules)).toThrow(expect.objectContaining({ code: "host-rule-invalid" }));
  },
);

test("a tenant's proxy is judged by every address of its name, and is then held to one", async () => {
  const judge = (url, ...addresses) => checkProxy(url, policy(), async () => addresses);
  expect(await judge("http://me:pw@proxy.example:3128", "2001:db8::1", "203.0.113.5")).toBe(
    "http://me:pw@203.0.113.5:3128/",
  );
  expect(await judge("https://proxy.example", "203.0.113.5")).toBe("https://proxy.example");
  await expect(judge("http://proxy.example", "203.0.113.5", "127.0.0.1")).rejects.toMatchObject({
    code: "host-not-allowed",
  });
  await expect(judge("http://0x7f.1:3128")).rejects.toMatchObject({ code: "host-not-allowed" });
  await expect(judge("http://proxy.example")).rejects.toMatchObject({ code: "cloud-unreachable" });
});
