// Nothing in any user data opens anything once its machine has joined.
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { DAY, MINUTE } from "../src/base/clock.ts";
import { joinToken } from "../src/bootstrap/tokens.ts";
import { backup } from "../src/lifecycle/backup.ts";
import { restore } from "../src/lifecycle/restore.ts";
import { answerAPI } from "../src/sandbox/kubernetes/api/server.ts";
import { drop } from "../src/sandbox/kubernetes/objects.ts";
import { folderStore } from "../src/store/folder.ts";
import { findRecords } from "../src/store/records.ts";
import { codesOf, failureOf, summary } from "./support/cluster-file.ts";
import { HA, harness } from "./support/harness.ts";
import { momentsOf } from "./support/outline.ts";
import { tryUserData } from "./support/user-data.ts";

const PLANTED = ["in-a-file", "in-the-proxy", "in-a-mirror", "in-the-repository"];
const SECRETS = {
  files: [{ path: "/etc/own", contentFrom: { file: "own" } }],
  proxy: { https: "http://me:in-the-proxy@proxy.test:3128" },
  registryMirrors: { "docker.io": ["https://me:in-a-mirror@mirror.test"] },
  packages: { repository: "https://me:in-the-repository@apt.test/k8s" },
};
const SPENT = { opened: [], tried: ["certificate", "key", "text", "token"] };
const workers = (replicas) => ({ workers: [{ name: "general", replicas }] });
const IMPATIENT = { health: { joinTimeout: "1m" } };

async function withSecrets(spec = {}, settings = {}) {
  const davit = await harness({ ...settings, spec: { machineDefaults: SECRETS, ...workers(1), ...spec } });
  writeFileSync(join(davit.folder, "own"), "in-a-file");
  const world = () => davit.sandbox.kubernetes.wiring().world;
  const machines = () => Object.values(world().machines);
  const userData = (fits = () => true) =>
    Object.fromEntries(davit.sandbox.state.servers.filter(fits).map((each) => [each.id, each.hidden.user_data]));
  return {
    ...davit,
    world,
    machines,
    userData,
    machine: (name) => machines().find((each) => each.name === name),
    objects: () => Object.values(world().clusters).at(-1).objects,
    drop: (resource, name) => drop(Object.values(world().clusters).at(-1), resource, name),
    tryAll: (servers = userData()) => tryUserData("dev", davit.options, servers, PLANTED),
    sent: (path) => davit.writes().filter((each) => each.path.includes(path)),
  };
}

test.each([
  ["a balancer", HA, "default"],
  ["OVN's balancer", {}, "ovn"],
  ["kube-vip", { ...HA, endpoint: { type: "vip" } }, "default"],
  ["keepalived", { endpoint: { type: "vip", vip: { holder: "keepalived" } } }, "default"],
  ["the machine's own port", { endpoint: { type: "node" } }, "default"],
  ["an external endpoint", { endpoint: { type: "external", host: "api.test" } }, "default"],
])("behind %s, machines get their secrets, and their user data opens nothing", async (_, spec, profile) => {
  const davit = await withSecrets(spec, { profile });
  davit.sandbox.kubernetes.declareHost({ host: "api.test", cluster: "dev" });

  await davit.apply();

  expect(await davit.tryAll()).toEqual(SPENT);
  for (const { name, parcel } of davit.machines()) {
    const text = Object.values(parcel).join();
    expect(PLANTED.filter((secret) => text.includes(secret))).toEqual(PLANTED);
    expect(text.includes("PRIVATE KEY"), name).toBe(name.includes("control-plane"));
  }
  davit.clock.advance(MINUTE);
  expect(Object.values(davit.objects()).flatMap(Object.keys).join()).not.toMatch(
    /davit-(parcel|join-)|bootstrap-token/,
  );
  expect((await davit.status()).problems).toEqual([]);
});

test("a bastion's key in user data is good for one connection, and each new bastion has its own", async () => {
  const davit = await withSecrets({ bastion: { flavor: "m1.small" } });
  const throughBastion = { opened: [], tried: [...SPENT.tried, "host key"].sort() };
  await davit.apply();
  const before = davit.userData();
  expect(await davit.tryAll()).toEqual(throughBastion);

  const larger = { bastion: { flavor: "m1.medium" } };
  const fault = davit.sandbox.faults.intercept(({ method, path }) => {
    if (method === "POST" && path.endsWith("/servers")) davit.sandbox.kubernetes.settings.delays.boot = DAY;
  });
  expect(await failureOf(davit.apply(larger))).toMatchObject({ code: "host-unreachable" });
  fault.remove();
  davit.clock.advance(DAY);
  expect((await davit.tryAll()).opened).toEqual([`${davit.server("dev-bastion").id}: host key`]);

  expect(summary(await davit.apply(larger))).toEqual(["update server dev-bastion"]);
  expect(await davit.tryAll({ ...before, ...davit.userData() })).toEqual(throughBastion);
  await davit.expectSettled(larger);
});

test("a waiting machine's token reads its own parcel and no other, until both run out", async () => {
  const davit = await withSecrets({ ...workers(2), ...IMPATIENT });
  davit.sandbox.kubernetes.neverJoin({ name: "general", times: 2 });
  await failureOf(davit.apply());
  const [own, other] = [1, 2].map((number) => davit.machine(`dev-general-${number}`).userData.node.token);
  const read = (name) =>
    answerAPI(davit.world(), davit.machine("dev-control-plane-1"), "anonymous", {
      method: "GET",
      path: `/api/v1/namespaces/kube-system/secrets${name}`,
      query: new URLSearchParams(),
      headers: { authorization: `Bearer ${own}` },
    }).status;
  const parcels = [own, other].map((token) => `/davit-parcel-${token.slice(0, 6)}`);

  expect([...parcels, "/cloud-config", ""].map(read)).toEqual([200, 403, 403, 403]);
  expect((await davit.tryAll()).opened, "the search finds a token that works").toHaveLength(2);
  davit.clock.advance(2 * DAY);
  expect(read(parcels[0])).toBe(401);
  expect(Object.keys(davit.objects().secrets).join()).not.toContain("parcel");
});

test("after --until servers the first machine waits, for days if need be, and status says for what", async () => {
  const davit = await withSecrets(HA);
  await davit.apply({}, { until: "servers" });
  davit.clock.advance(9 * DAY);
  expect(davit.world().clusters).toEqual({});
  expect((await davit.status()).problems).toMatchObject([{ message: expect.stringContaining("send its keys") }]);

  await davit.apply();

  expect(await davit.tryAll()).toEqual(SPENT);
});

test.each([
  ["a balancer", {}],
  ["a VIP", { endpoint: { type: "vip", vip: { holder: "keepalived" } } }],
])("behind %s, the first machine gets its parcel, once, while the cloud still builds a worker", async (_, spec) => {
  const davit = await withSecrets(spec);
  const workerAtDelivery = [];
  davit.sandbox.faults.intercept(({ method, path, body }, phase) => {
    if (phase !== "before") return;
    if (method === "POST" && path.endsWith("/servers") && body.includes('"dev-general-1"'))
      davit.sandbox.delays.server = 10 * MINUTE;
    if (davit.sent("/release").length > 0)
      workerAtDelivery.push(davit.sandbox.state.servers.find(({ name }) => name === "dev-general-1").status);
  });

  await davit.apply();

  expect(workerAtDelivery[0]).toBe("BUILD");
  expect(davit.sent("/parcel")).toHaveLength(1);
  expect(await davit.tryAll()).toEqual(SPENT);
  expect((await davit.plan()).changes).toEqual([]);
});

test("wherever a create is cut off, what has joined is spent, and nobody who poses as it is sent a key", {
  timeout: 10 * MINUTE,
}, async () => {
  const davit = await withSecrets({ ...IMPATIENT, addons: { cni: "none", cloudController: "none" } });
  const { moments } = await momentsOf(davit, () => davit.apply());
  let posed = 0;
  for (const { title, rewind } of moments) {
    rewind();
    davit.clock.advance(MINUTE);
    const first = davit.machine("dev-control-plane-1");
    if (first?.phase !== "done") continue;
    const joined = davit.userData(({ name }) => davit.machine(name)?.phase === "done");
    expect((await davit.tryAll(joined)).opened, title).toEqual([]);
    if (davit.sandbox.state.securityGroups.some(({ description }) => description.includes("initialised"))) continue;

    first.phase = "receiving";
    first.userData.node.awaitsParcel = true;
    await failureOf(davit.apply());
    expect([davit.sent("/parcel").length, davit.sent("/release").length], title).toEqual([0, 1]);
    posed++;
  }
  expect(posed).toBeGreaterThan(1);
});

describe("a spent token never comes back", () => {
  test("when a machine that joined while Davit was gone loses its Node", async () => {
    const davit = await withSecrets(IMPATIENT);
    await davit.apply();
    davit.sandbox.kubernetes.settings.delays.boot = 5 * MINUTE;
    await failureOf(davit.apply(workers(2)));
    davit.clock.advance(90 * DAY);
    expect(davit.machine("dev-general-2").phase).toBe("done");
    for (const name of ["dev-general-1", "dev-general-2"]) davit.drop("nodes", { name });
    davit.sandbox.requests.length = 0;

    expect(await failureOf(davit.apply(workers(2)))).toMatchObject({ code: "join-failed" });

    expect(davit.sent("bootstrap-token")).toEqual([]);
  });

  test("for a later machine of the same name", async () => {
    const davit = await withSecrets();
    await davit.apply();
    const { token } = davit.machine("dev-general-1").userData.node;
    await (await davit.byHand()).nova(`DELETE /servers/${davit.server("dev-general-1").id}`);
    davit.clock.advance(10 * MINUTE);
    await davit.apply();
    expect(davit.machine("dev-general-1").userData.node.token).not.toBe(token);
  });

  /** It is killed once the snapshot is being served. */
  async function restoreByHalves(davit) {
    const { id } = davit.server("dev-control-plane-1");
    const oldEnds = ({ method, path }) => method === "DELETE" && path.includes(id);
    expect(await davit.kill(oldEnds, "after", (options) => restore("dev", { ...davit.options, ...options }))).toBe(
      true,
    );
    davit.clock.advance(6 * MINUTE);
    return davit.apply(workers(3));
  }

  test.for([
    ["the restore", (davit) => restore("dev", davit.options)],
    ["a restore that apply finishes", restoreByHalves],
  ])("with a backup from before it was spent, while a worker that waited through %s joins", async ([, goBack]) => {
    const davit = await withSecrets({ ...HA, ...IMPATIENT });
    await davit.apply();
    const { delays } = davit.sandbox.kubernetes.settings;
    delays.boot = 5 * MINUTE;
    await failureOf(davit.apply(workers(2)));
    await backup("dev", davit.options);
    davit.clock.advance(5 * MINUTE);
    expect(davit.machine("dev-general-2").phase).toBe("done");
    await failureOf(davit.apply(workers(3)));
    for (const name of Object.keys(davit.objects().secrets))
      if (name.includes("bootstrap-token")) davit.drop("secrets", davit.objects().secrets[name].metadata);
    delays.boot = 1000;
    davit.clock.advance(5 * MINUTE);
    expect(davit.machine("dev-general-3").phase).toBe("waiting");
    const before = davit.userData();

    const { machines } = await goBack(davit);

    expect(machines.map(({ node }) => node)).toEqual(Array(6).fill("Ready"));
    expect(await davit.tryAll({ ...before, ...davit.userData() })).toEqual(SPENT);
  });
});

test("wherever a restore is cut off, a token that was spent after its backup opens nothing", async () => {
  const davit = await withSecrets({ ...IMPATIENT, addons: { cni: "none", cloudController: "none" } });
  await davit.apply();
  const { delays } = davit.sandbox.kubernetes.settings;
  delays.boot = 5 * MINUTE;
  await failureOf(davit.apply(workers(2)));
  await backup("dev", davit.options);
  delays.boot = 1000;
  davit.clock.advance(5 * MINUTE);
  const before = davit.userData();
  const { moments } = await momentsOf(davit, () => restore("dev", davit.options));

  let restored = 0;
  for (const { title, rewind } of moments) {
    rewind();
    davit.clock.advance(MINUTE);
    if (!davit.machines().some(({ phase, userData }) => phase === "done" && userData.node.task === "restore")) continue;
    expect(await davit.tryAll({ ...before, ...davit.userData() }), title).toEqual(SPENT);
    restored++;
  }
  expect(restored).toBeGreaterThan(0);
});

test("a machine that was down for longer than its token lasts is let in again", async () => {
  const davit = await withSecrets(IMPATIENT);
  await davit.apply();
  davit.sandbox.kubernetes.settings.delays.boot = 3 * DAY;
  await failureOf(davit.apply(workers(2)));
  davit.clock.advance(4 * DAY);
  expect(davit.machine("dev-general-2").phase).toBe("waiting");
  expect((await davit.apply(workers(2))).machines.map(({ node }) => node)).toEqual(Array(3).fill("Ready"));
});

test("a machine of 0.1.0 that waits gets its token back, and one that has only lost its Node does not", async () => {
  const davit = await withSecrets({ machineDefaults: {}, ...IMPATIENT });
  davit.sandbox.kubernetes.neverJoin({ name: "general" });
  await failureOf(davit.apply());
  const [{ keys }] = await findRecords(folderStore(davit.options.state), "dev");
  const machine = davit.machine("dev-general-1");
  davit.server("dev-general-1").metadata["davit.v1.token"] = "first-boot";
  Object.assign(machine.userData.node, { token: joinToken(keys, "first-boot").reveal(), spendsToken: false });
  Object.assign(machine, { phase: "waiting", next: davit.clock.now() });
  davit.clock.advance(3 * DAY);

  expect((await davit.apply()).machines.map(({ node }) => node)).toEqual(["Ready", "Ready"]);

  davit.drop("nodes", { name: "dev-general-1" });
  davit.sandbox.requests.length = 0;
  await failureOf(davit.apply());
  expect(davit.sent("bootstrap-token")).toEqual([]);
});

test("secret files that no Secret could hold are refused before any write", async () => {
  const davit = await withSecrets();
  writeFileSync(join(davit.folder, "own"), randomBytes(1_100_000).toString("base64"));
  expect(codesOf(await failureOf(davit.apply()))).toContain("user-data-too-large");
  expect(davit.writes()).toEqual([]);
});
