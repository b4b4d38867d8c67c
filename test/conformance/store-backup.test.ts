import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { recipientOf } from "../../src/store/age.ts";
import { folderStore } from "../../src/store/folder.ts";
import { readRecord } from "../../src/store/records.ts";
import { openWhole, sealWhole } from "../support/backups.ts";
import { program } from "../support/programs.ts";
import { sampleRecord, scratchFolder } from "../support/store-samples.ts";

test.each([[[]], [["-pq"]]])("real age and tar open a backup, and pack one that Davit opens (%j)", async (kind) => {
  const cwd = scratchFolder();
  const run = (command: string, args: string[], input?: Uint8Array) =>
    execFileSync(command, args, { cwd, input, stdio: "pipe" });
  const read = (name: string) => readFileSync(join(cwd, name));
  run(program("age-keygen"), [...kind, "-o", "key.txt"]);
  const recipient = String(run(program("age-keygen"), ["-y", "key.txt"])).trim();
  const backup = {
    record: sampleRecord(),
    snapshot: randomBytes(70_001),
    takenAt: 1.7e12,
    kubernetesVersion: "v1.34.3",
  };
  expect(await recipientOf(String(read("key.txt")))).toBe(recipient);

  run("tar", ["xz"], run(program("age"), ["-d", "-i", "key.txt"], await sealWhole(backup, [recipient])));

  expect(read("snapshot.db").equals(backup.snapshot)).toBe(true);
  const store = folderStore(scratchFolder());
  await store.write("c1", "record.json", read("record.json"));
  expect(await readRecord(store, "c1")).toEqual(backup.record);

  const archive = run("tar", ["cz", "manifest.json", "record.json", "snapshot.db"]);
  const repacked = run(program("age"), ["-r", recipient], archive);
  expect(await openWhole(repacked, [String(read("key.txt"))])).toEqual(backup);
});
