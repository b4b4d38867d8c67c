import { describe, expect, test } from "vitest";
import { cloudClusterName } from "../src/addons/catalog/names.ts";
import { DAY, HOUR, MINUTE } from "../src/base/clock.ts";
import { failure } from "../src/base/problems.ts";
import { backup } from "../src/lifecycle/backup.ts";
import { listBackups, purgeBackups } from "../src/lifecycle/backups.ts";
import { moveState } from "../src/lifecycle/move-state.ts";
import { repair, replace } from "../src/lifecycle/repair.ts";
import { createIdentity, recipientOf } from "../src/store/age.ts";
import { folderStore } from "../src/store/folder.ts";
import { readTombstone } from "../src/store/tombstone.ts";
import { openWhole } from "./support/backups.ts";
import { codesOf, failureOf, summary } from "./support/cluster-file.ts";
import { HA, harness } from "./support/harness.ts";

async function running(spec = {}) {
  const davit = await harness({ spec: { workers: [], ...spec } });
  await davit.apply();
  const store = folderStore(davit.options.state);
  const backups = async (options) => (await listBackups("dev", { ...davit.options, ...options })).backups;
  /** A user's own store of five methods, with no room for a backup. */
  const full = {
    ...store,
    async write(id, entry, data) {
      if (entry.endsWith(".age")) throw failure("store-unwritable", "It is full.", { hint: "Make room." });
      await store.write(id, entry, data);
    },
  };
  return { ...davit, store, backups, full, id: (await store.clusterIDs())[0] };
}

describe("before a control-plane machine is removed", () => {
  test("a backup is a row of the plan, stops the change if it fails, and can be skipped", async () => {
    const davit = await running();
    const replacing = (options) => replace("dev", ["control-plane"], { ...davit.options, ...options });

    const { problems } = await failureOf(replacing({ state: davit.full }));
    expect(problems).toMatchObject([{ code: "backup-not-taken", hint: expect.stringContaining("--no-backup") }]);
    expect(davit.serverNames()).toEqual(["dev-control-plane-1"]);

    expect(summary(await replacing({ backup: false }))).not.toContain("create backup dev");
    expect(await davit.backups()).toEqual([]);
    expect(summary(await replacing())).toContain("create backup dev");
    expect(await davit.backups()).toMatchObject([{ before: "change" }]);
  });

  test("a backup that fails does not hold up the repair of a machine that is lost", async () => {
    const davit = await running(HA);
    await (await davit.byHand()).nova(`DELETE /servers/${davit.server("dev-control-plane-2").id}`);
    davit.clock.advance(MINUTE);

    const outcome = await repair("dev", { ...davit.options, state: davit.full });

    expect(codesOf(outcome)).toContain("backup-not-taken");
    expect(outcome.machines.map(({ node }) => node)).toEqual(["Ready", "Ready", "Ready"]);
  });
});

test("apply takes a backup that is due, and status tells the newest one's age and when one is overdue", async () => {
  const davit = await running({ backup: { every: "1d" } });
  expect(summary(await davit.apply())).toEqual(["create backup dev"]);
  davit.clock.advance(HOUR);
  await davit.expectSettled();
  const fresh = await davit.status();
  expect([codesOf(fresh), Math.floor(fresh.lastBackup.age / HOUR)]).toEqual([[], 1]);

  davit.clock.advance(DAY);

  expect(codesOf(await davit.status())).toEqual(["backup-overdue"]);
  await davit.apply();
  expect(await davit.backups()).toMatchObject([{ before: null }, { before: null }]);
});

test("the key that comes with a backup opens it, also where the file names recipients", async () => {
  const own = await createIdentity();
  const davit = await running({ backup: { recipients: [await recipientOf(own)] } });
  const { data, identity } = await backup("dev", davit.options);

  const { record } = await openWhole(data, [identity]);
  expect((await openWhole(data, [own])).record).toEqual(record);
  await expect(openWhole(data, [record.keys.backupIdentity])).rejects.toMatchObject({ code: "backup-key-mismatch" });
});

describe("destroy", () => {
  test("takes a backup, whose key stays with it through a move, until both are purged", async () => {
    const davit = await running();
    await backup("dev", davit.options);
    davit.clock.advance(MINUTE);
    expect(await failureOf(purgeBackups("dev", davit.options))).toMatchObject({ code: "backups-in-use" });

    expect(summary(await davit.destroy())).toContain("create backup dev");
    const state = folderStore(`${davit.folder}/shared`);
    await moveState("dev", state, davit.options);

    const kept = await davit.backups({ state });
    expect(kept).toMatchObject([{ before: null }, { before: "destroy", destroyed: true }]);
    const { backupIdentity } = await readTombstone(state, davit.id);
    for (const { entry } of kept) await openWhole(await state.read(davit.id, entry), [backupIdentity]);
    expect(String(await state.read(davit.id, "tombstone.json"))).not.toContain("PRIVATE KEY");

    expect(await purgeBackups("dev", { state, approve: () => false })).toMatchObject({ applied: false });
    expect(await failureOf(purgeBackups(undefined, { state }))).toMatchObject({ code: "backup-not-found" });
    expect((await purgeBackups("dev", { state })).backups).toEqual(kept);
    expect([await state.clusterIDs(), await davit.store.clusterIDs()]).toEqual([[], []]);
  });

  test("asks a silent API once, says so, and goes on", async () => {
    const davit = await running();
    let asked = 0;
    davit.sandbox.faults.intercept(({ path }, phase) => {
      if (path !== "/readyz" || phase !== "before") return undefined;
      asked++;
      return "drop";
    });

    expect(codesOf(await davit.destroy())).toEqual(["backup-not-taken"]);
    expect([asked, davit.sandbox.inventory()]).toEqual([1, davit.before]);
  });

  test("with --delete-volumes deletes those that an earlier destroy has kept, and no other cluster's", async () => {
    const davit = await harness();
    await davit.apply({}, { until: "prerequisites" });
    const store = folderStore(davit.options.state);
    const [id] = await store.clusterIDs();
    const { volumes } = (await davit.client()).cinder;
    for (const [name, owner] of Object.entries({ own: id, other: "0123456789ab" }))
      await volumes.create({
        name,
        size: 1,
        metadata: { "cinder.csi.openstack.org/cluster": cloudClusterName("dev", owner) },
      });
    expect(codesOf(await davit.destroy())).toEqual(["volumes-kept"]);

    const outcome = await davit.destroy({}, { deleteVolumes: true });

    expect(summary(outcome)).toEqual(["delete persistentVolume own"]);
    expect(davit.sandbox.state.volumes.map(({ name }) => name)).toEqual(["other"]);
    expect({ ...davit.sandbox.inventory(), volumes: [] }).toEqual({ ...davit.before, volumes: [] });
    expect(await store.clusterIDs()).toEqual([]);
  });
});

test("an apply that makes a lost cluster anew keeps the key to the old one's backups", async () => {
  const davit = await running();
  const { data } = await backup("dev", davit.options);
  await davit.destroy({}, { state: `${davit.folder}/other` });

  await davit.apply({}, { until: "prerequisites" });

  const { backupIdentity } = await readTombstone(davit.store, davit.id);
  expect((await openWhole(data, [backupIdentity])).record.id).toBe(davit.id);
});
