// Years pass, and nobody touches the cluster.
import { expect, test } from "vitest";
import { DAY } from "../src/base/clock.ts";
import { backup } from "../src/lifecycle/backup.ts";
import { replace } from "../src/lifecycle/repair.ts";
import { restore } from "../src/lifecycle/restore.ts";
import { statusFacts } from "../src/report/status.ts";
import { unpack } from "./support/bootstrap.ts";
import { codesOf } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";

const YEAR = 365 * DAY;

async function running(type, { renews = true, update = undefined } = {}) {
  const spec = { endpoint: { type }, controlPlane: { update }, workers: [{ name: "general", replicas: 1 }] };
  const davit = await harness({ spec });
  await davit.apply();
  if (!renews) {
    // As 0.1.0 made them.
    const { metadata, hidden } = davit.server("dev-control-plane-1");
    delete metadata["davit.v1.renewal"];
    hidden.user_data = btoa(unpack(hidden.user_data).text.replaceAll("renew-certificates", "other"));
  }
  return davit;
}

async function expectToLast(davit) {
  davit.clock.advance(2 * YEAR);
  const status = await davit.status();
  expect([status.healthy, codesOf(status)]).toEqual([true, []]);
  expect(codesOf(await davit.plan())).not.toContain("certificates-expiring");
  await davit.expectSettled();
  return status;
}

test.each(["loadBalancer", "vip", "node"])("with endpoint %s, a cluster is healthy after two years", async (type) => {
  const davit = await running(type);
  const status = await expectToLast(davit);
  const end = status.authoritiesExpire;
  expect(status.machines[0]).not.toHaveProperty("certificatesExpire");
  expect((Date.parse(end) - davit.clock.now()) / YEAR).toBeCloseTo(8, 2);
  expect(statusFacts(status)).toContainEqual(["Certificates", `renew themselves until ${end.slice(0, 10)}`]);
});

test("the authorities' end is warned of a year ahead", async () => {
  const davit = await running("node");
  davit.clock.advance(9 * YEAR - DAY);
  expect(codesOf(await davit.status())).toEqual([]);
  davit.clock.advance(2 * DAY);
  expect(codesOf(await davit.status())).toEqual(["authorities-expiring"]);
  expect(codesOf(await davit.plan())).toContain("authorities-expiring");
});

test.each([
  [
    "loadBalancer",
    "`davit replace CLUSTER control-plane`",
    ({ options }) => replace("dev", ["control-plane"], options),
  ],
  [
    "node",
    "`davit backup CLUSTER` and then `davit restore CLUSTER`",
    ({ options }) => backup("dev", options).then(() => restore("dev", options)),
  ],
])(
  "with endpoint %s, a machine that does not renew and is never changed in place is warned of, and the hint cures it",
  async (type, hint, follow) => {
    const davit = await running(type, { renews: false, update: "replace" });
    davit.clock.advance(310 * DAY);
    const warned = expect.objectContaining({ code: "certificates-expiring", hint: expect.stringContaining(hint) });
    const status = await davit.status();
    expect(status.problems).toEqual([warned]);
    expect(statusFacts(status)).toContainEqual(["Certificates", expect.stringMatching(/^expire on /)]);
    expect(await davit.plan()).toMatchObject({ changes: [], problems: expect.arrayContaining([warned]) });
    await follow(davit);
    await expectToLast(davit);
  },
);

test("an apply gives the timer to a machine that lacks it", async () => {
  const davit = await running("node", { renews: false });
  const { id } = davit.server("dev-control-plane-1");
  davit.clock.advance(310 * DAY);
  expect((await davit.status()).problems).toMatchObject([{ hint: expect.stringContaining("`davit apply`") }]);
  await davit.apply();
  expect((await expectToLast(davit)).machines[0].id).toBe(id);
});

test("a machine that does not renew stops serving after a year, and status says why", async () => {
  const davit = await running("node", { renews: false });
  davit.clock.advance(YEAR + DAY);
  const { healthy, problems } = await davit.status();
  expect(healthy).toBe(false);
  expect(problems.find(({ code }) => code === "certificates-expiring")).toMatchObject({
    message: expect.stringContaining("dev-control-plane-1 expired"),
    hint: expect.stringContaining("kubeadm certs renew all"),
  });
});
