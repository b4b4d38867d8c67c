import { createHash, randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { failure } from "../../src/base/problems.ts";
import { chunksOf, readAll } from "../../src/base/stream.ts";
import { listStoredBackups, saveBackup } from "../../src/store/backup.ts";
import { folderStore } from "../../src/store/folder.ts";
import { moveCluster } from "../../src/store/move.ts";
import { findRecords, readRecord, removeRecord, writeRecord } from "../../src/store/records.ts";
import type { Store } from "../../src/store/store.ts";
import { sampleRecord, scratchFolder } from "./store-samples.ts";

const bytes = (text: string) => Buffer.from(text);
const digest = (data?: Uint8Array) => data && createHash("sha256").update(data).digest("hex");

/** What every store does. `open` gives a new, empty one each time. */
export function storeContract(open: () => Promise<Store>) {
  test("a new store is empty, and removing from it is no error", async () => {
    const store = await open();
    await store.remove("c1", "a");

    expect(await store.read("c1", "a")).toBeUndefined();
    expect(await store.entries("c1")).toEqual([]);
    expect(await store.clusterIDs()).toEqual([]);
  });

  test("an entry comes back byte for byte, whether it grows or shrinks", async () => {
    const store = await open();
    for (const size of [0, 1, 2_500_000, 1_200_000, 300]) {
      const data = randomBytes(size);
      await store.write("c1", "Backup-1.x_y", data);

      expect(digest(await store.read("c1", "Backup-1.x_y"))).toBe(digest(data));
      expect(await store.entries("c1")).toEqual(["Backup-1.x_y"]);
    }
  });

  test("an entry is the same whether it is streamed or not, and a stream that fails leaves the old one", async () => {
    const store = await open();
    expect(await store.streams.read("c1", "a")).toBeUndefined();
    for (const data of [randomBytes(4_500_000), randomBytes(0), randomBytes(300)]) {
      await store.streams.write("c1", "a", () => chunksOf(data));

      expect(digest(await store.read("c1", "a"))).toBe(digest(data));
      expect(digest(await readAll(await store.streams.read("c1", "a")))).toBe(digest(data));
    }
    async function* cut() {
      yield randomBytes(1_100_000);
      throw failure("etcd-failed", "It was cut.", { hint: "Try again." });
    }

    await expect(store.streams.write("c1", "a", cut)).rejects.toMatchObject({ code: "etcd-failed" });
    expect(await store.read("c1", "a")).toHaveLength(300);
  });

  test("clusters and entries with similar names are kept apart", async () => {
    const store = await open();
    await store.write("prod", "2-a", bytes("one"));
    await store.write("prod-2", "a", bytes("two"));
    await store.write("prod-2", "ab", bytes("three"));
    expect(await store.clusterIDs()).toEqual(["prod", "prod-2"]);
    expect(await store.entries("prod")).toEqual(["2-a"]);

    await store.remove("prod", "2-a");
    await store.remove("prod-2", "a");

    expect(await store.clusterIDs()).toEqual(["prod-2"]);
    expect(await store.entries("prod-2")).toEqual(["ab"]);
    expect(await store.read("prod", "2-a")).toBeUndefined();
  });

  test("two stores share nothing", async () => {
    const [one, other] = [await open(), await open()];
    await one.write("c1", "a", bytes("one"));

    expect(await other.clusterIDs()).toEqual([]);
    expect(await other.read("c1", "a")).toBeUndefined();
  });

  test("of writes that race, readers see one whole", async () => {
    const store = await open();
    const versions = [1, 2, 3].map((fill) => Buffer.alloc(1_100_000, fill));
    await store.write("c1", "a", versions[0]);

    const reads = [store.read("c1", "a"), store.read("c1", "a")];
    await Promise.all(versions.map((data) => store.write("c1", "a", data)));

    for (const data of [...(await Promise.all(reads)), await store.read("c1", "a")]) {
      expect(versions.map(digest)).toContain(digest(data));
    }
  });

  test.each(["", "..", "../x", "a/b", "a\\b", ".hidden", "a,b=c", "a?b"])("the name %j is refused", async (name) => {
    const store = await open();
    const refusal = { code: "store-name-invalid" };

    await expect(async () => store.write(name, "a", bytes("x"))).rejects.toMatchObject(refusal);
    await expect(async () => store.read("c1", name)).rejects.toMatchObject(refusal);
    await expect(async () => store.remove("c1", name)).rejects.toMatchObject(refusal);
  });

  test("a cluster moves in and out with its keys and backups", async () => {
    const [laptop, store] = [folderStore(scratchFolder()), await open()];
    await writeRecord(laptop, sampleRecord());
    const backup = await saveBackup(laptop, "c1", () => chunksOf(bytes("sealed")), {
      takenAt: Date.UTC(2026, 0, 2),
      keep: 7,
    });

    await moveCluster(laptop, store, "c1");
    expect(await laptop.clusterIDs()).toEqual([]);
    expect(await findRecords(store, "dev")).toEqual([sampleRecord()]);

    await moveCluster(store, laptop, "c1");
    expect(await store.clusterIDs()).toEqual([]);
    expect((await readRecord(laptop, "c1"))?.keys.ca.private.reveal()).toBe("FAKE-SECRET ca of c1");
    expect(await laptop.read("c1", backup)).toEqual(bytes("sealed"));
  });

  test("backups outlive the record", async () => {
    const store = await open();
    await writeRecord(store, sampleRecord());
    const entry = await saveBackup(store, "c1", () => chunksOf(bytes("sealed")), {
      takenAt: 1_700_000_000_123,
      keep: 7,
    });

    await removeRecord(store, "c1");

    expect(await findRecords(store, "dev")).toEqual([]);
    expect(await listStoredBackups(store, "c1")).toEqual([{ entry, takenAt: 1_700_000_000_123 }]);
  });
}
