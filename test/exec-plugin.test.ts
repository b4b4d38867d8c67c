// A kubeconfig that fetches its own certificates. Real kubectl uses one in conformance/private-cluster.
import { X509Certificate } from "node:crypto";
import { mkdirSync, readdirSync, statSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { HOUR, MINUTE } from "../src/base/clock.ts";
import { codesOf, newUser } from "./support/cli.ts";
import { harness } from "./support/harness.ts";

async function userWithCluster() {
  const user = newUser();
  const davit = await harness({ clock: user.clock });
  await davit.apply({}, { until: "prerequisites" });
  const before = process.cwd();
  onTestFinished(() => process.chdir(before));
  for (const folder of ["work", "elsewhere"]) mkdirSync(user.path(folder));
  user.file("work/clouds.yaml", davit.sandbox.cloudsYaml);

  function make(flags, env = {}) {
    process.chdir(user.path("work"));
    return user.json(["kubeconfig", "dev", "--exec", ...flags], { env: { DAVIT_STATE: davit.options.state, ...env } });
  }
  function fetchWith({ kubeconfig }, env = {}) {
    process.chdir(user.path("elsewhere"));
    return user.json(parse(kubeconfig).users[0].user.exec.args.slice(1), { env });
  }
  return { user, davit, make, fetchWith };
}

const certificateOf = ({ status }) => new X509Certificate(status.clientCertificateData);

test("it works from another folder and login, and asks the cloud only when its certificate is old", async () => {
  const { user, davit, make, fetchWith } = await userWithCluster();
  const made = await make([], { OS_CLOUD: "sandbox" });
  user.file("elsewhere/secure.yaml", "clouds: { sandbox: { auth: { password: wrong } } }");
  const other = { OS_CLOUD: "sandbox-other", OS_PROJECT_NAME: "other", DAVIT_STATE: user.path("empty") };

  const first = await fetchWith(made, other);
  expect(certificateOf(first).subject).toBe(
    `O=kubeadm:cluster-admins\nCN=openstack:${(await davit.client()).user.name}`,
  );
  expect(Date.parse(first.status.expirationTimestamp) - user.clock.now()).toBeLessThanOrEqual(HOUR);

  davit.sandbox.requests.length = 0;
  user.clock.advance(40 * MINUTE);
  expect((await fetchWith(made)).status).toEqual(first.status);
  expect(davit.sandbox.requests).toEqual([]);

  user.clock.advance(10 * MINUTE);
  expect((await fetchWith(made)).status).not.toEqual(first.status);
  const cache = user.path(".cache/davit/credentials");
  expect(readdirSync(cache).map((name) => statSync(`${cache}/${name}`).mode & 0o777)).toEqual([0o600]);
});

test("it obeys the rules of any kubeconfig, also when edited, and shares no certificate with another", async () => {
  const { make, fetchWith } = await userWithCluster();
  const cloud = ["--cloud", "sandbox"];
  await fetchWith(await make(cloud));

  const named = await make([...cloud, "--user", "-a: b", "--group", "dev", "--ttl", "5m"]);
  expect(certificateOf(await fetchWith(named)).subject).toBe("O=dev\nCN=-a: b");
  expect(codesOf(await make([...cloud, "--ttl", "40d"]))).toEqual(["certificate-irrevocable"]);
  const edited = { kubeconfig: named.kubeconfig.replace("--group=dev", "--group=system:masters") };
  expect(codesOf(await fetchWith(edited))).toEqual(["certificate-irrevocable"]);
});

test("a login from variables is written without its password, which goes to no other cloud", async () => {
  const { davit, make, fetchWith } = await userWithCluster();
  const { auth } = parse(davit.sandbox.cloudsYaml).clouds.sandbox;
  const login = Object.fromEntries(Object.entries(auth).map(([key, value]) => [`OS_${key.toUpperCase()}`, value]));
  const made = await make([], login);
  const { OS_PASSWORD } = login;

  expect(made.kubeconfig).not.toMatch(/PASSWORD|client-key-data/);
  const foreign = { OS_PASSWORD, OS_AUTH_URL: "https://other.invalid/v3" };
  expect(codesOf(await fetchWith(made, foreign))).toEqual(["password-missing"]);
  expect((await fetchWith(made, { OS_PASSWORD })).kind).toBe("ExecCredential");
});

test("it gets nothing from a later cluster of the same name", async () => {
  const { davit, make, fetchWith } = await userWithCluster();
  const made = await make(["--cloud", "sandbox"]);
  await davit.destroy();
  await davit.apply({}, { until: "prerequisites" });

  expect((await fetchWith(made)).problems).toMatchObject([{ message: expect.stringContaining("an earlier cluster") }]);
});
