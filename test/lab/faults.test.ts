// The built command against real services, with real signals. It stops those services, so it has a project of its own.
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { MINUTE } from "../../src/base/clock.ts";
import { errorsOf } from "../support/cluster-file.ts";
import { byHand, commandLine, LAB, OVN, run, scratchFolder } from "../support/lab.ts";

const NAME = "faults";
const SPEC = { machineDefaults: { image: "blank-image" }, workers: [{ name: "general", replicas: 1 }] };
const MOMENTS = Number(process.env.DAVIT_TEST_MOMENTS ?? 20);
const WRITE = /\b(POST|PUT|DELETE) (?!\S*\/auth\/tokens)/;
/** How many writes a create and a destroy of this cluster send. */
const WRITES = { create: 17, destroy: 17 };
const WHOLE = {
  servers: 2,
  serverGroups: 2,
  networks: 1,
  subnets: 1,
  routers: 1,
  floatingIPs: 1,
  loadBalancers: 1,
  // OVN has one for its metadata service, and one for its health checks.
  ports: OVN ? 6 : 4,
};

async function scene() {
  const os = await byHand();
  const project_id = os.project.id;
  async function listing() {
    const { networks, subnets, routers, ports, floatingIPs, securityGroups } = os.neutron;
    const collections = {
      networks,
      subnets,
      routers,
      ports,
      floatingIPs,
      securityGroups,
      loadBalancers: os.octavia.loadBalancers,
    };
    const lists = Object.entries(collections).map(async ([kind, all]) => [kind, await all.list({ project_id })]);
    const all = [
      ...(await Promise.all(lists)),
      ["servers", await os.nova.servers.list()],
      ["serverGroups", await os.nova.serverGroups.list()],
    ];
    const counts = (each) => each.device_owner !== "network:dhcp" && each.name !== "default";
    return Object.fromEntries(
      all.map(([kind, found]) => [
        kind,
        found
          .filter(counts)
          .map(({ id }) => id)
          .sort(),
      ]),
    );
  }
  const before = await listing();
  const davit = user();
  onTestFinished(() => davit.text(...davit.destroy), 10 * MINUTE);
  return {
    davit,
    expectNone: async (title) => expect(await listing(), title).toEqual(before),
    async expectOne(title) {
      const added = Object.entries(await listing()).map(([kind, ids]) => [kind, ids.length - before[kind].length]);
      expect(Object.fromEntries(added), title).toMatchObject({ ...WHOLE, securityGroups: 3 });
    },
  };
}

function user() {
  const davit = commandLine(scratchFolder());
  const file = davit.file(NAME, SPEC);
  return { ...davit, create: ["apply", file, "--yes", "--until", "servers"], destroy: ["destroy", file, "--yes"] };
}

/** Starts a command, and resolves once its nth write has been answered, or it has ended. */
async function startUntil(davit, command, nth) {
  const child = davit.start(...command, "--debug");
  const ended = once(child, "close").then(([code]) => ({ code, log }));
  let log = "";
  const reached = new Promise((resolve) =>
    child.stderr.on("data", (chunk) => {
      log += chunk;
      if (log.split("\n").filter((line) => WRITE.test(line)).length >= nth) resolve(undefined);
    }),
  );
  await Promise.race([reached, ended]);
  return { child, ended };
}

test(`SIGKILL at ${MOMENTS} moments of a create and of a destroy leaves one cluster or none`, {
  timeout: 90 * MINUTE,
}, async () => {
  const { davit, expectOne, expectNone } = await scene();
  for (let moment = 0; moment < MOMENTS; moment++) {
    for (const [verb, expectEnd] of [
      ["create", expectOne],
      ["destroy", expectNone],
    ]) {
      // All but the last write, which gives the lease back. The pause lets the kill meet requests under way.
      const nth = 1 + Math.floor(((moment + 0.5) / MOMENTS) * (WRITES[verb] - 1));
      const { child, ended } = await startUntil(davit, davit[verb], nth);
      await setTimeout((moment % 3) * 20);
      child.kill("SIGKILL");
      const title = `${verb} killed after write ${nth}`;
      expect((await ended).code, title).toBeNull();
      // At once: had it to wait for the dead run's lease, it would be refused.
      await davit.text(...davit[verb]);
      await expectEnd(title);
    }
  }
});

test("of two applies at once from different stores, one makes the cluster", async () => {
  const { davit, expectOne, expectNone } = await scene();
  const runs = await Promise.allSettled([davit, user()].map((each) => each.json(...each.create)));
  const fates = runs.map(({ reason }) => (reason ? errorsOf(JSON.parse(reason.stdout))[0].code : "won"));
  expect(fates.toSorted().join()).toMatch(/^(cluster-locked|keys-missing),won$/);
  await expectOne();
  await davit.text(...davit.destroy);
  await expectNone();
});

describe("outages", () => {
  test.each(["neutron-server", "nova-api", "octavia-api"])("a create waits out a minute without %s", async (name) => {
    const { davit, expectOne, expectNone } = await scene();
    const service = (verb) => run(LAB, ["service", verb, `cloud:${name}`]);
    const { ended } = await startUntil(davit, davit.create, 8);
    await service("stop");
    await setTimeout(MINUTE).finally(() => service("start"));

    const { code, log } = await ended;
    // Without Neutron, Nova or Octavia may fail a build of its own. The next run mends that.
    if (code !== 0) {
      expect(log).toMatch(/is in ERROR/);
      await davit.text(...davit.create);
    }
    await expectOne();
    expect((await davit.json(...davit.create)).changes).toEqual([]);
    await davit.text(...davit.destroy);
    await expectNone();
  });
});
