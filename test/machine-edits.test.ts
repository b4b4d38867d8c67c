// What each edit of a machine's settings comes to, and how the plan shows it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sha256 } from "../src/base/sha256.ts";
import { createSSHKey } from "../src/bootstrap/openssh.ts";
import { knownSecrets } from "../src/cluster/known-secrets.ts";
import { readCluster } from "../src/interop/read.ts";
import { apply } from "../src/lifecycle/apply.ts";
import { backup } from "../src/lifecycle/backup.ts";
import { plan, savePlan } from "../src/lifecycle/plan.ts";
import { restore } from "../src/lifecycle/restore.ts";
import { rotate } from "../src/lifecycle/rotate.ts";
import { applyPlan } from "../src/lifecycle/saved-plan.ts";
import { pageOf } from "../src/report/html/page.ts";
import { planMarkdown } from "../src/report/markdown.ts";
import { planText } from "../src/report/plan.ts";
import { plain } from "../src/report/style.ts";
import { folderStore } from "../src/store/folder.ts";
import { findRecords, writeRecord } from "../src/store/records.ts";
import { clusterText, merge, summary } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";

const BARE = { workers: [{ name: "general", replicas: 1 }], addons: { cni: "none", cloudController: "none" } };
const READ_ONLY = { readOnly: true };
const WORKER = "dev-general-1";
const [ANN, BO] = ["ann", "bo"].map((name) => createSSHKey(name).public.trim());

const all = (machineDefaults) => ({ machineDefaults });
const workers = (settings) => ({ workers: [{ name: "general", replicas: 1, ...settings }] });
const fieldsOf = ({ changes }, name = WORKER) => changes.flatMap((each) => (each.name === name && each.fields) || []);
const idOf = (things, name) => things.find((each) => each.name === name).id;
const portsOf = ({ sandbox }, name) => sandbox.state.ports.filter((each) => each.name.split(".")[0] === name);

/** Leaves the hashes and the record as 0.1.0 would have. Each value is given with its keys in order. */
async function asOfFirstRelease(davit, written) {
  const store = folderStore(davit.options.state);
  const [{ added, hashed, contents, literalTexts, ...record }] = await findRecords(store, "dev");
  await writeRecord(store, record);
  for (const { metadata } of davit.sandbox.state.servers) {
    for (const [field, value] of Object.entries(written)) {
      const key = `davit.v1.shape.${field}`;
      if (metadata[key]) metadata[key] = sha256(`${record.id} ${JSON.stringify(value)}`).slice(0, 12);
    }
  }
}

test("another spelling of the same things changes nothing, on machines and a bastion of 0.1.0 too", async () => {
  const davit = await harness({ spec: BARE });
  const { make, makeSubnet } = await davit.byHand();
  const [web, ops] = [await make("security_group", { name: "web" }), await make("security_group", { name: "ops" })];
  const subnet = await makeSubnet();
  const { networks, flavors, images } = davit.sandbox.state;
  const storage = networks.find(({ id }) => id === subnet.network_id);
  storage.name = "storage";
  const written = { sshAuthorizedKeys: [BO, ANN], securityGroups: ["web", "ops"], networks: [{ network: "storage" }] };
  const bastion = { flavor: "m1.small", sshAuthorizedKeys: written.sshAuthorizedKeys };
  await davit.apply({ ...all(written), bastion });
  await asOfFirstRelease(davit, written);
  const servers = davit.sandbox.state.servers.map(({ id }) => id);

  const sshAuthorizedKeys = [`${ANN}@laptop`, BO];
  const respelt = {
    bastion: { flavor: idOf(flavors, "m1.small"), sshAuthorizedKeys },
    ...all({
      flavor: { id: idOf(flavors, "m1.medium") },
      image: idOf(images, "ubuntu-24.04"),
      securityGroups: [ops.id, web.id],
      networks: [{ network: storage.id }],
      sshAuthorizedKeys,
    }),
  };
  for (const update of ["replace", "inPlace"]) await davit.expectSettled(merge(respelt, all({ update })));
  await davit.expectSettled(respelt);

  // A run that has other work gives the hashes their usual form, which a plan with no store can read.
  await davit.apply({ ...respelt, tags: ["a"] });
  const { bastion: _, ...ofMachines } = respelt;
  const reordered = merge(
    ofMachines,
    all({ flavor: "m1.medium", sshAuthorizedKeys: [BO, ANN], networks: written.networks }),
  );
  expect(summary(await davit.plan({ ...reordered, bastion, tags: ["a"] }, READ_ONLY))).toEqual([]);
  expect(davit.sandbox.state.servers.map(({ id }) => id)).toEqual(servers);
});

test("a name that comes to mean a newer image rolls nothing, and that image's id does", async () => {
  const davit = await harness({ spec: BARE });
  const { images } = davit.sandbox.state;
  const old = images.find(({ name }) => name === "ubuntu-24.04");
  await davit.apply(all({ image: old.id }));
  await davit.expectSettled();

  const newer = { ...old, id: "11111111-2222-4333-8444-555555555555" };
  old.name = "retired";
  images.push(newer);
  await davit.expectSettled();
  expect(fieldsOf(await davit.plan(all({ image: newer.id })))).toEqual([
    { field: "image", from: "ubuntu-24.04", to: newer.id },
  ]);
});

test("the hashes of 0.1.0 that let a secret be guessed are written again, and no machine is replaced", async () => {
  const proxy = { http: "http://ops:hunter2@proxy.example.org:3128" };
  const davit = await harness({
    spec: { ...BARE, ...all({ proxy, files: [{ path: "/etc/pin", contentFrom: { file: "pin" } }] }) },
  });
  writeFileSync(join(davit.folder, "pin"), "1234");
  await davit.apply();
  const fresh = { ...davit.server(WORKER).metadata };
  await asOfFirstRelease(davit, { proxy, files: [{ content: "1234", path: "/etc/pin" }] });
  const guessable = ["proxy", "files"].map((field) => davit.server(WORKER).metadata[`davit.v1.shape.${field}`]);
  for (const hash of guessable) expect(JSON.stringify(fresh)).not.toContain(hash);

  expect(summary(await davit.apply())).toEqual(["update server dev-control-plane-1", `update server ${WORKER}`]);
  expect(davit.server(WORKER).metadata).toEqual(fresh);
  await davit.expectSettled();

  const moved = await davit.plan(all({ proxy: { http: "http://ops:hunter2@other:3128" } }), READ_ONLY);
  expect(fieldsOf(moved)).toEqual([{ field: "proxy.http", from: "(unknown)", to: "http://***@other:3128" }]);
  writeFileSync(join(davit.folder, "pin"), "4321");
  const blind = await davit.plan({}, READ_ONLY);
  expect([summary(blind), blind.problems.at(-1).message]).toEqual([[], expect.stringContaining("or passwords")]);
  const edited = await davit.plan(all({ proxy: { http: "http://ops:hunter3@proxy.example.org:3128" } }));
  expect(fieldsOf(edited).map(({ field }) => field)).toEqual(["files[/etc/pin].content", "proxy.http"]);
  expect(JSON.stringify(edited.changes)).not.toMatch(/hunter|1234|4321/);

  // Until the machines have the edit, their logs may show the old secrets.
  await davit.kill(4, "after", (more) => davit.apply(all({ flavor: "m1.large" }), { ...more, backup: false }));
  const [record] = await findRecords(folderStore(davit.options.state), "dev");
  const hidden = knownSecrets(davit.options.cloud, record);
  expect(["4321", "1234", '"m1.medium"'].map((each) => hidden.includes(each))).toEqual([true, true, false]);
});

test.each(["loadBalancer", "node"])(
  "groups, address pairs and metadata change in the cloud, and what others added stays (%s)",
  async (type) => {
    const davit = await harness({ spec: { ...BARE, endpoint: { type } } });
    const { make, makeSubnet, neutron } = await davit.byHand();
    const groups = {};
    for (const name of ["a", "b", "c", "theirs"]) groups[name] = (await make("security_group", { name })).id;
    const networks = [{ network: (await makeSubnet()).network_id }];
    const using = (name, address) =>
      all({ networks, securityGroups: [name], allowedAddressPairs: [address], metadata: { [name]: "1", kept: name } });
    await davit.apply(using("a", "10.9.0.1"));
    await asOfFirstRelease(davit, {});
    const names = davit.serverNames();
    const [first] = portsOf(davit, WORKER).filter(({ name }) => name === WORKER);
    first.security_groups.push(groups.theirs);
    first.allowed_address_pairs.push({ ip_address: "10.9.0.99", mac_address: first.mac_address });
    davit.server(WORKER).metadata.theirs = "1";

    const planned = await davit.plan(using("b", "10.9.0.2"));
    expect(planned.changes.filter(({ action }) => action !== "update")).toEqual([]);
    expect(fieldsOf(planned)).toEqual([
      { field: "securityGroups", from: expect.stringContaining(", a, "), to: expect.stringMatching(/, b$/) },
      { field: "addressPairs", from: "10.9.0.1, 10.9.0.99", to: "10.9.0.99, 10.9.0.2" },
      { field: "metadata.a", from: "1", to: undefined },
      { field: "metadata.b", from: undefined, to: "1" },
      { field: "metadata.kept", from: "a", to: "b" },
    ]);
    // Each run is cut off a write later, and the next has another file.
    for (
      let nth = 2;
      await davit.kill(nth, "after", (more) =>
        davit.apply(nth % 2 ? using("a", "10.9.0.1") : using("b", "10.9.0.2"), more),
      );
      nth += 3
    )
      davit.clock.advance(6 * 60_000);
    await davit.apply(using("c", "10.9.0.3"));

    const ports = davit.sandbox.state.ports.filter(({ device_id }) =>
      names.some((name) => davit.server(name).id === device_id),
    );
    const held = (port) =>
      Object.keys(groups)
        .filter((name) => port.security_groups.includes(groups[name]))
        .join();
    expect(ports.map(held).sort()).toEqual(["c", "c", "c", "c,theirs"]);
    expect(ports.flatMap((port) => port.allowed_address_pairs.map(({ ip_address }) => ip_address)).sort()).toEqual([
      "10.9.0.3",
      "10.9.0.3",
      "10.9.0.99",
    ]);
    expect(
      Object.entries(davit.server(WORKER).metadata)
        .filter(([key]) => !key.startsWith("davit"))
        .sort(),
    ).toEqual([
      ["c", "1"],
      ["kept", "c"],
      ["theirs", "1"],
    ]);
    expect(davit.serverNames()).toEqual(names);

    // What Davit has taken off is no longer its own.
    await neutron(`PUT /ports/${first.id}`, {
      port: { security_groups: [...first.security_groups, groups.a, groups.b] },
    });
    await davit.expectSettled(using("c", "10.9.0.3"));
    expect(summary(await davit.plan(using("c", "10.9.0.3"), READ_ONLY))).toEqual([]);
    expect(
      summary(await davit.plan(merge(using("c", "10.9.0.3"), workers({ securityGroups: [] })), READ_ONLY)),
    ).toEqual([`update server ${WORKER}`]);
    expect(
      summary(await davit.plan(merge(using("c", "10.9.0.3"), workers({ update: "replace", metadata: { c: "2" } })))),
    ).toEqual([`replace machine ${WORKER}`]);
  },
);

test("the plan gives each flag and key and a diff of each text, even after a run that was cut off", async () => {
  const before = {
    kubernetes: { apiServer: { extraArgs: { v: "2", profiling: "false" } } },
    ...all({
      sshAuthorizedKeys: [ANN, BO],
      kubelet: { config: { maxPods: 50, evictionHard: { "memory.available": "1Gi" } } },
      preKubeadmCommands: ["echo one", "echo two"],
    }),
  };
  const davit = await harness({ spec: { ...BARE, ...before } });
  await davit.apply();
  await davit.kill(3, "after", (more) =>
    davit.apply(all({ flavor: "m1.large", preKubeadmCommands: ["never run"] }), { ...more, backup: false }),
  );

  const planned = await davit.plan({
    kubernetes: { apiServer: { extraArgs: { v: "4", "oidc-client-secret": "CANARY" } } },
    ...all({
      sshAuthorizedKeys: [ANN],
      kubelet: { extraArgs: { v: "3" }, config: { maxPods: 60, evictionHard: { "memory.available": "1024Mi" } } },
      preKubeadmCommands: ["echo one", "echo ``` <b>"],
    }),
  });

  expect(fieldsOf(planned, "dev-control-plane-1")).toEqual([
    { field: "sshAuthorizedKeys", from: expect.stringMatching(/^ssh-ed25519 SHA256:\S{43} bo$/), to: undefined },
    { field: "preKubeadmCommands", diff: "@@ -1,2 +1,2 @@\n echo one\n-echo two\n+echo ``` <b>" },
    { field: "kubelet.config.maxPods", from: "50", to: "60" },
    { field: "kubelet --v", from: undefined, to: "3" },
    { field: "apiServer --v", from: "2", to: "4" },
    { field: "apiServer --oidc-client-secret", from: undefined, to: "[secret]" },
  ]);
  expect(planText(planned, plain)).toMatch(/preKubeadmCommands changed\n +@@.*\n +echo one\n +-echo two\n/);
  expect(planMarkdown(planned).match(/````diff\n@@.*?<b>\n````$/gms)).toHaveLength(1);
  expect(pageOf(planned, 0)).toContain('<span class="create">+echo ``` &#60;b&#62;</span>');
});

test("a text that a variable went into is not quoted, even once the variable is gone", async () => {
  const davit = await harness({ spec: BARE });
  const path = join(davit.folder, "cluster.yaml");
  async function read(command) {
    writeFileSync(
      path,
      clusterText("dev", merge(davit.file().cluster.spec, workers({ postKubeadmCommands: [command] }))),
    );
    return readCluster([path], { vars: { KEY: "CANARY" }, env: {} });
  }
  await apply(await read("join $" + "{KEY}"), davit.options);

  for (const command of ["join again $" + "{KEY}", "join"]) {
    const planned = await plan(await read(command), davit.options);
    expect(JSON.stringify(planned)).not.toContain("CANARY");
    expect(fieldsOf(planned)).toEqual([{ field: "postKubeadmCommands" }]);
  }
});

test("a key of kubelet.config that this version lacks stops the plan, unless the machines have it already", async () => {
  const davit = await harness({ spec: BARE });
  const config = {
    "max-pods": 50,
    authentication: { anonymus: { enabled: true } },
    tlsCurvePreferences: [23],
    evictionHard: { any: "1%" },
  };
  const found = async (...given) =>
    (await davit.plan(...given)).problems.filter(({ code }) => code === "field-unknown");
  expect(await found(all({ kubelet: { config } }))).toMatchObject([
    { severity: "error", hint: 'Did you mean "maxPods"?', line: expect.any(Number) },
    { severity: "error", hint: 'Did you mean "anonymous"?' },
    { severity: "error", hint: expect.stringContaining("1.36") },
  ]);

  await davit.apply({}, { until: "servers" });
  const store = folderStore(davit.options.state);
  const [record] = await findRecords(store, "dev");
  const mistyped = all({ kubelet: { config: { maxPod: 50 } } });
  expect(await found(mistyped, READ_ONLY)).toMatchObject([{ severity: "error" }]);
  await writeRecord(store, { ...record, cluster: davit.file(mistyped).cluster });
  expect(await found(mistyped)).toMatchObject([{ severity: "warning" }]);
});

test("the plan says what restarts, and replaces for what a running node cannot take", async () => {
  const davit = await harness({ spec: BARE });
  await davit.apply();
  const fates = async (edit) =>
    (await davit.plan(edit)).changes
      .filter(({ kind }) => kind === "machine")
      .map(({ action, restarts }) => restarts ?? action);
  const patch = (target, text) => all({ patches: [{ target, patch: text }] });

  expect(await fates(all({ sshAuthorizedKeys: [ANN] }))).toEqual([[], []]);
  expect(await fates(all({ kubelet: { config: { maxPods: 50 } } }))).toEqual([["kubelet"], ["kubelet"]]);
  expect(await fates(patch("etcd", "metadata: { labels: { a: b } }"))).toEqual([
    ["etcd", "kube-apiserver", "kubelet"],
    [],
  ]);
  for (const edit of [
    all({ kubelet: { config: { cpuManagerPolicy: "static" } } }),
    all({ kubelet: { extraArgs: { "root-dir": "/data" } } }),
    all({ kubelet: { config: { maxPods: 50 } }, update: "replace" }),
    patch("kubeletconfiguration", "cgroupDriver: cgroupfs"),
  ])
    expect(await fates(edit)).toEqual(["replace", "replace"]);

  const saved = JSON.parse((await savePlan(davit.file(patch("etcd", "metadata: {}")), davit.options)).saved);
  expect(fieldsOf(saved)).toContainEqual({ field: "patches[etcd].patch" });
  expect((await applyPlan(JSON.stringify(saved), davit.options)).applied).toBe(true);
  const next = await davit.plan(patch("etcd", "spec: {}"));
  expect(fieldsOf(next)).toEqual([{ field: "patches[etcd].patch", diff: "@@ -1,1 +1,1 @@\n-metadata: {}\n+spec: {}" }]);
  expect(planText(next, plain)).toContain("in place; restarts etcd, kube-apiserver");
});

test("a server that still builds gets its metadata once Nova takes it", async () => {
  const davit = await harness({ spec: BARE, delays: { server: 10 * 60_000 } });
  const interrupt = new AbortController();
  const fault = davit.sandbox.faults.intercept(
    () => void (davit.server(WORKER) && interrupt.abort(new Error("killed"))),
  );
  await expect(davit.apply({}, { signal: interrupt.signal })).rejects.toThrow("killed");
  fault.remove();
  davit.clock.advance(6 * 60_000);
  expect(davit.server(WORKER).status).toBe("BUILD");

  await davit.apply(all({ metadata: { team: "a" } }));

  expect(davit.server(WORKER).metadata.team).toBe("a");
  await davit.expectSettled(all({ metadata: { team: "a" } }));
});

test("a new token seed changes no secret's hash, and an older backup brings back no key or group", async () => {
  const proxy = { http: "http://ops:hunter2@proxy.example.org:3128" };
  const davit = await harness({ spec: { ...BARE, ...all({ proxy }) } });
  const group = await (await davit.byHand()).make("security_group", { name: "visitors" });
  await davit.apply(all({ sshAuthorizedKeys: [ANN, BO], securityGroups: ["visitors"] }));
  const { entry } = await backup("dev", davit.options);
  const today = all({ sshAuthorizedKeys: [ANN] });
  await davit.apply(today);

  await rotate("dev", { ...davit.options, only: ["token-seed"], backup: false });
  await davit.expectSettled(today);

  await restore("dev", { ...davit.options, from: entry });
  expect(davit.sandbox.state.ports.flatMap((port) => port.security_groups)).not.toContain(group.id);
  await davit.expectSettled(today);
});
