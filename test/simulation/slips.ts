// What people do by mistake, or because of one. Each begins with a cluster that is whole, and the life goes on from what it leaves.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { DAY } from "../../src/base/clock.ts";
import { repair } from "../../src/lifecycle/repair.ts";
import { hashOf } from "../../src/sandbox/kubernetes/tls.ts";
import { findRecords } from "../../src/store/records.ts";
import { failureOf } from "../support/cluster-file.ts";
import { copyOf } from "./store.ts";

const TYPO = "max-request-inflight";
const DATA = [
  { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } },
  { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "orders", namespace: "shop" }, spec: {} },
];

export const SLIPS = {
  /** The file is put back afterwards. */
  async mistype(life, { component }, trouble) {
    const cause = life.davit.sandbox.kubernetes.rejectFlag(TYPO);
    life.spec.kubernetes[component] = { extraArgs: { [TYPO]: "800" } };
    await life.run("apply", { ...trouble, rival: null });
    delete life.spec.kubernetes[component];
    await life.finish();
    cause.remove();
  },

  async staleStore(life, _, trouble) {
    const { davit, spec } = life;
    const [stale, old] = [{ ...davit.options, state: await copyOf(davit.options.state) }, structuredClone(spec)];
    spec.workers[0].replicas = spec.workers[0].replicas === 1 ? 0 : 1;
    await life.run("apply", trouble);
    await life.finish();
    davit.sandbox.requests.length = 0;
    for (const call of [() => repair("dev", stale), () => davit.apply(old, stale)])
      expect(await failureOf(call())).toMatchObject({ code: "store-stale" });
    expect(davit.writes(), "writes from a stale store").toEqual([]);
  },

  async emptyInput(life, _, trouble) {
    const file = join(life.davit.folder, "apps", "shop.yaml");
    mkdirSync(join(life.davit.folder, "apps"), { recursive: true });
    writeFileSync(file, DATA.map((object) => JSON.stringify(object)).join("\n---\n"));
    life.spec.addons = { manifests: ["apps"] };
    await life.finish();
    rmSync(file);
    await life.run("apply", trouble);
    await life.finish();
    for (const { kind, metadata } of DATA) {
      const names = life.davit.sandbox.kubernetes
        .cluster("dev")
        .objects(kind)
        .map((each) => each.metadata.name);
      expect(names, `each ${kind} after its folder was emptied`).toContain(metadata.name);
    }
  },

  /** A key has leaked. Wherever the rotation stops, the pool changes its size before it goes on. */
  async rotate(life, { later }, { kill, ...trouble }) {
    const { davit, spec } = life;
    const keys = async () => (await findRecords(davit.options.state, "dev"))[0].keys;
    const leaked = await keys();
    await life.run("rotate", { ...trouble, calm: true, kill: kill && { ...kill, nth: kill.nth + later } });
    spec.workers[0].replicas = spec.workers[0].replicas === 1 ? 2 : 1;
    await life.finish();
    const now = await keys();
    if (now.rotation || now.epoch === leaked.epoch) expect(await life.run("rotate", { calm: true })).toBeUndefined();
    await life.finish();
    const { ca, rotation } = await keys();
    expect([rotation, ca.public === leaked.ca.public], "what is left of the old keys").toEqual([undefined, false]);
    for (const { name, userData } of Object.values(davit.sandbox.state.kubernetes.machines))
      if (userData.node) expect(userData.node.keyring.trusts, `what ${name} trusts`).toEqual([hashOf(ca.public)]);
  },

  async yearPasses({ davit, spec }) {
    davit.clock.advance(400 * DAY);
    expect(await davit.status(spec), "the cluster in its second year").toMatchObject({ healthy: true });
    await davit.expectSettled(spec);
  },
};
