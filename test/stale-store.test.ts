import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { backup } from "../src/lifecycle/backup.ts";
import { repair, replace } from "../src/lifecycle/repair.ts";
import { restore } from "../src/lifecycle/restore.ts";
import { folderStore } from "../src/store/folder.ts";
import { findRecords, writeRecord } from "../src/store/records.ts";
import { codesOf, failureOf, summary } from "./support/cluster-file.ts";
import { harness } from "./support/harness.ts";

const TINY = { workers: [], addons: { cni: "none", cloudController: "none" } };
const GUARDED = { protect: true, endpoint: { allowedCIDRs: ["192.0.2.0/24"] } };

function copyOfStore({ folder, options }, name = "copy") {
  cpSync(options.state, join(folder, name), { recursive: true });
  return { ...options, state: join(folder, name) };
}

test("an older copy of the store changes nothing until it is told to catch up", async () => {
  const davit = await harness({ spec: TINY });
  await davit.apply({ workers: [{ name: "old", replicas: 1 }] });
  const stale = copyOfStore(davit);
  await davit.apply(GUARDED);

  davit.sandbox.requests.length = 0;
  for (const call of [() => repair("dev", stale), () => replace("dev", ["old"], stale), () => davit.apply({}, stale)])
    expect(await failureOf(call())).toMatchObject({ code: "store-stale" });
  expect(codesOf(await davit.status({}, stale))).toContain("store-stale");
  expect(await failureOf(davit.apply({}, { ...stale, catchUp: true }))).toMatchObject({ code: "cluster-protected" });
  expect(davit.writes()).toEqual([]);

  expect(summary(await davit.apply(GUARDED, { ...stale, catchUp: true }))).toEqual(["update record dev"]);
  expect(summary(await repair("dev", stale))).toEqual([]);
  expect(await failureOf(repair("dev", davit.options))).toMatchObject({ code: "store-stale" });
});

test("an older copy puts its record in no backup, and does not pass for newer once the cluster has been restored", async () => {
  const davit = await harness({ spec: TINY });
  await davit.apply();
  const older = copyOfStore(davit, "older");
  const { data, identity } = await backup("dev", davit.options);
  for (const keep of [2, 3]) await davit.apply({ backup: { keep } });
  const later = copyOfStore(davit, "later");

  for (const call of [() => backup("dev", older), () => davit.destroy({}, older)])
    expect(await failureOf(call())).toMatchObject({ code: "store-stale" });
  await davit.destroy({}, { ...older, backup: false });
  await restore("dev", { ...older, from: data, identities: [identity.reveal()] });

  expect(await failureOf(repair("dev", later))).toMatchObject({ code: "store-stale" });
  expect(summary(await repair("dev", older))).toEqual([]);
});

test("a run that died between store and anchor goes on, unless another copy has gone on meanwhile", async () => {
  const davit = await harness({ spec: TINY });
  await davit.apply({}, { until: "prerequisites" });
  const colleague = copyOfStore(davit);
  const tagged = (tag, more) => davit.apply({ tags: [tag] }, { until: "prerequisites", ...more });
  await davit.kill(2, "before", (more) => tagged("mine", more));
  const resumed = copyOfStore(davit, "resumed");

  expect(codesOf(await davit.plan({}, { ...resumed, until: "prerequisites" }))).not.toContain("store-stale");
  await tagged("theirs", colleague);

  const counts = [resumed, colleague].map(
    async ({ state }) => (await findRecords(folderStore(state), "dev"))[0].generation.count,
  );
  expect(await Promise.all(counts)).toEqual([3, 3]);
  expect(await failureOf(tagged("mine", resumed))).toMatchObject({ code: "store-stale" });
});

test("a plan that waits for approval does not undo what a colleague applies meanwhile", async () => {
  const davit = await harness({ spec: TINY });
  const early = { until: "prerequisites" };
  await davit.apply({}, early);
  const approve = async () => Boolean(await davit.apply({ endpoint: GUARDED.endpoint }, early));

  const refusal = await failureOf(davit.apply({ tags: ["a"] }, { ...early, approve }));

  expect(refusal).toMatchObject({ code: "plan-outdated" });
  await davit.expectSettled({ endpoint: GUARDED.endpoint }, early);
});

test("lifting protect is an apply of its own", async () => {
  const davit = await harness({ spec: { ...TINY, workers: [{ name: "general", replicas: 1 }] } });
  await davit.apply({ protect: true });
  const { nova } = await davit.byHand();
  await nova(`DELETE /servers/${davit.server("dev-general-1").id}`);
  davit.clock.advance(60_000);

  const refusal = await failureOf(davit.apply({ workers: [] }));
  expect(refusal).toMatchObject({ code: "cluster-protected", message: expect.stringContaining("changes workers") });
  expect(summary(await davit.apply())).toEqual(["update anchor dev"]);
  expect(summary(await davit.apply())).toContain("replace machine dev-general-1");
});

test("protect can be lifted from a cluster whose control plane is lost, so that it can be destroyed", async () => {
  const davit = await harness({ spec: TINY });
  await davit.apply({ protect: true });
  await (await davit.byHand()).nova(`DELETE /servers/${davit.server("dev-control-plane-1").id}`);
  davit.clock.advance(60_000);
  expect(await failureOf(davit.destroy())).toMatchObject({ code: "cluster-protected" });

  expect(summary(await davit.apply())).toEqual(["update anchor dev"]);

  expect(await failureOf(davit.apply())).toMatchObject({ code: "control-plane-lost" });
  await davit.destroy();
  expect(davit.sandbox.inventory()).toEqual(davit.before);
});

test("new machines get the contents that were applied, whatever has become of the checkout", async () => {
  const files = [{ path: "/etc/motd", contentFrom: { file: "checkout/motd" } }];
  const davit = await harness({ spec: { ...TINY, workers: [{ name: "general", replicas: 1, files }] } });
  const motd = join(davit.folder, "checkout/motd");
  mkdirSync(join(davit.folder, "checkout"));
  writeFileSync(motd, "as applied");
  await davit.apply();
  const hashOf = (name) => davit.server(name).metadata["davit.v1.shape.files"];
  const applied = hashOf("dev-general-1");

  writeFileSync(motd, "not applied");
  await replace("dev", ["general"], davit.options);
  expect(hashOf("dev-general-2")).toBe(applied);

  const older = copyOfStore(davit);
  const [record] = await findRecords(folderStore(older.state), "dev");
  await writeRecord(folderStore(older.state), { ...record, contents: undefined });
  expect(await failureOf(replace("dev", ["general"], older))).toMatchObject({ code: "content-not-applied" });

  rmSync(join(davit.folder, "checkout"), { recursive: true });
  await replace("dev", ["general"], davit.options);
  expect(hashOf("dev-general-3")).toBe(applied);
});
