import { createHash } from "node:crypto";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { generateIdentity } from "age-encryption";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { sampleRecord, scratchFolder } from "../../test/support/store-samples.ts";
import { encrypted } from "./encrypted.ts";
import { folderStore } from "./folder.ts";
import { moveCluster } from "./move.ts";
import { decodeRecord, encodeRecord } from "./record-format.ts";
import { findRecords, RECORD, readRecord, writeRecord } from "./records.ts";

const newStore = () => folderStore(scratchFolder());
const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url));

/** A record as another release would have written it, with a good checksum. */
function rewritten(change) {
  const file = JSON.parse(String(encodeRecord(sampleRecord())));
  change(file);
  file.sha256 = createHash("sha256").update(JSON.stringify(file.record)).digest("hex");
  return Buffer.from(JSON.stringify(file));
}

test("a record comes back with its secrets, which do not print", async () => {
  const store = newStore();
  await writeRecord(store, sampleRecord());

  const record = await readRecord(store, "c1");
  expect(record).toEqual(sampleRecord());
  expect(record.credentials[0].secret.reveal()).toBe("FAKE-SECRET credential of c1");
  expect(inspect(record, { depth: null })).not.toContain("FAKE-SECRET");
});

test("the first format still opens, plain and encrypted", async () => {
  const store = newStore();
  await store.write("c1", RECORD, fixture("record-v1.json.age"));
  const sealed = await readRecord(await encrypted(store, String(fixture("fake-key.txt"))), "c1");

  for (const record of [decodeRecord(fixture("record-v1.json"), "it"), sealed]) {
    expect(record).toMatchObject({ name: "dev", pinned: { endpointIP: "10.6.0.10" }, retired: { general: 3 } });
    expect(record.keys.etcdCA.private.reveal()).toBe("FAKE-SECRET etcd of c1");
  }
});

test("a field that was added since the record was written gets its default", () => {
  const older = rewritten((file) => delete file.record.cluster.spec.health);
  expect(decodeRecord(older, "it").cluster.spec.health.joinTimeout).toBe("20m");
});

test("a record that an editor saved with a byte order mark and CRLF still opens", () => {
  const saved = `\ufeff${String(encodeRecord(sampleRecord())).replaceAll("\n", "\r\n")}`;
  expect(decodeRecord(Buffer.from(saved), "it")).toEqual(sampleRecord());
});

test.each([
  ["cut short", "store-damaged", encodeRecord(sampleRecord()).subarray(0, 900)],
  ["edited", "store-damaged", Buffer.from(String(encodeRecord(sampleRecord())).replace("10.6.0.10", "10.6.0.11"))],
  ["another cluster's", "store-damaged", encodeRecord(sampleRecord("c2"))],
  ["of a newer format", "store-too-new", rewritten((file) => Object.assign(file, { version: 3 }))],
  ["with newer fields", "store-too-new", rewritten((file) => Object.assign(file.record.cluster.spec, { later: 1 }))],
])("a record that is %s is refused and left as it is", async (_, code, data) => {
  const store = newStore();
  await store.write("c1", RECORD, data);

  const refusal = await readRecord(store, "c1").catch((thrown) => thrown);
  expect(refusal.code).toBe(code);
  expect(inspect(refusal, { depth: null })).not.toContain("FAKE-SECRET");
  await expect(findRecords(store, "dev")).rejects.toMatchObject({ code });
  await expect(writeRecord(store, sampleRecord())).rejects.toMatchObject({ code });
  await expect(moveCluster(store, newStore(), "c1")).rejects.toMatchObject({ code });
  expect(await store.read("c1", RECORD)).toEqual(data);
});

test("no changed byte makes a record read as something else", () => {
  const original = encodeRecord(sampleRecord());
  fc.assert(
    fc.property(fc.nat(original.length - 1), fc.nat(255), (index, byte) => {
      const data = Buffer.from(original).fill(byte, index, index + 1);
      let outcome: string;
      try {
        outcome = String(encodeRecord(decodeRecord(data, "it")));
      } catch (thrown) {
        outcome = thrown.code;
      }
      expect([String(original), "store-damaged", "store-too-new"]).toContain(outcome);
    }),
    { numRuns: 300 },
  );
});

test("other clusters' damaged records do not hide those of a name", async () => {
  const store = newStore();
  for (const record of [sampleRecord("c1"), sampleRecord("c2"), sampleRecord("c3", "dev-2")]) {
    await writeRecord(store, record);
  }
  await store.write("c4", RECORD, encodeRecord(sampleRecord("c4", "prod")).subarray(0, 500));
  await store.write("c5", RECORD, Buffer.alloc(0));

  expect((await findRecords(store, "dev")).map(({ id }) => id)).toEqual(["c1", "c2"]);
});

test("a store opened with the wrong key does not pass for empty", async () => {
  const store = newStore();
  await writeRecord(await encrypted(store, await generateIdentity()), sampleRecord());

  const locked = await encrypted(store, await generateIdentity());
  await expect(findRecords(locked, "dev")).rejects.toMatchObject({ code: "store-key-mismatch" });
});

test("the first key of several encrypts, and the others still decrypt", async () => {
  const [store, old, fresh] = [newStore(), await generateIdentity(), await generateIdentity()];
  await writeRecord(await encrypted(store, old), sampleRecord());

  await writeRecord(await encrypted(store, `# new\n${fresh}\r\n${old}\n`), { ...sampleRecord(), retired: {} });

  expect((await readRecord(await encrypted(store, fresh), "c1")).retired).toEqual({});
});

test("writing what is there already writes nothing", async () => {
  const store = newStore();
  await writeRecord(store, sampleRecord());

  const readOnly = { ...store, write: () => Promise.reject(new Error("written")) };
  await expect(writeRecord(readOnly, await readRecord(store, "c1"))).resolves.toBeUndefined();
  await expect(writeRecord(readOnly, sampleRecord())).resolves.toBeUndefined();
});

describe("moving a cluster", () => {
  async function filled(folder = scratchFolder()) {
    const store = folderStore(folder);
    await writeRecord(store, sampleRecord());
    await store.write("c1", "backup-1", Buffer.from("sealed"));
    return store;
  }

  test("never overwrites other keys", async () => {
    const [from, to] = [await filled(), newStore()];
    await writeRecord(to, sampleRecord("c1", "dev", "someone else"));

    await expect(moveCluster(from, to, "c1")).rejects.toMatchObject({ code: "store-conflict" });
    expect((await readRecord(to, "c1")).keys.ca.private.reveal()).toContain("someone else");
    expect(await from.entries("c1")).toEqual(["backup-1", RECORD]);
  });

  test.each([
    { there: { count: 1, stamp: "old" }, stays: "moved", left: [] },
    { there: { count: 3, stamp: "later" }, stays: "later", left: [] },
    { there: { count: 2, stamp: "rival" }, stays: "rival", left: ["backup-1", RECORD], code: "store-conflict" },
  ])("onto the generation $there.count of the record leaves the $stays one", async ({ there, stays, left, code }) => {
    const [from, to] = [await filled(), newStore()];
    await writeRecord(from, { ...sampleRecord(), generation: { count: 2, stamp: "moved" } });
    await writeRecord(to, { ...sampleRecord(), generation: there });

    expect((await moveCluster(from, to, "c1").catch((thrown) => thrown)).code).toBe(code);

    expect((await readRecord(to, "c1")).generation.stamp).toBe(stays);
    expect(await from.entries("c1")).toEqual(left);
    expect((await to.entries("c1")).includes("backup-1")).toBe(!code);
  });

  test("to the same folder under another name removes nothing", async () => {
    const [folder, link] = [scratchFolder(), join(scratchFolder(), "link")];
    const from = await filled(folder);
    symlinkSync(folder, link);

    await expect(moveCluster(from, folderStore(link), "c1")).rejects.toMatchObject({ code: "store-same" });
    expect(await from.entries("c1")).toEqual(["backup-1", RECORD]);
  });

  test("removes nothing if the new store loses a write", async () => {
    const from = await filled();

    await expect(moveCluster(from, { ...newStore(), write: async () => {} }, "c1")).rejects.toThrow("did not return");
    expect(await from.entries("c1")).toEqual(["backup-1", RECORD]);
  });

  test.each([1, 2, 3, 4, 5, 6, 7])("cut off at write %i is finished by the next move", async (nth) => {
    const [from, to] = [await filled(), newStore()];
    let writes = 0;
    const cut =
      (act) =>
      (...args) =>
        ++writes >= nth ? Promise.reject(new Error("killed")) : act(...args);
    const mortal = (store) => ({ ...store, write: cut(store.write), remove: cut(store.remove) });

    await expect(moveCluster(mortal(from), mortal(to), "c1")).rejects.toThrow("killed");
    await moveCluster(from, to, "c1");

    expect(await from.clusterIDs()).toEqual([]);
    expect(await to.entries("c1")).toEqual(["backup-1", RECORD]);
  });
});
