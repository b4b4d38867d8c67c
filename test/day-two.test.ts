import { describe, expect, test } from "vitest";
import { HOUR, MINUTE } from "../src/base/clock.ts";
import { backup } from "../src/lifecycle/backup.ts";
import { logs } from "../src/lifecycle/logs.ts";
import { moveState } from "../src/lifecycle/move-state.ts";
import { repair, replace } from "../src/lifecycle/repair.ts";
import { restore } from "../src/lifecycle/restore.ts";
import { codesOf, errorsOf, failureOf, summary } from "./support/cluster-file.ts";
import { HA, harness } from "./support/harness.ts";

const pool = (fields) => ({ workers: [{ name: "general", replicas: 2, ...fields }] });
const version = (version) => ({ kubernetes: { version } });
const machineChanges = (plan) => summary(plan).filter((line) => line.includes(" machine "));

async function running(spec = {}, settings = {}) {
  const davit = await harness({ spec, ...settings });
  await davit.apply();
  const cluster = () => davit.sandbox.kubernetes.cluster("dev");
  return {
    ...davit,
    cluster,
    async deleteByHand(...names) {
      const { nova } = await davit.byHand();
      for (const name of names) await nova(`DELETE /servers/${davit.server(name).id}`);
      davit.clock.advance(MINUTE);
    },
    /** Servers, Nodes and members agree, nothing is left over, and etcd never lost its quorum. */
    async expectWhole(changes = {}) {
      await davit.expectSettled(changes);
      const names = davit.serverNames();
      expect(
        cluster()
          .nodes.filter(({ ready }) => ready)
          .map(({ name }) => name)
          .sort(),
      ).toEqual(names);
      expect(
        cluster()
          .members.map(({ name }) => name)
          .sort(),
      ).toEqual(names.filter((name) => name.includes("control-plane")));
      expect(davit.sandbox.kubernetes.breaches).toEqual([]);
    },
  };
}

describe("scaling", () => {
  test("the control plane goes from 1 to 3 to 5 and back to 1", async () => {
    const davit = await running(pool({ replicas: 1 }));
    for (const replicas of [3, 5, 1]) {
      await davit.apply({ controlPlane: { replicas } });
      await davit.expectWhole({ controlPlane: { replicas } });
      expect(davit.sandbox.state.members).toHaveLength(replicas);
    }
  });

  test("scaling in removes the unhealthy first and keeps the zones even", async () => {
    const davit = await running({ machineDefaults: { zones: ["az1", "az2", "az3"] }, ...pool({ replicas: 6 }) });
    davit.sandbox.kubernetes.setNotReady("dev-general-5");
    davit.clock.advance(MINUTE);
    const { machines } = await davit.apply(pool({ replicas: 3 }));
    expect(
      machines
        .slice(1)
        .map(({ zone }) => zone)
        .sort(),
    ).toEqual(["az1", "az2", "az3"]);
    expect(davit.serverNames()).not.toContain("dev-general-5");
  });

  test("a pool that takes over from another is Ready before the old one is drained", async () => {
    const davit = await running();
    const renamed = { workers: [{ name: "other" }] };
    const titles = (await davit.apply(renamed)).timeline.map(({ title }) => title);
    expect(titles.indexOf("await dev-other-1")).toBeLessThan(titles.indexOf("drain dev-general-1"));
    await davit.expectWhole(renamed);
    expect(davit.sandbox.state.serverGroups).toHaveLength(2);
  });

  test("the control plane serves workloads and their balancers only while no pool has a machine", async () => {
    const davit = await running(pool({ replicas: 0 }));
    const serves = () => {
      const { securityGroups, securityGroupRules } = davit.sandbox.state;
      const group = securityGroups.find(({ name }) => name.endsWith("control-plane"));
      const { metadata, spec } = davit
        .cluster()
        .objects("Node")
        .find((node) => node.metadata.name.includes("control"));
      return {
        pods: !spec.taints?.length,
        nodePorts: securityGroupRules.some(
          (rule) => rule.security_group_id === group.id && rule.port_range_min === 30000,
        ),
        balancers: !("node.kubernetes.io/exclude-from-external-load-balancers" in metadata.labels),
      };
    };
    expect(serves()).toEqual({ pods: true, nodePorts: true, balancers: true });
    await davit.expectSettled();
    await davit.apply(pool({ replicas: 1 }));
    expect(serves()).toEqual({ pods: false, nodePorts: false, balancers: false });
    await davit.apply();
    expect(serves()).toEqual({ pods: true, nodePorts: true, balancers: true });
  });

  test("labels and taints change in place", async () => {
    const davit = await running(pool({ labels: { tier: "a", old: "yes" } }));
    const changed = pool({ labels: { tier: "b" }, taints: [{ key: "gpu", effect: "PreferNoSchedule" }] });
    expect(summary(await davit.apply(changed))).toEqual([
      "update machine dev-general-1",
      "update machine dev-general-2",
    ]);
    const { metadata, spec } = davit
      .cluster()
      .objects("Node")
      .find((node) => node.metadata.name === "dev-general-1");
    expect([metadata.labels.tier, metadata.labels.old, spec.taints]).toEqual([
      "b",
      undefined,
      changed.workers[0].taints,
    ]);
  });
});

describe("rolling", () => {
  test.each(["loadBalancer", "vip"])(
    "behind a %s, an upgrade is backed up, and leads to a member at every step",
    async (type) => {
      const davit = await running({ ...HA, endpoint: { type } });
      const planned = await davit.plan(version("v1.35.8"));
      expect(planned.changes.filter(({ action }) => action === "replace")).toMatchObject(
        Array(5).fill({ reason: "version changed", fields: [{ field: "version", from: "v1.34.3", to: "v1.35.8" }] }),
      );
      davit.sandbox.faults.intercept(({ service, write }) => {
        if (!write || service === "kubernetes") return;
        const { state } = davit.sandbox;
        const { privateIP } = planned.endpoint;
        const leads = ({ fixed_ips, allowed_address_pairs }) =>
          allowed_address_pairs.some((pair) => pair.ip_address === privateIP) ||
          state.members.some(
            (each) => each.address === fixed_ips[0].ip_address && each.provisioning_status !== "PENDING_DELETE",
          );
        const serving = davit
          .cluster()
          .members.filter(({ name, up }) => up && state.ports.some((port) => port.name === name && leads(port)));
        counts.push(serving.length);
      });
      const counts = [];

      const { timeline, machines } = await davit.apply(version("v1.35.8"));

      expect(Math.min(...counts)).toBe(3);
      expect(timeline[0].title).toBe("back up etcd");
      expect(machines.map(({ name }) => name.slice(4))).toEqual([
        "control-plane-4",
        "control-plane-5",
        "control-plane-6",
        "general-3",
        "general-4",
      ]);
      expect(new Set(davit.cluster().nodes.map((node) => node.version))).toEqual(new Set(["v1.35.8"]));
      const proxy = davit
        .cluster()
        .objects("DaemonSet")
        .find(({ metadata }) => metadata.name === "kube-proxy");
      expect(proxy.spec.template.spec.containers[0].image).toMatch(/:v1\.35\.8$/);
      await davit.expectWhole(version("v1.35.8"));
    },
  );

  test("a skipped minor and a downgrade are refused, and a pool may stay behind", async () => {
    const davit = await running();
    expect(errorsOf(await davit.plan(version("v1.36.4")))).toMatchObject([{ code: "version-skew" }]);
    expect(errorsOf(await davit.plan(version("v1.33.4")))).toMatchObject([{ code: "version-downgraded" }]);
    const grown = { ...version("v1.35.8"), ...pool({ version: "v1.34.3", replicas: 3 }) };
    expect((await davit.plan(grown)).problems).toContainEqual(
      expect.objectContaining({ code: "version-skew", severity: "warning" }),
    );
    const held = { ...version("v1.35.8"), ...pool({ version: "v1.34.3" }) };
    expect(machineChanges(await davit.apply(held))).toEqual(["replace machine dev-control-plane-1"]);
  });

  test("the step to etcd 3.6 from too old a patch is warned of", async () => {
    const davit = await running(version("v1.33.5"));
    expect(codesOf(await davit.plan(version("v1.34.3")))).toContain("etcd-outdated");
    expect(codesOf(await davit.plan(version("v1.33.6")))).not.toContain("etcd-outdated");
  });

  test("a control plane that is its own endpoint, or alone with no surge, is refused before any change", async () => {
    const davit = await running({ endpoint: { type: "node" } });
    expect(errorsOf(await davit.plan(version("v1.35.8")))).toMatchObject([{ code: "endpoint-cannot-roll" }]);
    const alone = await running({ controlPlane: { maxSurge: 0 } });
    expect(errorsOf(await alone.plan(version("v1.35.8")))).toMatchObject([{ code: "quorum-at-stake" }]);
  });

  test("with no spare quota, a surge of 0 rolls everything", async () => {
    const davit = await running(HA, { quotas: { instances: 5 } });
    const image = { machineDefaults: { image: "debian-13" } };
    expect(errorsOf(await davit.plan(image))).toMatchObject([{ code: "quota-exceeded" }]);
    const tight = { ...image, controlPlane: { maxSurge: 0 }, ...pool({ maxSurge: 0 }) };
    expect(machineChanges(await davit.apply(tight))).toHaveLength(5);
    await davit.expectWhole(tight);
  });

  test.each(["controlPlane", "workers"])(
    "a new machine of the %s that fails stops the rollout, and the old file recovers",
    async (role) => {
      const davit = await running(HA);
      const old = davit.serverNames();
      davit.sandbox.kubernetes.failBootstrap("no kubeadm", { image: "debian-13" });
      const broken = role === "workers" ? pool({ image: "debian-13" }) : { controlPlane: { image: "debian-13" } };
      expect(await failureOf(davit.apply(broken))).toMatchObject({ code: "join-failed" });
      expect(davit.cluster().nodes.filter(({ ready, unschedulable }) => ready && !unschedulable)).toHaveLength(5);

      await davit.apply();
      expect(davit.serverNames()).toEqual(old);
      await davit.expectWhole();
    },
  );

  test("a disruption budget is named and holds, unless the drain is forced", async () => {
    const davit = await running({ health: { drainTimeout: "10s" } });
    const spec = { minAvailable: 2, selector: { matchLabels: { "k8s-app": "kube-dns" } } };
    davit.cluster().apply({
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { name: "dns", namespace: "kube-system" },
      spec,
    });
    const larger = pool({ flavor: "m1.large" });
    expect((await failureOf(davit.apply(larger))).message).toContain("kube-system/dns");
    await davit.apply();
    expect(davit.cluster().nodes.filter(({ unschedulable }) => unschedulable)).toEqual([]);
    await davit.apply(larger, { forceDrain: true });
    await davit.expectWhole(larger);
  });

  test("only the file rolls machines: not a re-uploaded image, nor a colleague's login, nor a moved server", async () => {
    const davit = await running({ machineDefaults: { zones: ["az1"] } });
    davit.server("dev-general-1")["OS-EXT-AZ:availability_zone"] = "az3";
    const { images } = davit.sandbox.state;
    const first = images.find(({ name }) => name === "ubuntu-24.04");
    images.push({ ...first, id: crypto.randomUUID() });
    first.name = "ubuntu-24.04-old";
    const planned = await davit.plan({}, { cloud: await davit.cloud("sandbox-colleague") });
    expect([summary(planned), codesOf(planned)]).toEqual([[], expect.arrayContaining(["image-outdated"])]);
    await davit.apply(pool({ replicas: 3 }));
    expect(davit.server("dev-general-3").hidden.image_id).toBe(first.id);
  });

  test("a pool member that vanishes in the middle of a rollout does not stop it", async () => {
    const davit = await running(HA);
    davit.sandbox.faults.intercept(({ method, path }, phase) => {
      if (method === "PUT" && path.endsWith("/members") && phase === "before") davit.sandbox.state.members.shift();
    });
    await replace("dev", ["dev-control-plane-1"], davit.options);
    await davit.expectWhole();
  });

  test("a plan is approved for what it listed, and no more", async () => {
    const davit = await running(pool({ replicas: 3 }));
    async function approve() {
      davit.sandbox.kubernetes.setNotReady("dev-general-3");
      davit.clock.advance(MINUTE);
      return true;
    }
    expect(await failureOf(davit.apply(pool({ replicas: 2 }), { approve }))).toMatchObject({ code: "plan-outdated" });
    expect(davit.serverNames()).toHaveLength(4);
  });
});

describe("repair", () => {
  test("it replaces what is gone, in ERROR or NotReady for too long, and starts what is stopped", async () => {
    const davit = await running({ ...HA, ...pool({ replicas: 5 }) });
    davit.sandbox.kubernetes.setNotReady("dev-general-1");
    davit.server("dev-general-2").status = "ERROR";
    davit.server("dev-general-3").status = "SHUTOFF";
    await davit.deleteByHand("dev-control-plane-2");
    davit.clock.advance(10 * MINUTE);
    const { machines, healthy } = await davit.status();
    expect(healthy).toBe(false);
    expect(machines.filter(({ fault }) => fault).map(({ fault }) => fault.split(":")[0])).toEqual([
      "has lost its server",
      "is NotReady",
      "is in ERROR",
      "is stopped",
    ]);

    expect(machineChanges(await repair("dev", davit.options))).toEqual([
      "replace machine dev-control-plane-2",
      "replace machine dev-general-1",
      "replace machine dev-general-2",
      "update machine dev-general-3",
    ]);
    await davit.expectWhole();
  });

  test("a port that still names its deleted server does not hold up the replacement, and is not left", async () => {
    const davit = await running();
    const { state } = davit.sandbox;
    const count = state.ports.length;
    state.servers.splice(state.servers.indexOf(davit.server("dev-general-2")), 1);
    davit.clock.advance(10 * MINUTE);
    await repair("dev", davit.options);
    expect([state.ports.length, davit.serverNames().at(-1)]).toEqual([count, "dev-general-3"]);
  });

  test.each(["MIGRATING", "SOMETHING_NEW"])("a server that is %s is never replaced for that", async (status) => {
    const davit = await running();
    davit.server("dev-general-1").status = status;
    davit.sandbox.kubernetes.setNotReady("dev-general-1");
    davit.clock.advance(HOUR);
    expect(await failureOf(repair("dev", davit.options))).toMatchObject({ code: "machine-unhealthy" });
    expect(machineChanges(await davit.plan())).toEqual([]);
  });

  test("it refuses when too many are unhealthy, and apply says that they are", async () => {
    const davit = await running();
    for (const name of ["dev-general-1", "dev-general-2"]) davit.sandbox.kubernetes.setNotReady(name);
    davit.clock.advance(HOUR);
    expect(await failureOf(repair("dev", davit.options))).toMatchObject({ code: "pool-unhealthy" });
    await replace("dev", ["general"], davit.options);
    await davit.expectWhole();
  });

  test("a machine that was stopped for long gets its time to come back once it is started", async () => {
    const davit = await running(pool({ replicas: 1 }));
    davit.server("dev-general-1").status = "SHUTOFF";
    const slow = davit.sandbox.kubernetes.setNotReady("dev-general-1");
    davit.clock.advance(HOUR);
    const onProgress = ({ title }) => title === "await dev-general-1" && slow.remove();
    expect(summary(await repair("dev", { ...davit.options, onProgress }))).toContain("update machine dev-general-1");
  });

  test("it never takes up a version that no run has checked against the cluster", async () => {
    const davit = await running(pool({ replicas: 1 }));
    await davit.apply(version("v1.36.4"), { until: "prerequisites" });
    const { machines } = await replace("dev", ["general"], davit.options);
    expect(machines.map((each) => each.version)).toEqual(["v1.34.3", "v1.34.3"]);
  });

  test("with the quorum lost it starts stopped machines, and replaces none on no answer", async () => {
    const davit = await running(HA);
    for (const name of ["dev-control-plane-1", "dev-control-plane-2"]) davit.server(name).status = "SHUTOFF";
    davit.clock.advance(HOUR);
    const names = davit.serverNames();
    await repair("dev", davit.options);
    expect([davit.serverNames(), davit.cluster().hasQuorum]).toEqual([names, true]);

    await davit.deleteByHand("dev-control-plane-1", "dev-control-plane-2");
    await failureOf(repair("dev", davit.options));
    expect(davit.serverNames()).toEqual(names.slice(2));
  });
});

describe("init happens once", () => {
  test("while it is unknown whether it did, no second init machine is made", async () => {
    const davit = await harness({ spec: HA });
    davit.sandbox.kubernetes.neverJoin({ name: "dev-control-plane-1" });
    await davit.apply({}, { until: "servers" });
    await (await davit.byHand()).nova(`DELETE /servers/${davit.server("dev-control-plane-1").id}`);
    davit.clock.advance(MINUTE);
    expect(await failureOf(davit.apply())).toMatchObject({ code: "init-unknown" });
  });

  test("workers that may be in use are replaced only once Kubernetes answers, and drained", async () => {
    const davit = await harness({ spec: pool({ replicas: 1 }) });
    davit.sandbox.kubernetes.settings.delays.init = 8000;
    await davit.apply({}, { until: "servers" });
    expect((await davit.plan(pool({ replicas: 1, flavor: "m1.large" }))).problems).toContainEqual(
      expect.objectContaining({
        code: "machines-postponed",
        message: expect.stringContaining("delete dev-general-1"),
      }),
    );
    const titles = (await davit.apply(pool({ replicas: 1, flavor: "m1.large" }))).timeline.map(({ title }) => title);
    expect(titles.indexOf("await the Kubernetes API")).toBe(0);
    expect(davit.serverNames()).toEqual(["dev-control-plane-1", "dev-general-2"]);
  });

  test("an init machine that never ran is no cluster, and the next apply starts over", async () => {
    const davit = await harness({ spec: HA });
    davit.sandbox.faults.failServer({ name: "dev-control-plane-1" });
    await failureOf(davit.apply());
    expect((await davit.apply()).machines.map(({ node }) => node)).toEqual(Array(5).fill("Ready"));
    expect(davit.sandbox.kubernetes.breaches).toEqual([]);
  });
});

describe("backups", () => {
  const note = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "note" } };
  const notes = (davit) =>
    davit
      .cluster()
      .objects("ConfigMap")
      .filter(({ metadata }) => metadata.name === "note");

  test.each([
    ["loadBalancer", 3],
    ["node", 1],
  ])(
    "behind a %s, restore rebuilds a lost control plane at the same endpoint, and the workers carry on",
    async (type, replicas) => {
      const davit = await running({ endpoint: { type }, controlPlane: { replicas } });
      davit.cluster().apply(note);
      const before = await davit.status();
      expect(codesOf(await backup("dev", davit.options))).toEqual(["backup-key-in-store"]);
      await davit.deleteByHand(...davit.serverNames().slice(0, replicas));
      expect(await failureOf(davit.apply())).toMatchObject({ code: "control-plane-lost" });
      expect(codesOf(await davit.status())).toEqual(["control-plane-lost"]);

      const { endpoint, machines } = await restore("dev", davit.options);

      expect(endpoint).toEqual(before.endpoint);
      expect(before.machines.slice(replicas)).toMatchObject(machines.slice(replicas));
      expect(notes(davit)).toHaveLength(1);
      await davit.expectSettled();
    },
  );

  test("a worker that is newer than the backup is rebooted, so that it registers again", async () => {
    const davit = await running();
    await backup("dev", davit.options);
    await replace("dev", ["dev-general-1"], davit.options);
    const worker = davit.server("dev-general-3").id;
    const { machines } = await restore("dev", davit.options);
    expect(machines).toContainEqual(expect.objectContaining({ id: worker, node: "Ready" }));
    await davit.expectSettled();
  });

  test("a backup brings a lost store's keys back without touching the cluster", async () => {
    const davit = await running();
    const { data, identity } = await backup("dev", davit.options);
    const state = `${davit.folder}/new`;
    davit.sandbox.requests.length = 0;
    await restore("dev", { ...davit.options, state, from: data, identities: [identity.reveal()], keysOnly: true });
    expect(davit.writes()).toEqual([]);
    await davit.expectSettled({}, { state });
  });

  test("a restore waits out an etcd that has answered once and then falls silent", async () => {
    const davit = await running();
    await backup("dev", davit.options);
    let refusals: number | undefined;
    davit.sandbox.faults.intercept(({ path }, phase) => {
      if (phase === "after" && path.endsWith("/member/list")) refusals ??= 2;
      if (phase !== "before" || !path.endsWith("/maintenance/status") || !refusals) return undefined;
      refusals--;
      return { status: 503 };
    });

    expect(await restore("dev", davit.options)).toMatchObject({ applied: true });
    expect(refusals).toBe(0);
  });

  test("a whole restore works with the store lost, however long its approval takes", async () => {
    const davit = await running({ workers: [] });
    const { data, identity } = await backup("dev", davit.options);
    const approve = () => davit.clock.sleep(MINUTE).then(() => true);
    const lost = { state: `${davit.folder}/new`, from: data, identities: [identity.reveal()], approve };
    expect((await restore("dev", { ...davit.options, ...lost })).machines).toMatchObject([{ node: "Ready" }]);
  });

  test("another cluster's backup is refused", async () => {
    const davit = await running();
    const { data, identity } = await backup("dev", davit.options);
    await davit.apply({ name: "other" }, { until: "prerequisites" });
    const attempt = restore("other", { ...davit.options, from: data, identities: [identity.reveal()] });
    expect(await failureOf(attempt)).toMatchObject({ code: "backup-mismatch" });
  });

  test("a cluster moves to another store with its backups", async () => {
    const davit = await running();
    await backup("dev", davit.options);
    const state = `${davit.folder}/shared`;
    expect((await moveState("dev", state, davit.options)).entries).toHaveLength(2);
    await davit.expectSettled({}, { state });
    expect(await failureOf(davit.apply())).toMatchObject({ code: "keys-missing" });
  });
});

test("logs gives a machine's console, and suggests a name for a wrong one", async () => {
  const davit = await running();
  expect((await logs("dev", "general-1", davit.options)).log).toContain("davit: done");
  const { problems } = await failureOf(logs("dev", "dev-genral-1", davit.options));
  expect(problems[0].hint).toContain("dev-general-1");
});
