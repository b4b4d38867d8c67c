// Review, then apply.
import { randomUUID } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { apply, applyPlan, history, kubeconfig, parseCluster, plan, savePlan } from "../src/index.ts";
import { clusterText, codesOf as errorsOf, newUser } from "./support/cli.ts";
import { codesOf, failureOf, summary } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";

const BARE = { workers: [{ name: "general", replicas: 1 }], addons: { cni: "none", cloudController: "none" } };
const VIEWER = resolve("examples/ci/viewer.yaml");
const EARLY = { until: "prerequisites" };
const flagged = (extraArgs) => ({ kubernetes: { apiServer: { extraArgs } } });
const configMap = (value) =>
  JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "team" }, data: { value } });

async function reviewing(spec = BARE) {
  const davit = await harness({ spec });
  return {
    ...davit,
    save: async (changes, more) => (await savePlan(davit.file(changes), { ...davit.options, ...more })).saved,
    applySaved: (saved, more) => applyPlan(saved, { ...davit.options, ...more }),
    async expectRefused(saved, why, more) {
      davit.sandbox.requests.length = 0;
      const refusal = await failureOf(applyPlan(saved, { ...davit.options, ...more }));
      expect(refusal).toMatchObject({ code: "plan-outdated", message: expect.stringMatching(why) });
      expect(davit.writes()).toEqual([]);
    },
  };
}

test("a saved plan builds a cluster, goes on from its own killed runs, and then has nothing to do", async () => {
  const davit = await reviewing();
  const saved = await davit.save();
  expect(await davit.kill(12, "after", (more) => davit.applySaved(saved, more))).toBe(true);
  await davit.applySaved(saved);
  await davit.expectSettled();

  const rolled = { workers: [{ name: "general", replicas: 1, flavor: "m1.large" }] };
  const next = await davit.save(rolled);
  expect(await davit.kill(6, "after", (more) => davit.applySaved(next, more))).toBe(true);
  await davit.applySaved(next);
  await davit.expectSettled(rolled);
  expect(await davit.applySaved(next)).toMatchObject({ applied: false, changes: [] });
  const [{ id }] = davit.sandbox.inventory().subnets;
  await (await davit.byHand()).neutron(`PUT /subnets/${id}`, { subnet: { dns_nameservers: ["192.0.2.53"] } });
  await davit.expectRefused(next, /ran apply/);
  expect((await history("dev", davit.options)).history.map(({ changed }) => changed)).toEqual([
    [],
    ["workers.general.flavor"],
  ]);
  await davit.expectRefused(saved, /would be replaced or deleted too/);
});

test("a saved plan is refused after a colleague's apply, a change by hand, an edit, or in another project", async () => {
  const davit = await reviewing();
  const first = await davit.save({}, EARLY);
  await davit.expectRefused(first, /these credentials are for/, { cloud: await davit.cloud("sandbox-other") });
  await davit.applySaved(first);

  const tagged = await davit.save({ tags: ["a"] }, EARLY);
  await davit.expectRefused(tagged, /file.*has changed/, { source: davit.file({ tags: ["b"] }) });
  await davit.expectRefused(tagged, /for the cluster dev, and the file/, { source: davit.file({ name: "prod" }) });
  await davit.expectRefused(tagged.replaceAll('"a"\n', '"b"\n'), /file.*has changed/);
  const { neutron } = await davit.byHand();
  const [{ id }] = davit.sandbox.inventory().subnets;
  await neutron(`PUT /subnets/${id}`, { subnet: { dns_nameservers: ["192.0.2.53"] } });
  await davit.expectRefused(tagged, /also update the subnet/);
  await davit.apply({}, { ...EARLY, env: { ...davit.options.env, DAVIT_ACTOR: "colleague" } });
  await davit.expectRefused(tagged, /colleague .* ran apply/);
});

test("a saved plan holds no secret, and takes each from its variable or from what was applied", async () => {
  const files = [
    { path: "/etc/token", contentFrom: { file: "token" } },
    { path: "/etc/inline", content: "CANARY-3" },
  ];
  const proxy = { http: "http://ops:CANARY-1@proxy.example.org:3128" };
  const davit = await reviewing({ ...BARE, machineDefaults: { files, proxy } });
  writeFileSync(join(davit.folder, "token"), "CANARY-2");
  const saved = await davit.save({}, EARLY);
  expect(saved).not.toContain("CANARY");

  expect(await failureOf(davit.applySaved(saved))).toMatchObject({ code: "secret-withheld" });
  await davit.applySaved(saved, {
    env: {
      DAVIT_SECRET_MACHINEDEFAULTS_PROXY_HTTP: proxy.http,
      DAVIT_SECRET_MACHINEDEFAULTS_FILES_1_CONTENT: "CANARY-3",
    },
  });
  const tagged = await davit.save({ tags: ["a"] }, EARLY);
  writeFileSync(join(davit.folder, "token"), "edited");
  await davit.expectRefused(tagged, /has changed/);
  writeFileSync(join(davit.folder, "token"), "CANARY-2");
  expect((await davit.applySaved(tagged)).applied).toBe(true);
  expect(JSON.stringify(await history("dev", davit.options))).not.toMatch(/CANARY-[12]/);
});

test("the hash tells any two changes apart, and a read-only plan shows what the full one does", async () => {
  const davit = await reviewing({
    ...BARE,
    addons: { cni: "flannel", cloudController: "none", manifests: [VIEWER, "team.yaml"] },
  });
  const manifest = join(davit.folder, "team.yaml");
  writeFileSync(manifest, configMap("one"));
  await davit.apply();
  const edits = [flagged({ "anonymous-auth": "true" }), flagged({ "authorization-mode": "AlwaysAllow" })];
  const [one, other, again] = [await davit.plan(edits[0]), await davit.plan(edits[1]), await davit.plan(edits[0])];
  expect([one.hash === other.hash, one.hash === again.hash]).toEqual([false, true]);

  expect(other.changes).toContainEqual(
    expect.objectContaining({
      fields: [{ field: "apiServer --authorization-mode", from: undefined, to: "AlwaysAllow" }],
    }),
  );

  const readOnly = { readOnly: true, state: "swift://nowhere" };
  const viewerKubeconfig = (
    await kubeconfig("dev", { ...davit.options, user: "ci", groups: ["davit:viewers"] })
  ).kubeconfig.reveal();
  expect(summary(await davit.plan({}, { ...readOnly, viewerKubeconfig }))).toEqual([]);
  const { hash } = await davit.plan();
  writeFileSync(manifest, configMap("two"));
  expect((await davit.plan()).hash).not.toBe(hash);

  const edit = { ...edits[0], tags: ["a"], workers: [{ name: "general", replicas: 2, labels: { team: "a" } }] };
  const full = summary(await davit.plan(edit)).filter((row) => !row.includes(" backup "));
  const inCluster = ["update machine dev-general-1", "update addon team.yaml"];
  davit.sandbox.requests.length = 0;
  const blind = await davit.plan(edit, readOnly);
  expect(summary(blind)).toEqual(full.filter((row) => !inCluster.includes(row)));
  expect(blind.problems).toContainEqual(
    expect.objectContaining({ code: "plan-partial", message: expect.stringContaining("add-ons") }),
  );
  expect(davit.sandbox.requests.filter(({ service }) => service === "kubernetes")).toEqual([]);
  expect(summary(await davit.plan(edit, { ...readOnly, viewerKubeconfig }))).toEqual(full);
  expect(davit.sandbox.requests.filter(({ write, path }) => write || /secrets|credentials/.test(path))).toEqual([]);

  const narrow = davit.sandbox.faults.fail({ path: "/persistentvolumes", times: Infinity }, { status: 403 });
  expect(summary(await davit.plan(edit, { ...readOnly, viewerKubeconfig }))).toEqual(full);
  narrow.remove();

  await davit.applySaved(await davit.save(edit, readOnly));
  await davit.expectSettled(edit);
  const dropped = { ...edit, addons: { manifests: [VIEWER] } };
  await davit.expectRefused(await davit.save(dropped, readOnly), /addon team.yaml would be replaced or deleted/);
});

test("a plan confirms no guess at a secret to someone outside the project, nor with a store to anyone without it", async () => {
  const files = [{ path: "/etc/password", content: "hunter2" }];
  const spec = { ...BARE, machineDefaults: { files } };
  const [davit, outsider] = [await reviewing(spec), await reviewing(spec)];
  const digestOf = async (who, more) => JSON.parse(await who.save({}, { ...EARLY, ...more })).inputs.file;

  const first = await digestOf(davit);
  expect(await digestOf(davit, { readOnly: true, cloud: await davit.cloud("sandbox-colleague") })).toBe(first);
  expect(await digestOf(outsider)).not.toBe(first);
  const { id } = davit.sandbox.state.securityGroups.find(({ name }) => name === "default");
  expect(await davit.save({}, EARLY)).not.toContain(id);

  await davit.apply({}, EARLY);
  expect(await digestOf(davit)).not.toBe(await digestOf(davit, { readOnly: true }));
});

test("a saved plan is bound to the hosted controller's files, the service credential and the image", async () => {
  const davit = await reviewing();
  await davit.apply();
  const write = (name, text) => writeFileSync(join(davit.folder, name), text);
  const issue = async () => (await kubeconfig("dev", davit.options)).kubeconfig.reveal();
  const [ca, cert, key] = ["ca", "cert", "key"].map((file) => ({ file }));
  for (const { file } of [ca, cert, key]) write(file, "CANARY");
  write("management", await issue());
  write("clouds.yaml", davit.sandbox.cloudsYaml);
  const hosted = { kubeconfig: { file: "management" }, openVPN: { image: "vpn", host: "gate.test", ca, cert, key } };
  const cloudConfig = { credential: { cloud: "sandbox-colleague" } };
  const edit = {
    name: "hosted",
    addons: { cloudController: "hosted", controller: { hosted }, cloudConfig },
  };
  const saved = await davit.save(edit);
  const { hash } = JSON.parse(saved);
  expect(saved).not.toContain("CANARY");

  async function expectBound(file, change, why) {
    const before = readFileSync(join(davit.folder, file), "utf8");
    write(file, change(before));
    expect((await davit.plan(edit)).hash).not.toBe(hash);
    await davit.expectRefused(saved, why);
    write(file, before);
  }
  await expectBound("key", () => "another", /an OpenVPN file has changed/);
  await expectBound("management", (text) => text.replace(":6443", ":6443/"), /kubeconfig has changed/);
  const { clouds } = parse(davit.sandbox.cloudsYaml);
  const swapped = JSON.stringify({ clouds: { "sandbox-colleague": clouds.sandbox } });
  await expectBound("clouds.yaml", () => swapped, /service credential has changed/);
  write("management", await issue());
  expect((await davit.plan(edit)).hash).toBe(hash);

  const image = davit.sandbox.state.images.find(({ name }) => name === "ubuntu-24.04");
  image.id = randomUUID();
  await davit.expectRefused(saved, /image or flavor/);

  const holding = await davit.save(edit, { readOnly: true });
  rmSync(join(davit.folder, "key"));
  const lacking = await savePlan(davit.file(edit), { ...davit.options, readOnly: true });
  expect(lacking.problems.map(({ message }) => message)).toContainEqual(expect.stringMatching(/leave out .* OpenVPN/));
  write("key", "another");
  await davit.expectRefused(holding, /an OpenVPN file has changed/);
  expect((await davit.applySaved(lacking.saved, { approve: () => false })).changes).not.toEqual([]);
});

test("a plan says whose change it would undo, and which cluster a renamed file leaves running", async () => {
  const davit = await reviewing();
  const as = (DAVIT_ACTOR) => ({ ...EARLY, env: { DAVIT_ACTOR } });
  const gpu = { workers: [...BARE.workers, { name: "gpu", replicas: 1 }], tags: ["a"] };
  await davit.apply({}, as("first"));
  await davit.apply(gpu, as("second"));

  const { problems } = await davit.plan({}, as("first"));
  expect(problems.find(({ code }) => code === "change-undone").message).toMatch(/second .*: workers.gpu, tags\.$/);
  expect(codesOf(await davit.plan({}, as("second")))).not.toContain("change-undone");
  expect(codesOf(await davit.plan({ ...gpu, tags: ["b"] }, as("first")))).not.toContain("change-undone");

  const source = (name, file) => parseCluster(clusterText(BARE, name), { file, directory: davit.folder });
  await apply(source("shop", "shop.yaml"), { ...davit.options, ...EARLY });
  const leftBy = async (...given) =>
    (await plan(source(...given), { ...davit.options, ...EARLY })).problems.filter(
      ({ code }) => code === "cluster-left-running",
    );
  expect(await leftBy("shpo", "shop.yaml")).toMatchObject([{ message: expect.stringContaining("the cluster shop") }]);
  expect(await leftBy("shpo", "./shop.yaml")).toHaveLength(1);
  expect(await leftBy("shpo", join(davit.folder, "shop.yaml"))).toHaveLength(1);
  expect(await leftBy("other", "other.yaml")).toEqual([]);
});

test("on the command line: save, apply, refuse what is destructive, look back, and check", async () => {
  const { json, file, path, davit, clock } = newUser();
  const run = (...args) => json([...args, "--sandbox"]);
  const cluster = file("cluster.yaml", clusterText(BARE));
  expect((await run("plan", cluster, "--out", path("plan.json"))).code).toBe(0);
  expect(errorsOf(await run("apply", "--plan", cluster))).toEqual(["plan-invalid"]);
  expect(await run("apply", "--plan", path("plan.json"))).toMatchObject({ applied: true, code: 0 });
  expect((await run("status", "dev", "--check")).code).toBe(0);

  file("cluster.yaml", clusterText({ ...BARE, workers: [] }));
  const refused = await run("apply", cluster, "--yes", "--refuse-destructive");
  expect([errorsOf(refused), refused.applied, refused.code]).toEqual([["plan-destructive"], false, 1]);
  file("cluster.yaml", clusterText({ ...BARE, machineDefaults: { image: "nonesuch", flavor: "m1.medium" } }));
  expect((await run("plan", cluster, "--out", path("plan.json"))).code).toBe(1);
  expect(() => readFileSync(path("plan.json"))).toThrow("ENOENT");

  file("cluster.yaml", (await davit(["history", "dev", "--show", "1", "--sandbox"])).stdout);
  expect((await run("plan", cluster)).changes).toEqual([]);
  expect((await davit(["history", "dev", "--sandbox"])).stdout).toMatch(/^1 +\d{4}-.* apply +\w{12}/m);

  file("cluster.yaml", clusterText({ ...BARE, backup: { every: "1h" } }));
  await run("apply", cluster, "--yes");
  expect((await run("status", "dev", "--check")).code).toBe(0);
  clock.advance(24 * 3600_000);
  expect((await run("status", "dev", "--check")).code).toBe(2);
});
