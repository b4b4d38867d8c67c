// New keys for a running cluster. The sandbox reports a breach whenever two of its machines' keys do not fit.
import { cpSync, rmSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { DAY, MINUTE } from "../src/base/clock.ts";
import { connectKubernetes } from "../src/kubernetes/connect.ts";
import { kubeconfigFromText } from "../src/kubernetes/kubeconfig.ts";
import { mergeKubeconfig } from "../src/kubernetes/kubeconfig-text.ts";
import { backup } from "../src/lifecycle/backup.ts";
import { listBackups } from "../src/lifecycle/backups.ts";
import { execCredential } from "../src/lifecycle/credential.ts";
import { destroy } from "../src/lifecycle/destroy.ts";
import { kubeconfig } from "../src/lifecycle/kubeconfig.ts";
import { repair, replace } from "../src/lifecycle/repair.ts";
import { restore } from "../src/lifecycle/restore.ts";
import { rotate } from "../src/lifecycle/rotate.ts";
import { rotateIfDue } from "../src/operator/rotation.ts";
import { createIdentity, recipientOf } from "../src/store/age.ts";
import { openStore } from "../src/store/open.ts";
import { findRecords } from "../src/store/records.ts";
import { openWhole } from "./support/backups.ts";
import { sharedKey } from "./support/cheap-keys.ts";
import { virtualClock } from "./support/clock.ts";
import { codesOf, failureOf, summary } from "./support/cluster-file.ts";
import { HA } from "./support/harness.ts";
import { momentsOf } from "./support/outline.ts";
import { openRelease } from "./support/release.ts";
import { deployment, running } from "./support/running.ts";

const ONE_WORKER = { workers: [{ name: "general", replicas: 1 }] };
const PASSWORD = { apiVersion: "v1", kind: "Secret", metadata: { name: "password" }, data: { said: btoa("hello") } };
const rights = (name) => ({
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "RoleBinding",
  metadata: { name },
  roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "view" },
  subjects: [{ kind: "ServiceAccount", name }],
});

async function rotating(spec = ONE_WORKER) {
  sharedKey.number = 0;
  // TLS judges a new authority by the real clock, which this one must not overtake.
  const davit = await running(spec, { clock: virtualClock(Date.now() - 30 * DAY) });
  sharedKey.number = 1;
  const { sandbox, options, clock } = davit;
  async function connect(text) {
    const api = connectKubernetes({ ...(await kubeconfigFromText(text)), clock });
    onTestFinished(() => api.close());
    return api;
  }
  const issue = async () => (await kubeconfig("dev", options)).kubeconfig.reveal();
  const record = async () => (await findRecords(await openStore(options), "dev"))[0];
  await (await connect(await issue())).create("/api/v1/namespaces/default/secrets", PASSWORD);
  return {
    ...davit,
    issue,
    record,
    rotate: (more) => rotate("dev", { ...options, ...more }),
    /** "works", or the code of the refusal. */
    tryOut: async (text) =>
      (await connect(text)).get("/api/v1/nodes", { patience: 0 }).then(
        () => "works",
        ({ code }) => code,
      ),
    /** Cuts a rotation off once this many machines have confirmed a change. */
    async killAfter(confirmed) {
      const interrupt = new AbortController();
      let count = 0;
      const fault = sandbox.faults.intercept(({ path }, phase) => {
        if (phase === "before" && path.endsWith("/change/start") && count++ === confirmed)
          interrupt.abort(new Error("killed"));
        return interrupt.signal.aborted ? "drop" : undefined;
      });
      const stopping = { now: clock.now, sleep: (time) => clock.sleep(time, interrupt.signal) };
      await failureOf(rotate("dev", { ...options, signal: interrupt.signal, clock: stopping }));
      fault.remove();
      expect(interrupt.signal.aborted).toBe(true);
      return (await record()).keys.rotation.stage;
    },
    /** Every machine has the record's keys and no others, and none ever lacked one that it needed. */
    async expectRotated(title = "") {
      const { keys } = await record();
      expect([keys.rotation, keys.foundingCA === keys.ca.public], title).toEqual([undefined, false]);
      clock.advance(5000);
      expect(sandbox.kubernetes.breaches, title).toEqual([]);
      for (const { name, userData } of Object.values(sandbox.state.kubernetes.machines)) {
        const own = userData.ssh.authorized.filter(({ user }) => user === "davit").map(({ key }) => key);
        expect(own, `${title} ${name}`).toEqual([keys.ssh.public]);
        const { keyring, controlPlane } = userData.node ?? {};
        if (keyring) expect(keyring.trusts, `${title} ${name}`).toEqual([keyring.kubelet]);
        if (controlPlane) expect(controlPlane.ca.certificate, `${title} ${name}`).toBe(keys.ca.public);
      }
    },
  };
}

test("every key is new and every server the same, the old ones open nothing, and apply has nothing to do", async () => {
  const bastion = { bastion: { flavor: "m1.small" }, endpoint: { floatingIP: true } };
  const davit = await rotating({ ...HA, ...bastion, kubernetes: { signedKubeletCertificates: true } });
  const ids = () => davit.sandbox.state.servers.map(({ id }) => id);
  const [before, servers, old] = [await davit.record(), ids(), await davit.issue()];

  const outcome = await davit.rotate();

  await davit.expectRotated();
  const { keys, credentials } = await davit.record();
  const secretsOf = (all) =>
    [all.ca, all.etcdCA, all.frontProxyCA, all.serviceAccount, all.ssh]
      .map((pair) => pair.private)
      .concat(all.encryptionKey, all.tokenSeed, all.backupIdentity)
      .map((each) => each.reveal());
  expect(secretsOf(keys).filter((each) => secretsOf(before.keys).includes(each))).toEqual([]);
  const minted = davit.sandbox.state.applicationCredentials.filter(({ name }) => name.startsWith("davit-"));
  expect(minted.map(({ id }) => id)).toEqual([credentials[0].id]);
  expect(credentials[0].id).not.toBe(before.credentials[0].id);
  expect(ids()).toEqual(servers);
  expect(outcome.changes.filter(({ destructive }) => destructive).map(({ kind }) => kind)).toEqual(
    Array(7).fill("key"),
  );
  expect(JSON.stringify(outcome)).not.toContain("PRIVATE KEY");
  expect(await davit.tryOut(await davit.issue())).toBe("works");
  expect(await davit.tryOut(old)).toBe("kubernetes-certificate-untrusted");
  const trusting = old.replace(/(?<=certificate-authority-data: )\S+/, btoa(keys.ca.public));
  expect(await davit.tryOut(trusting)).toBe("kubernetes-unauthorized");
  await davit.expectSettled();
});

test("the plan is asked about first, and a refusal writes nothing", async () => {
  const davit = await rotating();
  davit.sandbox.requests.length = 0;

  const outcome = await davit.rotate({ only: ["ssh", "encryption"], approve: () => false });

  expect(summary(outcome)).toEqual([
    "create backup dev",
    "replace key encryption",
    "replace key ssh",
    "create backup dev",
    "update machine dev-control-plane-1",
    "update machine dev-general-1",
  ]);
  expect(outcome.changes.slice(-2).map((change) => change.summary)).toEqual([
    "in place; restarts kube-apiserver (3×), kubelet (3×)",
    "in place; restarts nothing",
  ]);
  expect(davit.writes()).toEqual([]);
});

test("after the first stage both kubeconfigs work, and the new one outlasts the rotation", async () => {
  const davit = await rotating();
  const old = await davit.issue();

  await davit.rotate({ until: "trust" });

  const fresh = await davit.issue();
  expect([await davit.tryOut(old), await davit.tryOut(fresh)]).toEqual(["works", "works"]);
  expect(codesOf(await davit.status())).toContain("rotation-unfinished");
  expect(summary(await davit.rotate({ until: "trust" }))).toEqual([]);
  expect(await failureOf(davit.rotate({ only: ["ssh"] }))).toMatchObject({ code: "rotation-unfinished" });
  await davit.expectSettled();

  expect(summary(await davit.rotate({ except: ["cloud-credential"] }))).not.toContain("replace key cloud-credential");

  expect(await davit.tryOut(fresh)).toBe("works");
  expect(codesOf(await davit.status())).not.toContain("rotation-unfinished");
  const last = await davit.issue();
  for (const earlier of [old, fresh]) expect(parse(mergeKubeconfig(earlier, last))).toEqual(parse(last));
  const { id } = await davit.record();
  const plugin = execCredential({ name: "dev", id, authority: "0123456789abcdef" }, davit.options);
  expect(await failureOf(plugin)).toMatchObject({ code: "kubeconfig-outdated" });
});

test("keys that no machine holds change without one, and a wrong choice is refused", async () => {
  const davit = await rotating();
  const before = await davit.record();
  for (const choice of [{ only: ["sssh"] }, { only: [] }, { only: ["ssh"], except: ["ssh"] }, { until: "sign" }])
    expect(await failureOf(davit.rotate(choice))).toMatchObject({ code: "usage-invalid" });

  const copy = `${davit.folder}/copy`;
  cpSync(davit.options.state, copy, { recursive: true });

  await davit.rotate({ only: ["backup", "token-seed"] });

  expect(await failureOf(davit.apply({}, { state: copy, catchUp: true }))).toMatchObject({ code: "keys-mismatch" });
  expect(davit.sandbox.requests.filter(({ path }) => path.includes("/change/"))).toEqual([]);
  expect((await davit.record()).keys.ca.public).toBe(before.keys.ca.public);
  await davit.expectSettled();
  await davit.apply({ workers: [{ name: "general", replicas: 2 }] });
});

test("workloads with rights to the API are restarted, and the pods and tokens that Davit cannot reach are named", async () => {
  const davit = await rotating();
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "bare" } };
  davit.add(
    rights("watcher"),
    deployment("watcher", 1, { serviceAccountName: "watcher" }),
    deployment("web", 1),
    { ...pod, spec: { serviceAccountName: "watcher", containers: [{ name: "bare", image: "bare" }] } },
    {
      ...PASSWORD,
      metadata: { name: "ci" },
      type: "kubernetes.io/service-account-token",
      data: { token: btoa("old") },
    },
  );
  const uids = () => ["watcher", "web"].map((app) => davit.pods(app)[0].metadata.uid);
  const [watcher, web] = uids();
  const said = ({ problems }, code) => problems.find((each) => each.code === code)?.message;
  const listing = await davit.rotate({ restartPods: false, approve: () => false });
  expect(said(listing, "pods-not-restarted")).toMatch(/default\/bare, default\/watcher-/);

  const outcome = await davit.rotate();

  expect(summary(outcome)).toContain("update workload default/watcher");
  expect(uids()).toEqual([expect.not.stringMatching(watcher), web]);
  expect(said(outcome, "pods-not-restarted")).toMatch(/: default\/bare\.$/);
  expect(said(outcome, "token-secrets-renewed")).toContain("default/ci");
  expect(
    davit
      .cluster()
      .objects("Secret")
      .find(({ metadata }) => metadata.name === "ci").data.token,
  ).toBeUndefined();
});

test("a hosted controller gets the bundle and then only the new authority", async () => {
  const management = await rotating();
  const managementKubeconfig = await management.issue();
  const spec = {
    name: "guest",
    addons: { cloudController: "hosted", controller: { hosted: { namespace: "tenant" } } },
  };
  const options = { ...management.options, managementKubeconfig };
  management.sandbox.kubernetes.runCloudController("guest");
  await management.apply(spec, options);
  const held = () => {
    const secrets = management.cluster().objects("Secret");
    const text = atob(secrets.find(({ data }) => data?.kubeconfig).data.kubeconfig);
    return text.replace(/^ +(?=server:)/m, (indent) => `${indent}proxy-url: ${management.sandbox.url}\n${indent}`);
  };
  const authorities = () => atob(/certificate-authority-data: (\S+)/.exec(held())[1]).match(/BEGIN/g).length;

  await rotate("guest", { ...options, until: "trust" });
  const between = held();
  expect(authorities()).toBe(2);
  await rotate("guest", options);

  expect(authorities()).toBe(1);
  expect([await management.tryOut(between), await management.tryOut(held())]).toEqual(["works", "works"]);
  await management.expectSettled(spec, options);
});

test("a machine that is off stops the rotation before it begins, and one that cannot be reached holds up the next stage", async () => {
  const davit = await rotating();
  const { nova } = await davit.byHand();
  await nova(`POST /servers/${davit.server("dev-general-1").id}/action`, { "os-stop": null });
  davit.clock.advance(MINUTE);
  expect(await failureOf(davit.rotate())).toMatchObject({ code: "rotation-blocked" });
  await repair("dev", davit.options);

  const worker = Object.values(davit.sandbox.state.kubernetes.machines).find(({ name }) => name === "dev-general-1");
  const keys = worker.userData.ssh.authorized.splice(0);
  expect(await failureOf(davit.rotate())).toMatchObject({ code: "machine-unreached" });
  expect((await davit.record()).keys.rotation).toMatchObject({ stage: "trust" });
  worker.userData.ssh.authorized.push(...keys);
  await davit.rotate();
  await davit.expectRotated();
});

test("no one who is being shut out is handed the new keys", async () => {
  const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA bob";
  const backups = { backup: { recipients: [await recipientOf(await createIdentity())] } };
  const davit = await rotating({ ...ONE_WORKER, machineDefaults: { sshAuthorizedKeys: [key] }, ...backups });
  const without = { machineDefaults: { sshAuthorizedKeys: [] }, backup: { recipients: [] } };
  const { problems } = await davit.rotate({ approve: () => false });
  expect(problems).toContainEqual(expect.objectContaining({ message: expect.stringContaining("backup.recipients") }));

  expect(await failureOf(rotate(davit.file(without), davit.options))).toMatchObject({
    code: "rotation-blocked",
    message: expect.stringContaining("sshAuthorizedKeys, backup.recipients"),
  });
  const worker = Object.values(davit.sandbox.state.kubernetes.machines).find(({ name }) => name === "dev-general-1");
  const keys = worker.userData.ssh.authorized.splice(0);
  await failureOf(davit.apply(without));
  worker.userData.ssh.authorized.push(...keys);
  expect((await failureOf(davit.rotate())).message).toContain("has not reached dev-general-1,");
  await davit.apply(without);

  expect(codesOf(await rotate(davit.file(without), davit.options))).toContain("backup-key-in-store");
  await davit.expectRotated();
});

test("a rotation that a person has stopped is not the operator's to finish, and says how old its keys are", async () => {
  const davit = await rotating();
  expect(codesOf(await davit.rotate({ only: ["ssh"], until: "trust" }))).not.toContain("rotation-resumed");

  await rotateIfDue(
    {
      object: { name: "dev", status: { id: (await davit.record()).id } },
      essentials: { operator: { rotation: { generation: 0 } } },
      options: { state: await openStore(davit.options) },
    },
    davit.options,
  );

  expect(codesOf(await davit.rotate())).toContain("rotation-resumed");
});

test("a cluster that is half destroyed is not reported as rotated", async () => {
  const davit = await rotating();
  const interrupt = new AbortController();
  const fault = davit.sandbox.faults.intercept(({ method, path }) => {
    if (method === "DELETE" && path.includes("/ports/")) interrupt.abort(new Error("killed"));
  });
  await failureOf(destroy("dev", { ...davit.options, signal: interrupt.signal }));
  fault.remove();
  davit.clock.advance(DAY);

  expect(await failureOf(davit.rotate())).toMatchObject({ code: "kubernetes-unreachable" });
});

const NEXT = { trust: "use the new", sign: "serve the new", serve: "drop the old", drop: "nothing" };

test("cut off before and after each write in turn, it is finished by the next run", {
  timeout: 15 * MINUTE,
}, async () => {
  const davit = await rotating();
  const { moments } = await momentsOf(davit, () => davit.rotate());
  expect(moments.length).toBeGreaterThan(30);

  for (const { title, rewind } of moments) {
    rewind();
    // What follows the start of the next stage is a later moment's to show.
    const { stage = "trust" } = (await davit.record()).keys.rotation ?? {};
    const interrupt = new AbortController();
    const onProgress = (event) => event.title?.startsWith(NEXT[stage]) && interrupt.abort(new Error("far enough"));
    await davit
      .rotate({ backup: false, onProgress, signal: interrupt.signal })
      .catch((cause) => interrupt.signal.aborted || expect.fail(`${title}: ${cause.stack}`));
    expect([interrupt.signal.aborted, davit.sandbox.kubernetes.breaches], title).toEqual([stage !== "drop", []]);
    if (stage !== "drop") continue;
    await davit.expectRotated(title);
    expect(
      davit.sandbox.state.applicationCredentials.filter(({ name }) => name.startsWith("davit-")),
      title,
    ).toHaveLength(1);
  }
});

test("a change that a killed rotation left unconfirmed is undone before another command restarts a member", async () => {
  const davit = await rotating({ ...HA, workers: [] });
  const interrupt = new AbortController();
  const fault = davit.sandbox.faults.intercept(({ path }) => {
    if (path.endsWith("control-plane-2/change/wait")) interrupt.abort(new Error("killed"));
    return interrupt.signal.aborted ? "drop" : undefined;
  });
  const stopping = { now: davit.clock.now, sleep: (time) => davit.clock.sleep(time, interrupt.signal) };
  await failureOf(davit.rotate({ signal: interrupt.signal, clock: stopping }));
  fault.remove();
  davit.sandbox.requests.length = 0;

  await davit.apply({ kubernetes: { etcd: { extraArgs: { "snapshot-count": "5000" } } } });

  expect(davit.sandbox.requests.find(({ path }) => path.endsWith("/change/start")).path).toContain("control-plane-2");
  expect(davit.sandbox.kubernetes.breaches).toEqual([]);
});

// Two machines take `trust`, two `sign`, one `serve` and two `drop`.
describe.each([
  ["trust", 1],
  ["sign", 2],
  ["drop", 6],
])("in the middle of %s, after %i changes", (stage, confirmed) => {
  test("machines join, change and are replaced, a backup is taken and restored, and the rotation then ends", async () => {
    const davit = await rotating();
    const { entry } = await backup("dev", davit.options);
    expect(await davit.killAfter(confirmed)).toBe(stage);

    const kubernetes = { apiServer: { extraArgs: { "max-requests-inflight": "800" } } };
    const grown = { workers: [{ name: "general", replicas: 2 }], kubernetes };
    await davit.apply(grown);
    await replace("dev", ["control-plane"], davit.options);
    await backup("dev", davit.options);
    await restore("dev", { ...davit.options, ...(stage === "sign" && { from: entry }) });
    await davit.rotate();

    await davit.expectRotated();
    // A restore also brings back the control plane's flags.
    await davit.apply(grown);
    await davit.expectWhole(grown);
  });
});

describe("a backup from before a rotation", () => {
  test("restores under today's keys, and its key opens no later backup", async () => {
    const davit = await rotating();
    const { entry, identity } = await backup("dev", davit.options);
    await davit.rotate();
    const [fresh, worker] = [await davit.issue(), davit.server("dev-general-1").id];
    const later = await backup("dev", davit.options);
    expect(await failureOf(openWhole(later.data, [identity]))).toMatchObject({ code: "backup-key-mismatch" });

    await restore("dev", { ...davit.options, from: entry });

    await davit.expectRotated();
    expect([await davit.tryOut(fresh), davit.server("dev-general-1").id]).toEqual(["works", worker]);
    await davit.expectWhole();
    await davit.rotate({ only: ["encryption"] });
    expect((await davit.record()).keys.restoredEncryptionKeys).toBeUndefined();
    await davit.expectRotated();
  });

  test("gets today's keys from the next apply, if its restore is cut off", async () => {
    const davit = await rotating();
    const { entry } = await backup("dev", davit.options);
    await davit.rotate({ only: ["encryption"], backup: false });
    const interrupt = new AbortController();
    const onProgress = ({ title }) => title?.includes("the current keys") && interrupt.abort(new Error("killed"));
    await failureOf(restore("dev", { ...davit.options, from: entry, onProgress, signal: interrupt.signal }));
    const keysInUse = () =>
      new Set(Object.values(Object.values(davit.sandbox.state.kubernetes.clusters).at(-1).encryptedWith));
    expect(keysInUse()).toContain("davit-1");

    expect(summary(await davit.apply())).toContain("update key dev");

    expect(keysInUse()).toContain((await davit.record()).keys.encryptionKeyName);
    await davit.expectWhole();
  });

  test("brings back a destroyed cluster with a warning, and the later backups still open", async () => {
    const davit = await rotating();
    const { entry } = await backup("dev", davit.options);
    await davit.rotate();
    const later = await backup("dev", davit.options);
    await davit.destroy();
    davit.sandbox.kubernetes.breaches.length = 0;

    expect(codesOf(await restore("dev", { ...davit.options, from: entry }))).toContain("old-keys-restored");
    await davit.rotate({ only: ["backup", "token-seed"] });
    expect((await davit.status()).problems.find(({ code }) => code === "old-keys-restored").message).toMatch(
      /: authorities, service-account, encryption, ssh\.$/,
    );
    await restore("dev", { ...davit.options, from: later.entry });

    expect(davit.sandbox.kubernetes.breaches).toEqual([]);
    expect((await listBackups("dev", davit.options)).backups.length).toBeGreaterThan(2);
  });

  test("is not stuck behind a bastion that admits only the later key", async () => {
    const davit = await rotating({ ...ONE_WORKER, bastion: { flavor: "m1.small" }, endpoint: { floatingIP: true } });
    const { data, identity } = await backup("dev", davit.options);
    await davit.rotate({ only: ["ssh"], backup: false });
    rmSync(davit.options.state, { recursive: true });
    const fromBackup = { ...davit.options, from: data, identities: [identity.reveal()], catchUp: true };
    const { id } = davit.server("dev-bastion");

    expect((await failureOf(restore("dev", fromBackup))).problems[0].hint).toContain(`openstack server delete ${id}`);
    await (await davit.byHand()).nova(`DELETE /servers/${id}`);
    davit.clock.advance(MINUTE);
    await restore("dev", fromBackup);

    expect((await davit.status()).healthy).toBe(true);
  });

  test("like an older copy of the store, never passes for the current keys", async () => {
    const davit = await rotating();
    const [state, copy] = [davit.options.state, `${davit.folder}/copy`];
    const { data, identity } = await backup("dev", davit.options);
    cpSync(state, copy, { recursive: true });
    await davit.rotate();
    davit.clock.advance(DAY);

    expect(await failureOf(davit.apply({}, { state: copy, catchUp: true }))).toMatchObject({ code: "keys-mismatch" });
    rmSync(state, { recursive: true });
    const fromBackup = { ...davit.options, from: data, identities: [identity.reveal()], catchUp: true };
    expect(await failureOf(restore("dev", { ...fromBackup, keysOnly: true }))).toMatchObject({ code: "keys-mismatch" });

    const outcome = await restore("dev", fromBackup);
    expect(codesOf(outcome)).toContain("old-keys-restored");
    expect(summary(outcome)).toContain("replace machine dev-general-1");
    await davit.expectWhole();
  });
});

describe("a copy of the store from before a rotation", () => {
  async function outrun() {
    const davit = await rotating();
    const { entry } = await backup("dev", davit.options);
    const copy = { ...davit.options, state: `${davit.folder}/copy` };
    cpSync(davit.options.state, copy.state, { recursive: true });
    await davit.rotate();
    const { data, identity } = await backup("dev", davit.options);
    const authorityIn = async (options) => (await findRecords(await openStore(options), "dev"))[0].keys.ca.public;
    return { ...davit, entry, copy, authorityIn, later: { from: data, identities: [identity.reveal()] } };
  }

  test("makes no kubeconfig and restores no old keys, and a later backup brings it up to date", async () => {
    const { copy, later, tryOut } = await outrun();
    expect(await failureOf(kubeconfig("dev", copy))).toMatchObject({ code: "keys-mismatch" });
    const whole = restore("dev", { ...copy, ...later, catchUp: true });
    expect(await failureOf(whole)).toMatchObject({ code: "keys-mismatch" });

    await restore("dev", { ...copy, ...later, keysOnly: true });

    expect(await tryOut((await kubeconfig("dev", copy)).kubeconfig.reveal())).toBe("works");
  });

  test("brings back a destroyed cluster with the keys of a later backup", async () => {
    const { copy, later, options, authorityIn } = await outrun();
    const rotated = await authorityIn(options);
    await destroy("dev", options);

    await restore("dev", { ...copy, ...later });

    expect(await authorityIn(copy)).toBe(rotated);
  });

  test("rotated in its turn, does not take the other rotation's backup for its own", async () => {
    const { copy, later, entry, options } = await outrun();
    await destroy("dev", options);
    await restore("dev", { ...copy, from: entry });
    sharedKey.number = 2;
    await rotate("dev", copy);

    expect(summary(await restore("dev", { ...copy, ...later }))).toContain("update key dev");
  });
});

test("a cluster of 0.1.0 is rotated from the command line, is no longer exposed, and its own backup restores", async () => {
  const { json, path } = await openRelease();
  async function davit(...args) {
    const result = await json([...args, "--sandbox"]);
    expect(result.code, JSON.stringify(result.problems)).toBe(0);
    return result;
  }
  const ids = async () => (await davit("status", "prod")).machines.map(({ id }) => id);
  const exposure = async () =>
    (await davit("status", "prod")).problems.find(({ code }) => code === "keys-exposed")?.hint;
  const servers = await ids();

  await davit("rotate", "prod", "--only", "encryption", "--yes");
  expect(await exposure()).toContain("--only authorities,service-account`");
  await davit("rotate", "prod", "--except", "encryption", "--yes");

  expect([await exposure(), await ids()]).toEqual([undefined, servers]);
  await davit("restore", path("cluster.yaml"), "--from", "backup-20261229T232816.383Z.age", "--yes");
  expect((await davit("plan", path("cluster.yaml"))).changes.filter(({ destructive }) => destructive)).toEqual([]);
  expect(await exposure()).toBeUndefined();
});
