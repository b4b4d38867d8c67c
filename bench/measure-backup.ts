// One backup from what etcd's gateway would send, and the two readings of it that a restore makes. See backup.ts.
import { createHash, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { systemClock } from "../src/base/clock.ts";
import { Secret } from "../src/base/secret.ts";
import { watched } from "../src/base/stream.ts";
import { readSnapshot } from "../src/kubernetes/snapshot.ts";
import { Client } from "../src/openstack/http/client.ts";
import { Service } from "../src/openstack/service.ts";
import { createIdentity, recipientOf } from "../src/store/age.ts";
import { saveBackup } from "../src/store/backup.ts";
import { openBackup, sealBackup } from "../src/store/backup-format.ts";
import { openStore } from "../src/store/open.ts";
import { decodeRecord } from "../src/store/record-format.ts";
import { readChunks } from "../src/store/streams.ts";

const SIZE = Number(process.env.BENCH_MIB ?? 2048) * 2 ** 20;
const BLOB = 2 ** 15;

/** An eighth of it is random, so that it compresses about as well as etcd's data does. */
async function* gateway() {
  const hash = createHash("sha256");
  const line = (result) => Buffer.from(`${JSON.stringify({ result })}\n`);
  for (let left = SIZE - BLOB; left >= 0; left -= BLOB) {
    const blob = Buffer.concat([randomBytes(BLOB / 8)], BLOB);
    hash.update(blob);
    yield line({ remaining_bytes: String(left), blob: blob.toString("base64") });
    await setImmediate();
  }
  yield line({ blob: hash.digest("base64") });
}

const key = await createIdentity();
const client = new Client({ tls: { verify: true } } as never, systemClock, {});
const tokens = { current: async () => new Secret(process.env.SWIFT_TOKEN), discard() {} };
const swift = new Service({ type: "object-store", client, tokens, url: () => process.env.SWIFT_URL });
const env = { ...process.env, DAVIT_STATE_KEY: key.reveal() };
const store = await openStore({ env, cloud: async () => ({ service: () => swift }) as never });
const record = decodeRecord(readFileSync("src/store/fixtures/record-v1.json"), "The record");
const peak = () => `${Math.round((process.resourceUsage().maxRSS * 1024) / 1e6)} MB`;

let stored = 0;
async function* sealed() {
  const backup = { record, snapshot: await readSnapshot(gateway()), takenAt: 0, kubernetesVersion: "v1.34.3" };
  yield* watched(sealBackup(backup, [await recipientOf(key)]), (chunk) => (stored += chunk.length));
}
const entry = await saveBackup(store, "bench", sealed, { takenAt: 0, keep: 1 });
const afterBackup = peak();

const { snapshot } = await openBackup(() => readChunks(store, "bench", entry), [key]);
let read = 0;
for await (const chunk of snapshot.read()) read += chunk.length;
if (!snapshot.isWhole || read !== SIZE + 32) throw new Error("The snapshot did not come back whole.");
console.log(
  `${Math.round(stored / 1e6)} MB stored; peak ${afterBackup} after the backup, and ${peak()} after the restore`,
);
process.exit(0);
