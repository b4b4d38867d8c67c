import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { inspect } from "node:util";
import { gzipSync } from "node:zlib";
import { armor, generateIdentity } from "age-encryption";
import { expect, test } from "vitest";
import { openWhole, sealWhole } from "../../test/support/backups.ts";
import { sampleRecord, scratchFolder } from "../../test/support/store-samples.ts";
import { failure } from "../base/problems.ts";
import { Secret } from "../base/secret.ts";
import { chunksOf, readAll } from "../base/stream.ts";
import { recipientOf } from "./age.ts";
import { encryptChunks } from "./age-stream.ts";
import { listStoredBackups, saveBackup } from "./backup.ts";
import { sealBackup } from "./backup-format.ts";
import { folderStore } from "./folder.ts";
import { pack } from "./tar.ts";

const [key, otherKey] = [await generateIdentity(), await generateIdentity()];
const recipient = await recipientOf(key);
const backup = { record: sampleRecord(), snapshot: randomBytes(1024), takenAt: 1.7e12, kubernetesVersion: "v1.34.3" };
const sealed = await sealWhole(backup, [recipient]);

test("each recipient's key opens a backup", async () => {
  const forBoth = await sealWhole(backup, [recipient, await recipientOf(new Secret(otherKey))]);

  expect(await openWhole(forBoth, [key])).toEqual(backup);
  expect(await openWhole(forBoth, [`# created: today\r\n${otherKey}\r\n`])).toEqual(backup);
  expect(await openWhole(Buffer.from(armor.encode(forBoth)), [key])).toEqual(backup);
});

test("the first format still opens", async () => {
  const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url));
  const opened = await openWhole(fixture("backup-v1.age"), [String(fixture("fake-key.txt"))]);

  expect(opened).toMatchObject({ takenAt: Date.UTC(2026, 0, 2), kubernetesVersion: "v1.34.3" });
  expect(String(opened.snapshot)).toBe("not a real snapshot");
  expect(opened.record.keys.ca.private.reveal()).toBe("FAKE-SECRET ca of c1");
});

const encrypt = (data, recipients) => readAll(encryptChunks(chunksOf(data), recipients));
const manifest = Buffer.from('{"format":"davit-backup","version":2}');
const newer = gzipSync(
  await readAll(pack([{ name: "manifest.json", size: manifest.length, chunks: chunksOf(manifest) }], 0)),
);
const cutArchive = gzipSync(
  (await readAll(pack([{ name: "snapshot.db", size: 1024, chunks: chunksOf(backup.snapshot) }], 0))).subarray(0, 900),
);

test.each([
  ["another key", "backup-key-mismatch", sealed, [otherKey]],
  ["no key", "backup-key-mismatch", sealed, []],
  ["a public key", "age-key-invalid", sealed, [recipient]],
  ["a mistyped key", "age-key-invalid", sealed, [key.slice(0, -1)]],
  ["its end cut off", "backup-damaged", sealed.subarray(0, -20), [key]],
  ["no content", "backup-damaged", new Uint8Array(), [key]],
  ["something else inside", "backup-damaged", await encrypt(Buffer.from("notes"), [recipient]), [key]],
  ["an archive that is cut off", "backup-damaged", await encrypt(cutArchive, [recipient]), [key]],
  ["a newer format", "store-too-new", await encrypt(newer, [recipient]), [key]],
])("a backup with %s is refused, and no key is repeated", async (_, code, data, identities) => {
  const refusal = await openWhole(data, identities).catch((thrown) => thrown);

  expect(refusal.code).toBe(code);
  expect(inspect(refusal, { depth: null }).toUpperCase()).not.toContain(key.slice(20, 50));
});

test.each([[[]], [[key]], [["age1typo"]]])("nothing is sealed without good recipients (%#)", async (recipients) => {
  await expect(sealWhole(backup, recipients)).rejects.toMatchObject({ code: "age-key-invalid" });
});

test("a snapshot that breaks off stores nothing, and fails in its own words", async () => {
  const store = folderStore(scratchFolder());
  async function* chunks() {
    yield randomBytes(200_000);
    throw failure("etcd-failed", "It was cut.", { hint: "Try again." });
  }
  const sealing = () => sealBackup({ ...backup, snapshot: { size: 400_000, chunks: chunks() } }, [recipient]);

  await expect(saveBackup(store, "c1", sealing, { takenAt: 0, keep: 7 })).rejects.toMatchObject({
    code: "etcd-failed",
  });
  expect(readdirSync(join(store.location, "c1"))).toEqual([]);
});

test("a snapshot is read no faster than its backup is stored", async () => {
  let read = 0;
  async function* chunks() {
    for (; read < 2 ** 30; read += 2 ** 16) yield randomBytes(2 ** 16);
  }
  let stored = 0;
  for await (const chunk of sealBackup({ ...backup, snapshot: { size: 2 ** 30, chunks: chunks() } }, [recipient])) {
    await setImmediate();
    stored += chunk.length;
    if (stored > 2 ** 21) break;
  }

  expect(read - stored).toBeLessThan(2 ** 22);
});

test("the newest backups are kept, and always the one just taken", async () => {
  const store = folderStore(scratchFolder());
  const times = async () => (await listStoredBackups(store, "c1")).map(({ takenAt }) => takenAt);
  await store.write("c1", "backup-by-hand.age", sealed);

  for (const takenAt of [2000, 3000, 4000, 4001])
    await saveBackup(store, "c1", () => chunksOf(sealed), { takenAt, keep: 3 });
  expect(await times()).toEqual([3000, 4000, 4001]);

  await saveBackup(store, "c1", () => chunksOf(sealed), { takenAt: 1000, keep: 2 });
  expect(await times()).toEqual([1000, 4001]);
  expect(await store.entries("c1")).toContain("backup-by-hand.age");
});

test("automatic backups push out none that was asked for, and a loop of retries takes two places", async () => {
  const store = folderStore(scratchFolder());
  const save = (takenAt, subject, more) =>
    saveBackup(store, "c1", () => chunksOf(sealed), {
      takenAt,
      keep: 3,
      occasion: subject && { before: "change", subject },
      ...more,
    });
  const times = async () => (await listStoredBackups(store, "c1")).map(({ takenAt }) => takenAt);
  for (const takenAt of [1, 2, 3]) await save(takenAt);
  const spare = await save(4, "earlier");

  for (let takenAt = 10; takenAt <= 20; takenAt++) await save(takenAt, "stuck");
  expect(await times()).toEqual([1, 2, 3, 4, 10, 20]);

  await save(30, "later", { keep: 1, spare });
  expect(await times()).toEqual([1, 2, 3, 4, 30]);
});
