// Changes that running machines take.
import { expect, test } from "vitest";
import { MINUTE } from "../src/base/clock.ts";
import { listBackups } from "../src/lifecycle/backups.ts";
import { withSSHAccess } from "../src/lifecycle/ssh.ts";
import { failureOf, summary } from "./support/cluster-file.ts";
import { HA, harness } from "./support/harness.ts";
import { momentsOf } from "./support/outline.ts";

const KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";
const kubelet = (extraArgs) => ({ machineDefaults: { kubelet: { extraArgs } } });
const ETCD = { kubernetes: { etcd: { extraArgs: { "quota-backend-bytes": "4000000000" } } } };

async function running(spec = {}) {
  const davit = await harness({ spec });
  await davit.apply();
  davit.sandbox.requests.length = 0;
  const machines = () => Object.values(davit.sandbox.state.kubernetes.machines);
  return {
    ...davit,
    machines,
    ids: () => davit.sandbox.state.servers.map(({ id }) => id).sort(),
    /** Such as `start general-1`. */
    verbs: () =>
      davit.writes().flatMap(({ path }) => {
        const [, name, verb] = /^\/machines\/dev-(.*)\/change\/(\w+)/.exec(path) ?? [];
        return verb ? `${verb} ${name}` : [];
      }),
    kubeadmConfig: () =>
      JSON.stringify(
        davit.sandbox.kubernetes
          .cluster("dev")
          .objects("ConfigMap")
          .find(({ metadata }) => metadata.name === "kubeadm-config"),
      ),
  };
}

test("the control plane goes one by one, then the first worker, and then as many as the pool allows", async () => {
  const davit = await running({ ...HA, workers: [{ name: "general", replicas: 4, maxUnavailable: 2 }] });
  const ids = davit.ids();
  const changed = { ...kubelet({ v: "2" }), kubernetes: { ...ETCD.kubernetes, version: "v1.34.4" } };
  await davit.apply(changed);

  const [alone, together] = [davit.verbs().slice(0, 8), davit.verbs().slice(8)];
  const first = ["control-plane-1", "control-plane-2", "control-plane-3", "general-1"];
  expect(alone).toEqual(first.flatMap((name) => [`start ${name}`, `confirm ${name}`]));
  expect(together.map((each) => each.split(" ")[0]).join(" ")).toBe("start start confirm confirm start confirm");
  expect(davit.ids()).toEqual(ids);
  expect(davit.sandbox.kubernetes.cluster("dev").nodes.map(({ version }) => version)).toEqual(Array(7).fill("v1.34.4"));
  expect(davit.kubeadmConfig()).toMatch(/v1\.34\.4.*quota-backend-bytes/s);
  expect(davit.sandbox.kubernetes.breaches).toEqual([]);
  await davit.expectSettled(changed);
});

test("each change that restarts etcd has a backup of its own before it", async () => {
  const davit = await running();
  const etcd = (count) => ({ kubernetes: { etcd: { extraArgs: { "snapshot-count": count } } } });
  expect(summary(await davit.plan(kubelet({ v: "2" })))).not.toContain("create backup dev");

  for (const count of ["1000", "2000", "3000"]) await davit.apply(etcd(count));

  expect((await listBackups("dev", davit.options)).backups.map(({ before }) => before)).toEqual(
    Array(3).fill("change"),
  );
});

test.each([
  ["kubelet", kubelet({ typo: "1" })],
  ["kube-apiserver", { kubernetes: { apiServer: { extraArgs: { typo: "1" } } } }],
])("a flag that %s refuses stops the run at the first machine, which is as it was", async (component, typo) => {
  const davit = await running(HA);
  davit.sandbox.kubernetes.rejectFlag("typo");
  const { code, message } = await failureOf(davit.apply(typo));
  expect(code).toBe("change-failed");
  expect(message).toMatch(new RegExp(`dev-control-plane-1 has rolled back.*${component} .*unknown flag: --typo`, "s"));
  expect(davit.verbs()).toEqual(["start control-plane-1"]);
  expect(davit.kubeadmConfig()).not.toContain("typo");
  expect(summary(await davit.plan()).filter((each) => each.includes("machine"))).toEqual([]);
});

test("a machine that cannot be reached fails the run after the others are done, and is the next run's", async () => {
  const davit = await running();
  const changed = { machineDefaults: { sshAuthorizedKeys: [KEY] } };
  const { ssh } = davit.machines().find(({ name }) => name === "dev-general-1").userData;
  const authorized = ssh.authorized.splice(0);

  const { problems } = await failureOf(davit.apply(changed));
  expect(problems).toMatchObject([{ code: "machine-unreached", message: expect.stringContaining("dev-general-1") }]);
  expect(summary(await davit.plan(changed))).toEqual(["update machine dev-general-1"]);

  ssh.authorized.push(...authorized);
  await davit.apply(changed);
  for (const { userData } of davit.machines()) expect(userData.ssh.authorized).toContainEqual({ key: KEY });
  await davit.expectSettled(changed);
});

test("no member of etcd restarts while another is down", async () => {
  const davit = await running({ ...HA, workers: [] });
  await (await davit.client()).nova.servers.stop(davit.server("dev-control-plane-3").id);
  davit.clock.advance(10 * MINUTE);
  expect((await failureOf(davit.apply(ETCD))).message).toContain("dev-control-plane-3 is stopped");
  expect(davit.verbs()).toEqual([]);
  expect(summary(await davit.plan(ETCD)).filter((each) => each.startsWith("update machine"))).toHaveLength(3);
});

test("a machine that is not confirmed undoes the change, and never counts as done", async () => {
  const davit = await running({ workers: [] });
  const fault = davit.sandbox.faults.intercept(({ path }, phase) =>
    phase === "before" && path.endsWith("/confirm") ? "drop" : undefined,
  );
  expect(await failureOf(davit.apply(kubelet({ v: "2" })))).toMatchObject({ code: "change-failed" });
  fault.remove();
  expect(summary(await davit.plan(kubelet({ v: "2" })))).toEqual(["update machine dev-control-plane-1"]);
  expect(davit.machines()[0].userData.node.kubeletArgs).not.toHaveProperty("v");
});

test("wherever a change is cut off, the next apply finishes it or, with the file put back, takes it back", async () => {
  const davit = await running({ ...HA, workers: [] });
  const ids = davit.ids();
  const changed = { ...ETCD, ...kubelet({ v: "2" }) };
  const { moments } = await momentsOf(davit, () => davit.apply(changed));
  expect(moments.length).toBeGreaterThan(12);
  for (const { title, rewind } of moments) {
    for (const [file, v] of [
      [changed, "2"],
      [{}, undefined],
    ]) {
      rewind();
      await davit.apply(file).catch((cause) => expect.fail(`${title}: ${cause.stack}`));
      // What was not confirmed would undo itself meanwhile.
      davit.clock.advance(5 * MINUTE);
      expect(davit.sandbox.kubernetes.breaches, title).toEqual([]);
      expect(
        davit.machines().map(({ userData }) => userData.node.kubeletArgs.v),
        title,
      ).toEqual(Array(3).fill(v));
      expect(davit.kubeadmConfig().includes("quota-backend-bytes"), title).toBe(file === changed);
      expect(JSON.stringify(davit.sandbox.state.servers), title).not.toContain("davit.v1.changing");
      expect(davit.ids(), title).toEqual(ids);
    }
  }
});

test("a node with no pod on its own network is reached through one that is gone afterwards", async () => {
  const davit = await running({ kubernetes: { kubeProxy: "none" }, addons: { cni: "none", cloudController: "none" } });
  await davit.apply(kubelet({ v: "2" }));
  expect(davit.verbs()).toContain("confirm general-2");
  expect(davit.writes().filter(({ body }) => body.includes("davit-shell-"))).toHaveLength(2);
  expect(await withSSHAccess("dev", "general-1", davit.options, ({ hostKey }) => hostKey)).toMatch(/^ssh-ed25519 /);
  const pods = davit.sandbox.kubernetes.cluster("dev").objects("Pod");
  expect(pods.filter(({ metadata }) => metadata.name.startsWith("davit-shell") && !metadata.deletionTimestamp)).toEqual(
    [],
  );
});
