import { execFile, spawn } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { GetObjectCommand, ListMultipartUploadsCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { generateIdentity } from "age-encryption";
import { afterAll, afterEach, describe, expect, test } from "vitest";
import { HOUR } from "../../src/base/clock.ts";
import { chunksOf, readAll } from "../../src/base/stream.ts";
import { openStore } from "../../src/store/open.ts";
import { removeRecord } from "../../src/store/records.ts";
import { builtProgram } from "../support/build.ts";
import { virtualClock } from "../support/clock.ts";
import { harness } from "../support/harness.ts";
import { BUCKET, LOGIN, startS3 } from "../support/s3.ts";
import { storeContract } from "../support/store-contract.ts";
import { scratchFolder } from "../support/store-samples.ts";

const MiB = 2 ** 20;
const library = join(dirname(builtProgram()), "index.js");
const s3 = await startS3();
const env = { ...s3.env, DAVIT_STATE_KEY: await generateIdentity() };
afterAll(s3.stop);
afterEach(() => {
  s3.gateway.intercept = undefined;
});

const newState = () => `s3://${BUCKET}/team é+/${randomUUID()}`;
const open = (changes = {}, more = {}) => openStore({ state: newState(), env: { ...env, ...changes }, ...more });
const prefixOf = ({ location }) => location.slice(`s3://${BUCKET}/`.length);
async function uploadsOf(store) {
  const { Uploads = [] } = await s3.client.send(new ListMultipartUploadsCommand({ Bucket: BUCKET }));
  return Uploads.filter(({ Key }) => Key.startsWith(prefixOf(store)));
}

/** The arguments of a process that streams this many MiB into c1/a, and then runs `rest`. */
function writer(store, size, rest = "") {
  const code = `import { createHash, randomBytes } from "node:crypto";
    import { openStore } from ${JSON.stringify(library)};
    const store = await openStore({ state: ${JSON.stringify(store.location)}, env: process.env });
    const sent = createHash("sha1");
    await store.streams.write("c1", "a", async function* () {
      for (let n = 0; n < ${size * 16}; n++) { const chunk = randomBytes(65536); sent.update(chunk); yield chunk; }
    });
    ${rest}`;
  return [process.execPath, ["--input-type=module", "-e", code], { env: { ...process.env, ...env } }];
}

describe("the contract", () => storeContract(open));

test("the server sees only what is encrypted", async () => {
  const store = await open();
  await store.write("c1", "a", Buffer.from("plain words"));

  const { Body } = await s3.client.send(new GetObjectCommand({ Bucket: BUCKET, Key: `${prefixOf(store)}/c1/a` }));
  expect(await Body.transformToString("latin1")).toMatch(/^age-encryption\.org(?!.*plain words)/s);
});

test("a listing is followed past its first page", async () => {
  const store = await open();
  for (let n = 0; n < 1001; n++) {
    await s3.client.send(new PutObjectCommand({ Bucket: BUCKET, Key: `${prefixOf(store)}/c1/e${n}`, Body: "x" }));
  }

  expect(await store.entries("c1")).toHaveLength(1001);
});

test("2 GiB go in and come back in under 300 MB, and nothing is printed", async () => {
  const readBack = `const got = createHash("sha1");
    for await (const chunk of await store.streams.read("c1", "a")) got.update(chunk);
    console.log(JSON.stringify({ same: got.digest("hex") === sent.digest("hex"), kB: process.resourceUsage().maxRSS }));`;

  const { stdout, stderr } = await promisify(execFile)(...writer(await open(), 2048, readBack));

  const { same, kB } = JSON.parse(stdout);
  console.info(`peak memory: ${Math.round((kB * 1024) / 1e6)} MB`);
  expect({ same, stderr }).toEqual({ same: true, stderr: "" });
  expect(kB * 1024).toBeLessThan(300e6);
});

describe("an upload that does not finish", () => {
  async function killWriter(store, at: RegExp) {
    const child = spawn(...writer(store, 20));
    s3.gateway.intercept = ({ method, url }) => at.test(`${method} ${url}`) && child.kill("SIGKILL");
    expect((await once(child, "close"))[1]).toBe("SIGKILL");
    s3.gateway.intercept = undefined;
  }

  test.each([/partNumber=2/, /^POST .*uploadId/])(
    "leaves the old entry, and its parts for an hour (%s)",
    async (at) => {
      const clock = virtualClock();
      const store = await open({}, { clock });
      await store.write("c1", "a", Buffer.from("old"));

      await killWriter(store, at);

      expect(String(await store.read("c1", "a"))).toBe("old");
      await store.write("c2", "b", Buffer.from("x"));
      expect(await uploadsOf(store)).toHaveLength(1);
      clock.advance(2 * HOUR);
      await store.write("c2", "b", Buffer.from("x"));
      expect(await uploadsOf(store)).toEqual([]);
    },
  );

  test("is cleared away at once with its cluster's record", async () => {
    const store = await open();
    await killWriter(store, /partNumber=2/);
    expect(await store.entries("c1")).toEqual([]);
    expect(await uploadsOf(store)).toHaveLength(1);

    await removeRecord(store, "c1");

    expect(await uploadsOf(store)).toEqual([]);
  });

  test("is cleared away at once after an interrupt", async () => {
    const stop = new AbortController();
    const store = await open({}, { signal: stop.signal });
    s3.gateway.intercept = ({ url }) => url.includes("partNumber=2") && !stop.abort(new Error("stopped"));

    await expect(store.streams.write("c1", "a", () => chunksOf(randomBytes(20 * MiB)))).rejects.toThrow("stopped");

    expect(await uploadsOf(store)).toEqual([]);
  });
});

test("a cut connection costs only its part or range", async () => {
  const [store, data, cut] = [await open(), randomBytes(20 * MiB), new Set()];
  s3.gateway.intercept = ({ url, headers, socket }, outgoing) => {
    const what = /partNumber=2|bytes=4194304/.exec(url + headers.range)?.[0];
    if (!what || cut.has(what)) return false;
    outgoing.writeHead(200, { "content-length": 99 }).write("half", () => socket.destroy());
    return cut.add(what);
  };

  await store.streams.write("c1", "a", () => chunksOf(data));

  expect((await readAll(await store.streams.read("c1", "a"))).equals(data)).toBe(true);
  expect(cut.size).toBe(2);
});

test.each([200, 404])("a proxy's page with the status %i is no entry, listing or finished write", async (status) => {
  const store = await open();
  s3.gateway.intercept = (_, outgoing) => outgoing.writeHead(status).end("<html><p>Sign in</p></html>");

  await expect(store.read("c1", "a")).rejects.toMatchObject({ code: "store-unreadable" });
  await expect(store.clusterIDs()).rejects.toMatchObject({ code: "store-unreadable" });
  await expect(store.write("c1", "a", Buffer.from("x"))).rejects.toMatchObject({ code: "store-unwritable" });
});

describe("settings", () => {
  test("come from a profile", async () => {
    const HOME = scratchFolder();
    mkdirSync(join(HOME, ".aws"));
    const config = `[profile ceph]\nregion = lab\nca_bundle = ${env.AWS_CA_BUNDLE}\nservices = own
[services own]\ns3 =\n  endpoint_url = ${env.AWS_ENDPOINT_URL}\n`;
    const keys = Object.entries(LOGIN).map(([name, value]) => `${name.toLowerCase()} = ${value}`);
    writeFileSync(join(HOME, ".aws/config"), config);
    writeFileSync(join(HOME, ".aws/credentials"), ["[ceph]", ...keys].join("\r\n"));
    const own = { HOME, AWS_PROFILE: "ceph", AWS_ACCESS_KEY_ID: "", DAVIT_STATE_KEY: env.DAVIT_STATE_KEY };
    const store = await openStore({ state: newState(), env: own });

    await store.write("c1", "a", Buffer.from("x"));

    expect(await store.entries("c1")).toEqual(["a"]);
  });

  test("may name a token that is traded for a role", async () => {
    const file = join(scratchFolder(), "token");
    writeFileSync(file, "of-the-job");
    const reply = `<R><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>${LOGIN.AWS_ACCESS_KEY_ID}</AccessKeyId>
      <SecretAccessKey>${LOGIN.AWS_SECRET_ACCESS_KEY}</SecretAccessKey></Credentials></AssumeRoleWithWebIdentityResult></R>`;
    s3.gateway.intercept = ({ method }, outgoing) => method === "POST" && outgoing.end(reply);
    const role = { AWS_WEB_IDENTITY_TOKEN_FILE: file, AWS_ROLE_ARN: "arn:aws:iam::1:role/ci" };
    const store = await open({ AWS_ACCESS_KEY_ID: "", AWS_SECRET_ACCESS_KEY: "", ...role });

    expect(await store.clusterIDs()).toEqual([]);
  });

  test.each([
    [{ AWS_SECRET_ACCESS_KEY: "wrong" }, "store-unreadable", "SignatureDoesNotMatch"],
    [{ AWS_SECRET_ACCESS_KEY: "" }, "store-unreadable", "AWS_SECRET_ACCESS_KEY is empty"],
    [{ AWS_ACCESS_KEY_ID: "", AWS_SECRET_ACCESS_KEY: "" }, "store-unreadable", "no credentials"],
    [{ AWS_PROFILE: "none" }, "store-unreadable", "no such profile"],
    [{ AWS_ENDPOINT_URL: "127.0.0.1:7480" }, "store-invalid", "not the URL"],
    [{ AWS_CA_BUNDLE: "" }, "store-unreadable", "certificate"],
  ])("%j is explained", async (changes, code, words) => {
    const read = open(changes).then((store) => store.read("c1", "a"));

    await expect(read).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
  });

  test("a mistyped bucket is not an empty store", async () => {
    const store = await open({}, { state: "s3://davti/a" });

    await expect(store.read("c1", "a")).rejects.toThrow("no bucket davti");
    await expect(store.clusterIDs()).rejects.toThrow("no bucket davti");
  });
});

test("a cluster lives with its store in S3, and leaves its last backup there", async () => {
  const { apply, destroy, expectSettled, options } = await harness();
  const more = { state: newState(), env: { ...options.env, ...env } };
  const store = await openStore(more);

  await apply({}, more);
  await expectSettled({}, more);
  const [id] = await store.clusterIDs();
  expect(await store.entries(id)).toEqual(["record.json"]);
  await destroy({}, more);
  expect(await store.entries(id)).toEqual([expect.stringMatching(/^backup-/), "tombstone.json"]);
});
