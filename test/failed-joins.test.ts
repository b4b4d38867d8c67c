import { describe, expect, test } from "vitest";
import { MINUTE, SECOND } from "../src/base/clock.ts";
import { repair } from "../src/lifecycle/repair.ts";
import { restore } from "../src/lifecycle/restore.ts";
import { codesOf, failureOf, summary } from "./support/cluster-file.ts";
import { running } from "./support/running.ts";

const small = (replicas, more = {}) => ({
  controlPlane: { replicas, update: "replace", ...more },
  workers: [],
  health: { joinTimeout: "30s" },
});
const mistyped = (component) => ({ kubernetes: { [component]: { extraArgs: { "max-request-inflight": "800" } } } });
const TYPO = mistyped("apiServer");

const kubeadmConfig = (davit) =>
  davit
    .cluster()
    .objects("ConfigMap")
    .find(({ metadata }) => metadata.name === "kubeadm-config").data.ClusterConfiguration;

/** Ends an apply as Ctrl-C would, once the new machine has a vote. */
async function interruptAtVote(davit, changes) {
  const voters = () => davit.cluster().members.filter(({ learner }) => !learner).length;
  const [before, interrupt] = [voters(), new AbortController()];
  const fault = davit.sandbox.faults.intercept(() => void (voters() > before && interrupt.abort(new Error("stop"))));
  await expect(davit.apply(changes, { signal: interrupt.signal })).rejects.toThrow("stop");
  fault.remove();
}

async function expectPutBack(davit, servers) {
  await davit.apply();
  expect(davit.serverNames()).toEqual(servers);
  await davit.expectWhole();
  expect(kubeadmConfig(davit)).not.toContain("max-request-inflight");
}

describe.each([1, 3])("with %i in the control plane", (replicas) => {
  test.each(["noMember", "unstartedMember", "learner", "voterWithoutNode", "crashingAPIServer", "crashingScheduler"])(
    "a join that ends in %s gets no traffic, and is undone by the old file",
    async (failure) => {
      const davit = await running(small(replicas));
      const old = davit.serverNames();
      const members = davit.watch(() => davit.sandbox.state.members.length);
      davit.sandbox.kubernetes.failJoin(failure);
      expect(codesOf(await failureOf(davit.apply(TYPO)))).toContain("join-failed");

      await expectPutBack(davit, old);
      expect(new Set(members)).toEqual(new Set([replicas]));
      expect(davit.sandbox.kubernetes.breaches).toEqual([]);
    },
  );

  test("a member with no Node is known to be alive, and is removed", async () => {
    const davit = await running(small(replicas));
    const old = davit.serverNames();
    davit.sandbox.kubernetes.rejectFlag("max-request-inflight");
    await interruptAtVote(davit, TYPO);
    expect((await davit.status()).machines.at(-1)).toMatchObject({ node: "Absent", etcd: "member" });
    await expectPutBack(davit, old);
    expect(davit.sandbox.kubernetes.breaches).toEqual([]);
  });
});

test.each(["etcd", "controllerManager"])("a mistyped flag of %s can be corrected too", async (component) => {
  const davit = await running(small(1));
  davit.sandbox.kubernetes.rejectFlag("max-request-inflight");
  expect(await failureOf(davit.apply(mistyped(component)))).toMatchObject({ code: "join-failed" });
  const corrected = { kubernetes: { [component]: { extraArgs: { v: "2" } } } };
  await davit.apply(corrected);
  expect(davit.serverNames()).toEqual(["dev-control-plane-3"]);
  await davit.expectWhole(corrected);
});

test("with no surge, the old file makes up for the machine that had gone", async () => {
  const davit = await running(small(3, { maxSurge: 0 }));
  davit.sandbox.kubernetes.rejectFlag("max-request-inflight");
  await failureOf(davit.apply(TYPO));
  await expectPutBack(davit, ["dev-control-plane-2", "dev-control-plane-3", "dev-control-plane-5"]);
});

test.each(["voterWithoutNode", "crashingAPIServer"])("an upgrade that ends in %s can be put back", async (failure) => {
  const davit = await running(small(1));
  davit.sandbox.kubernetes.failJoin(failure);
  await interruptAtVote(davit, { kubernetes: { version: "v1.35.8" } });
  await expectPutBack(davit, ["dev-control-plane-1"]);
  expect(kubeadmConfig(davit)).toContain("v1.34.3");
});

test("kubeadm-config is put back even if no machine was made", async () => {
  const davit = await running(small(1));
  const interrupt = new AbortController();
  const written = () => kubeadmConfig(davit).includes("max-request-inflight");
  const fault = davit.sandbox.faults.intercept(() => void (written() && interrupt.abort()));
  await failureOf(davit.apply(TYPO, { signal: interrupt.signal }));
  fault.remove();
  expect(summary(await davit.plan())).toContain("update configMap kubeadm-config");
  await expectPutBack(davit, ["dev-control-plane-1"]);
});

test("repair replaces a member with no Node", async () => {
  const davit = await running(small(1));
  davit.sandbox.kubernetes.failJoin("voterWithoutNode");
  await interruptAtVote(davit, small(3));
  davit.clock.advance(MINUTE);
  await repair("dev", davit.options);
  await davit.expectWhole(small(3));
});

test("a fourth member that is deleted once it has a vote costs no quorum, and the old file removes it", async () => {
  const davit = await running(small(3));
  const old = davit.serverNames();
  await interruptAtVote(davit, small(5));
  await (await davit.byHand()).nova(`DELETE /servers/${davit.server("dev-control-plane-4").id}`);
  davit.clock.advance(MINUTE);
  await expectPutBack(davit, old);
  expect(davit.sandbox.kubernetes.breaches).toEqual([]);
});

describe("of two members, the new one dies", () => {
  async function deleteNewServer(davit, wait = MINUTE) {
    await (await davit.byHand()).nova(`DELETE /servers/${davit.server("dev-control-plane-2").id}`);
    davit.clock.advance(wait);
  }

  test("after a failed apply it has no vote, so its loss costs nothing", async () => {
    const davit = await running(small(1));
    davit.sandbox.kubernetes.rejectFlag("max-request-inflight");
    await failureOf(davit.apply(TYPO));
    for (const _ of [1, 2, 3]) {
      davit.clock.advance(10 * MINUTE);
      expect(davit.cluster().members).toHaveLength(1);
    }
    await deleteNewServer(davit);
    await expectPutBack(davit, ["dev-control-plane-1"]);
    expect(davit.sandbox.kubernetes.breaches).toEqual([]);
  });

  test("one that lost its vote joins at the next apply, once the cause is gone", async () => {
    const davit = await running(small(1));
    const cause = davit.sandbox.kubernetes.rejectFlag("max-request-inflight");
    await failureOf(davit.apply(TYPO));
    cause.remove();
    davit.clock.advance(10 * MINUTE);
    await davit.apply(TYPO);
    expect(davit.serverNames()).toEqual(["dev-control-plane-2"]);
  });

  test.each(["SHUTOFF", "ERROR"])("while it votes, a server in %s is started, and then removed", async (status) => {
    const davit = await running(small(1));
    davit.sandbox.kubernetes.failJoin("voterWithoutNode");
    await interruptAtVote(davit, TYPO);
    davit.server("dev-control-plane-2").status = status;
    expect(davit.cluster().hasQuorum).toBe(false);
    await expectPutBack(davit, ["dev-control-plane-1"]);
  });

  test.each(["voterWithoutNode", "crashingScheduler"])(
    "if it is deleted while it votes, after %s, the old one goes on alone with every write",
    async (failure) => {
      const davit = await running(small(1));
      davit.sandbox.kubernetes.failJoin(failure);
      await interruptAtVote(davit, small(3));
      davit.add({ apiVersion: "v1", kind: "Secret", metadata: { name: "last-write" } });
      await deleteNewServer(davit, 10 * SECOND);
      expect(davit.cluster().hasQuorum).toBe(false);

      await expectPutBack(davit, ["dev-control-plane-1"]);
      expect(
        davit
          .cluster()
          .objects("Secret")
          .map(({ metadata }) => metadata.name),
      ).toContain("last-write");
    },
  );

  test("one that comes back after the old one went on alone is no member, and the old file removes it", async () => {
    const davit = await running(small(1));
    await interruptAtVote(davit, small(3));
    for (const status of ["PAUSED", "ACTIVE"]) {
      davit.server("dev-control-plane-2").status = status;
      expect(davit.cluster().hasQuorum).toBe(status === "ACTIVE");
      davit.clock.advance(2 * MINUTE);
      davit.cluster();
    }
    expect(davit.cluster().members).toMatchObject([{ name: "dev-control-plane-1" }]);
    await expectPutBack(davit, ["dev-control-plane-1"]);
  });

  test("if the old one is rebooted before it has gone on alone, the plan points to restore, which works", async () => {
    const davit = await running(small(1));
    davit.sandbox.kubernetes.failJoin("voterWithoutNode");
    await interruptAtVote(davit, small(3));
    await deleteNewServer(davit, 10 * SECOND);
    await (await davit.client()).nova.servers.reboot(davit.server("dev-control-plane-1").id);
    davit.clock.advance(5 * MINUTE);
    expect(codesOf(await davit.plan())).toContain("quorum-at-stake");
    await restore(davit.file(), davit.options);
    await davit.expectWhole();
  });
});
