import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { generateIdentity } from "age-encryption";
import { expect, test } from "vitest";
import { scriptedCloud } from "../../test/support/scripted-cloud.ts";
import { scratchFolder } from "../../test/support/store-samples.ts";
import { openStore } from "./open.ts";

const key = await generateIdentity();
const noLogin = () => Promise.reject(new Error("logged in"));

test.each([
  ["/given", { DAVIT_STATE: "/variable" }, "/given"],
  ["", { DAVIT_STATE: "/variable", XDG_STATE_HOME: "/xdg" }, "/variable"],
  [undefined, { DAVIT_STATE: "", XDG_STATE_HOME: "/xdg" }, "/xdg/davit"],
  [undefined, { XDG_STATE_HOME: "relative" }, "/home/u/.local/state/davit"],
  ["~/keys", {}, "/home/u/keys"],
  ["state", {}, resolve("state")],
])("the state %j with %j is the folder %s", async (state, env, location) => {
  expect((await openStore({ state, env: { HOME: "/home/u", ...env } })).location).toBe(location);
});

test.each([
  ["gs://bucket", {}, "store-invalid"],
  ["s3://", {}, "store-invalid"],
  ["s3://id:secret@bucket", {}, "store-invalid"],
  ["s3://ceph.example.com:7480/bucket", {}, "store-invalid"],
  ["s3://bucket/a?region=x", {}, "store-invalid"],
  ["s3://bucket", {}, "store-key-missing"],
  ["swift:container", {}, "store-invalid"],
  ["kubernetes://", {}, "store-invalid"],
  ["kubernetes://a/b", {}, "store-invalid"],
  ["kubernetes://a", {}, "kubeconfig-missing"],
  ["swift://", {}, "store-invalid"],
  ["swift://a/../b", {}, "store-invalid"],
  ["swift://a", {}, "store-key-missing"],
  ["swift://a", { DAVIT_STATE_KEY: "hunter2" }, "age-key-invalid"],
  ["swift://a", { DAVIT_STATE_KEY_FILE: key }, "age-key-invalid"],
  ["swift://a", { DAVIT_STATE_KEY_FILE: "/no/such/key" }, "file-not-found"],
])("%s is refused before any login (%#)", async (state, env, code) => {
  await expect(openStore({ state, env, cloud: noLogin })).rejects.toMatchObject({ code });
});

async function scriptedSwift(env = { DAVIT_STATE_KEY: key }) {
  const cloud = await scriptedCloud();
  return { cloud, store: await openStore({ state: "swift://team/davit/", env, cloud: () => cloud.connect() }) };
}
const CONTAINER = "/swift/v1/AUTH_p1/team";

test("the key may be in a file as PowerShell saves it", async () => {
  const file = join(scratchFolder(), "key.txt");
  writeFileSync(file, `\ufeff# public key: age1\r\n${key}\r\n`, "utf16le");

  expect((await scriptedSwift({ DAVIT_STATE_KEY_FILE: file })).store.location).toBe("swift://team/davit");
});

test("a proxy's page is neither a missing entry nor a finished write", async () => {
  const { cloud, store } = await scriptedSwift();
  cloud.on(`GET ${CONTAINER}/davit/c1/a`, { status: 404, body: "<html>No route</html>" });
  cloud.on(`PUT ${CONTAINER}/davit/c1/a`, { status: 200, body: "<html>Sign in</html>" });

  await expect(store.read("c1", "a")).rejects.toThrow("other than Swift");
  await expect(store.write("c1", "a", Buffer.from("x"))).rejects.toMatchObject({ code: "store-unwritable" });
});

test("a listing in Swift is followed to its end, but not for ever", async () => {
  const { cloud, store } = await scriptedSwift();
  const page = { body: Array.from({ length: 1000 }, (_, index) => ({ name: `davit/c1/e${1000 + index}` })) };

  cloud.on(`GET ${CONTAINER}`, page, { body: [{ name: "davit/c2/a" }, { name: "davit/other/store/a" }] });
  expect(await store.clusterIDs()).toEqual(["c1", "c2"]);
  expect(cloud.seen.at(-1).query.get("marker")).toBe("davit/c1/e1999");

  cloud.on(`GET ${CONTAINER}`, page);
  await expect(store.clusterIDs()).rejects.toThrow("does not end");
});
