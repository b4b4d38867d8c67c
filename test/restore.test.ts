import { rmSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { MINUTE } from "../src/base/clock.ts";
import { backup } from "../src/lifecycle/backup.ts";
import { listBackups } from "../src/lifecycle/backups.ts";
import { history } from "../src/lifecycle/history.ts";
import { repair } from "../src/lifecycle/repair.ts";
import { restore } from "../src/lifecycle/restore.ts";
import { recipientOf } from "../src/store/age.ts";
import { junkSnapshot, openWhole, sealWhole } from "./support/backups.ts";
import { codesOf, failureOf, summary } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";

const NODE = { endpoint: { type: "node" } };
const note = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace: "default" } });

/** A cluster with the note `before` in its backup, and `after` written since. */
async function backedUp(spec = {}, davit = undefined) {
  davit ??= await harness({ spec: { workers: [{ name: "general", replicas: 1 }], ...spec } });
  await davit.apply();
  const cluster = () => davit.sandbox.kubernetes.cluster("dev");
  cluster().apply(note("before"));
  const taken = await backup("dev", davit.options);
  cluster().apply(note("after"));
  davit.clock.advance(MINUTE);
  const named = (kind, name) =>
    cluster()
      .objects(kind)
      .find(({ metadata }) => metadata.name === name);
  return {
    ...davit,
    cluster,
    named,
    taken,
    fromFile: { from: taken.data, identities: [taken.identity.reveal()] },
    restore: (options, target = "dev") => restore(target, { ...davit.options, ...options }),
    async altered(alter) {
      const opened = await openWhole(taken.data, [taken.identity]);
      const snapshot = alter(opened.snapshot);
      return { from: await sealWhole({ ...opened, snapshot }, [await recipientOf(taken.identity)]) };
    },
    async deleteByHand(name) {
      await (await davit.byHand()).nova(`DELETE /servers/${davit.server(name).id}`);
      davit.clock.advance(MINUTE);
    },
    notes: () => ["before", "after"].filter((name) => named("ConfigMap", name)),
    expectLiveCredential() {
      const conf = Object.values(named("Secret", "cloud-config").data)
        .map((each) => Buffer.from(each, "base64"))
        .join();
      expect(davit.sandbox.state.applicationCredentials.filter(({ id }) => conf.includes(id))).toHaveLength(1);
    },
  };
}

describe("over a cluster that runs", () => {
  test("what is replaced is backed up, and a second restore neither takes that backup nor has lost its own", async () => {
    const davit = await backedUp({ backup: { keep: 1 } });

    expect(summary(await davit.restore())).toContain("create backup dev");
    await davit.restore();
    expect(davit.notes()).toEqual(["before"]);

    const { backups } = await listBackups("dev", davit.options);
    expect(backups.map(({ before }) => before)).toEqual([null, "restore", "restore"]);
    await davit.restore({ from: backups[1].entry });
    expect(davit.notes()).toEqual(["before", "after"]);
    expect((await listBackups("dev", davit.options)).backups).toContainEqual(backups[1]);
    expect(davit.sandbox.kubernetes.breaches.map(({ kind }) => kind)).not.toContain("second-init");
    await davit.expectSettled();
  });

  test("protect refuses it, whatever the file says, until no control-plane server is left", async () => {
    const davit = await backedUp({ protect: true });
    davit.sandbox.requests.length = 0;
    for (const target of ["dev", davit.file({ protect: false })])
      expect(await failureOf(davit.restore({}, target))).toMatchObject({ code: "cluster-protected" });
    expect(davit.writes()).toEqual([]);

    await davit.deleteByHand("dev-control-plane-1");
    await davit.restore({}, davit.file({ protect: false }));
    expect(await davit.status()).toMatchObject({ healthy: true, protect: true });
  });

  test.each([
    ["behind a balancer", {}],
    ["with the endpoint on the machine's own port", NODE],
    ["with no surge", { controlPlane: { maxSurge: 0 } }],
  ])("%s, a snapshot that does not restore costs no machine and no data", async (_, spec) => {
    const davit = await backedUp(spec);
    const servers = davit.sandbox.state.servers.map(({ id }) => id);
    davit.sandbox.requests.length = 0;

    const cut = await failureOf(davit.restore(await davit.altered((snapshot) => snapshot.subarray(1))));
    expect([cut.code, davit.writes()]).toEqual(["backup-damaged", []]);

    expect((await failureOf(davit.restore(await davit.altered(junkSnapshot)))).problems).toMatchObject([
      { code: "join-failed", message: expect.stringContaining("etcd cannot restore the snapshot") },
      { code: "restore-undone" },
    ]);

    davit.clock.advance(2 * MINUTE);
    expect(davit.sandbox.state.servers.map(({ id }) => id)).toEqual(servers);
    expect(davit.notes()).toEqual(["before", "after"]);
    await davit.expectSettled();
  });

  test("of three with no surge, one makes room, and the other two are the way back", async () => {
    const davit = await backedUp({ controlPlane: { replicas: 3, maxSurge: 0 }, workers: [] });
    davit.sandbox.quotas.instances = 3;

    expect(codesOf(await failureOf(davit.restore(await davit.altered(junkSnapshot))))).toContain("restore-undone");
    davit.clock.advance(2 * MINUTE);
    expect([davit.cluster().hasQuorum, davit.notes()]).toEqual([true, ["before", "after"]]);

    await repair("dev", davit.options);
    await davit.restore(davit.fromFile);
    expect(davit.notes()).toEqual(["before"]);
    await davit.expectSettled();
  });

  test("with no room for a second machine it is refused, and a worker's room will do", async () => {
    const davit = await backedUp({ ...NODE, controlPlane: { maxSurge: 0 } });
    davit.sandbox.quotas.instances = 2;
    davit.sandbox.requests.length = 0;

    const [refusal] = (await failureOf(davit.restore())).problems;
    expect(refusal).toMatchObject({ code: "quota-exceeded", hint: expect.stringContaining("delete a worker's") });
    expect(davit.writes()).toEqual([]);

    await davit.deleteByHand("dev-general-1");
    await davit.restore();
    expect(davit.notes()).toEqual(["before"]);
    await davit.expectSettled();
  });

  test("the old machine gets its port back from repair, if the restore was cut off and the new one is deleted", async () => {
    const davit = await backedUp(NODE);
    const interrupt = new AbortController();
    const onProgress = ({ title }) => title?.startsWith("send the snapshot") && interrupt.abort(new Error("killed"));
    await expect(davit.restore({ signal: interrupt.signal, onProgress })).rejects.toThrow("killed");
    await davit.deleteByHand("dev-control-plane-3");

    await repair("dev", davit.options);

    expect(davit.notes()).toEqual(["before", "after"]);
    await davit.expectSettled();
  });

  test("the one plan that is approved lists all that the workers lose, and a worker in ERROR is left alone", async () => {
    const davit = await backedUp({ workers: [{ name: "general" }, { name: "gpu" }] });
    const taints = [{ key: "reserved", effect: "NoExecute" }];
    await davit.apply({
      workers: [
        { name: "general", replicas: 2 },
        { name: "gpu", taints },
      ],
    });
    davit.server("dev-general-1").status = "SOFT_DELETED";
    const failed = Object.assign(davit.server("dev-general-2"), { status: "ERROR" });
    const plans = [];
    const approve = (plan) => plans.push(summary(plan));

    expect(await failureOf(davit.restore({ approve }))).toMatchObject({ code: "machine-unhealthy" });

    expect(plans).toEqual([expect.arrayContaining(["replace machine dev-general-1", "update node dev-gpu-1"])]);
    expect(davit.sandbox.state.servers).toContain(failed);
  });

  test("after one that was cut off, repair does not start the old control plane beside the new", async () => {
    const davit = await backedUp();
    const interrupt = new AbortController();
    const onProgress = ({ title }) =>
      title?.startsWith("await the Kubernetes API") && interrupt.abort(new Error("killed"));
    await expect(davit.restore({ signal: interrupt.signal, onProgress })).rejects.toThrow("killed");
    davit.clock.advance(10 * MINUTE);

    expect(codesOf(await failureOf(repair("dev", davit.options)))).toContain("restore-unfinished");
    await davit.restore();
    expect(davit.notes()).toEqual(["before"]);
    await davit.expectSettled();
  });

  test("cloud-config gets today's credential, with no need of the file's manifests", async () => {
    const opened = await harness({ spec: { workers: [], addons: { manifests: ["own.yaml"] } } });
    writeFileSync(`${opened.folder}/own.yaml`, JSON.stringify(note("own")));
    const davit = await backedUp({}, opened);
    await davit.apply({}, { rotateCredential: true });
    rmSync(`${opened.folder}/own.yaml`);

    expect(codesOf(await davit.restore())).not.toContain("addons-not-restored");

    davit.expectLiveCredential();
    expect(davit.named("ConfigMap", "own")).toBeDefined();
  });

  test("who may reach the API changes only as the plan lists, and not from an old record", async () => {
    const davit = await backedUp();
    const closed = { endpoint: { allowedCIDRs: ["0.0.0.0/1", "128.0.0.0/1"] } };
    await davit.apply(closed);
    const lost = { ...davit.fromFile, state: `${davit.folder}/new` };
    expect(await failureOf(davit.restore(lost))).toMatchObject({ code: "store-stale" });

    const fields = async (options, target) =>
      JSON.stringify((await davit.restore({ ...options, approve: () => false }, target)).changes);
    expect(await fields({ ...lost, catchUp: true })).toContain("128.0.0.0/1");
    expect(await fields({}, davit.file())).toContain("128.0.0.0/1");
    await davit.restore();
    await davit.expectSettled(closed);
  });

  test("a pool that an old record would bring back is a row of the plan", async () => {
    const davit = await backedUp();
    const rows = async (options) => summary(await davit.restore({ ...options, approve: () => false }));
    expect(await rows()).not.toContain("create pool general");
    await davit.apply({ workers: [] });

    const lost = { ...davit.fromFile, state: `${davit.folder}/new`, catchUp: true };
    expect(await rows(lost)).toContain("create pool general");
  });

  test("workers that were upgraded since go back too, as the plan said", async () => {
    const davit = await backedUp({ kubernetes: { version: "v1.33.6" } });
    await davit.apply({ kubernetes: { version: "v1.34.3" } });
    const approved = [];

    const { machines } = await davit.restore({ approve: (plan) => approved.push(...summary(plan)) });

    expect(approved).toContain("replace machine dev-general-2");
    expect(machines.map(({ version }) => version)).toEqual(["v1.33.6", "v1.33.6"]);
    await davit.expectSettled();
  });
});

describe("a cluster that is gone", () => {
  test("comes back by its name after a destroy, with new machines, balancers and credential", async () => {
    const davit = await backedUp({ controlPlane: { replicas: 3 } });
    const { id } = await davit.status();
    const annotations = { "loadbalancer.openstack.org/load-balancer-id": "deleted-with-the-cluster" };
    davit.cluster().apply({
      apiVersion: "v1",
      kind: "Service",
      metadata: { name: "web", namespace: "default", annotations },
      spec: {},
    });
    await davit.destroy();

    const plans = [];
    const outcome = await davit.restore({ approve: (plan) => plans.push(summary(plan)) });

    const announced = ["create pool control-plane", "create pool general", "update nodes dev", "update addons dev"];
    expect(plans).toEqual([expect.arrayContaining(announced)]);
    expect(summary(outcome).filter((row) => announced.includes(row))).toEqual([]);
    expect(summary(outcome)).toContain("replace node dev-general-1");
    expect(outcome.changes.filter(({ destructive }) => destructive)).toEqual([]);
    expect((await history("dev", davit.options)).history).toMatchObject([
      { command: "apply", finished: true },
      { command: "restore", finished: true },
    ]);
    expect(davit.notes()).toEqual(["before", "after"]);
    expect(await davit.status()).toMatchObject({ id, healthy: true });
    expect(
      davit
        .cluster()
        .nodes.map(({ name }) => name)
        .sort(),
    ).toEqual(davit.serverNames());
    expect(davit.serverNames()).toHaveLength(4);
    expect(davit.named("Service", "web").metadata.annotations ?? {}).toEqual({});
    davit.expectLiveCredential();
    await davit.expectSettled();
    await davit.destroy();
    expect(davit.sandbox.inventory()).toEqual(davit.before);
  });

  test("is not confused with a new cluster of its name, and comes back as the hint says", async () => {
    const davit = await backedUp({ workers: [] });
    await davit.destroy();
    expect((await failureOf(davit.status())).problems[0].hint).toContain("davit restore dev");
    await davit.apply();
    expect(await failureOf(davit.restore())).toMatchObject({ code: "backup-mismatch" });

    await davit.destroy({}, { backup: false });
    await davit.restore();
    expect(davit.notes()).toEqual(["before", "after"]);
  });

  test("is refused before any write if the workers would not fit", async () => {
    const davit = await backedUp({ workers: [{ name: "general", replicas: 2 }] });
    await davit.destroy();
    davit.sandbox.quotas.instances = 2;
    davit.sandbox.requests.length = 0;

    expect((await failureOf(davit.restore())).message).toContain("needs 3, and 2 of 2 are free");
    expect(davit.writes()).toEqual([]);
  });

  test("comes back on the cloud that its file named, whatever the environment says", async () => {
    const davit = await backedUp({ cloud: "sandbox", workers: [] });
    await davit.destroy();
    writeFileSync(`${davit.folder}/clouds.yaml`, davit.sandbox.cloudsYaml);
    const env = {
      ...davit.options.env,
      OS_CLIENT_CONFIG_FILE: `${davit.folder}/clouds.yaml`,
      OS_CLOUD: "sandbox-other",
    };

    expect(codesOf(await davit.restore({ cloud: undefined, env, approve: () => false }))).not.toContain(
      "restored-elsewhere",
    );
  });

  test("comes back in another cloud from the backup alone, but not while the original may run", async () => {
    const original = await backedUp();
    const davit = await harness({ spec: { workers: [{ name: "general", replicas: 1 }] }, clock: original.clock });
    const cloud = await davit.cloud("sandbox-other");
    for (const options of [original.fromFile, { state: original.options.state }])
      expect(await failureOf(restore("dev", { ...davit.options, cloud, ...options }))).toMatchObject({
        code: "original-may-run",
      });
    expect(await failureOf(restore("prod", { ...davit.options, cloud, ...original.fromFile }))).toMatchObject({
      code: "backup-mismatch",
    });
    expect(davit.writes()).toEqual([]);

    const outcome = await restore("dev", { ...davit.options, cloud, ...original.fromFile, originalIsGone: true });

    expect(codesOf(outcome)).toContain("restored-elsewhere");
    const moved = await davit.status({}, { cloud });
    expect([moved.healthy, moved.id === (await original.status()).id]).toEqual([true, false]);
    expect(davit.sandbox.kubernetes.cluster("dev").objects("ConfigMap")).toContainEqual(
      expect.objectContaining({ metadata: expect.objectContaining({ name: "before" }) }),
    );
    await davit.expectSettled({}, { cloud });
  });
});
