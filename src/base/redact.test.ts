import { expect, test } from "vitest";
import { redact, redactor } from "./redact.ts";

test.each([
  ["--token abcdef.0123456789abcdef", "--token abcdef.[secret]"],
  ["token=abcdef.0123456789abcdef", "token=abcdef.[secret]"],
  ["via http://me:p@ss@proxy:3128/x", "via http://[secret]@proxy:3128/x"],
  ["GET /a?token=canary&b=1", "GET /a?token=[secret]&b=1"],
  ['OS_PASSWORD="two words" next', "OS_PASSWORD=[secret] next"],
  ['{"clientSecret": "canary"}', '{"clientSecret": [secret]}'],
  ["password: canary", "password: [secret]"],
  ["Authorization: Bearer canary", "Authorization: Bearer [secret]"],
  ["as eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.c2ln", "as [secret]"],
  ["EnvVar{Name:DSN,Value:a, b,ValueFrom:nil,}", "EnvVar{Name:DSN,Value:[secret],ValueFrom:nil,}"],
  ["a -----BEGIN PRIVATE KEY-----\nlog: AAAA\n-----END PRIVATE KEY----- b", "a [secret] b"],
  ["cut -----BEGIN EC PRIVATE KEY-----\nAAAA\nBB", "cut [secret]"],
])("%s loses its secret", (text, left) => expect(redact(text)).toBe(left));

test.each([
  'secret "cloud-config" not found',
  "failed to fetch token: connection refused",
  "waiting for the cluster to know the join token abcdef",
  "pulling registry.example/etcd@sha256:0123",
])("%s stays readable", (text) => expect(redact(text)).toBe(text));

test("a known value goes in each of its encodings", () => {
  const value = 'c"an ary$&';
  const forms = [value, Buffer.from(value).toString("base64"), encodeURIComponent(value), JSON.stringify(value)];
  expect(redactor([value, "a"])(`a ${forms.join(" ")}`)).toBe('a [secret] [secret]== [secret] "[secret]"');
});

test("a password that is the word `secret` leaves the stand-ins whole", () => {
  expect(redactor(["a longer one", "secret"])("a longer one, secret")).toBe("[secret], [secret]");
});
