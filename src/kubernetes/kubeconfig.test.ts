import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { virtualClock } from "../../test/support/clock.ts";
import { HOUR } from "../base/clock.ts";
import { kubeconfigFromText, kubeconfigInPod, loadKubeconfig } from "./kubeconfig.ts";
import { mergeKubeconfig } from "./kubeconfig-text.ts";

function config(name, user = {}, cluster = {}) {
  return stringify({
    kind: "Config",
    clusters: [{ name, cluster: { server: `https://${name}.test`, ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  });
}

function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), "kubeconfig-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

test("inline certificates are read, and proxy-url comes before the environment's proxy", async () => {
  const user = { "client-certificate-data": btoa("CERT"), "client-key-data": btoa("KEY") };
  const cluster = { "certificate-authority-data": btoa("CA"), "proxy-url": "http://own" };
  const env = { HTTPS_PROXY: "http://general" };
  const found = await kubeconfigFromText(config("a", user, cluster), { env });

  expect(found).toMatchObject({ ca: "CA", certificate: "CERT", route: { proxy: "http://own" }, namespace: "default" });
  expect(found.key.reveal()).toBe("KEY");
  expect((await kubeconfigFromText(config("a"), { env })).route.proxy).toBe("http://general");
});

test("paths start at the kubeconfig in the home folder", async () => {
  const text = config("a", { tokenFile: "token" }, { "certificate-authority": "../ca" });
  const HOME = folderWith({ ".kube/config": text, ".kube/token": "t\n", ca: "CA" });
  const found = await loadKubeconfig({ env: { HOME } });
  expect([found.ca, await found.token()]).toEqual(["CA", "t"]);
});

test("of the files in KUBECONFIG the first wins, and a missing one is passed over", async () => {
  const folder = folderWith({ a: config("a"), b: config("b") });
  const env = { KUBECONFIG: ["gone", "a", "b"].map((name) => join(folder, name)).join(delimiter) };
  expect((await loadKubeconfig({ env })).server).toBe("https://a.test");
  expect((await loadKubeconfig({ env, context: "b" })).server).toBe("https://b.test");
});

test("a KUBECONFIG that names no file does not fall back on the pod's account", async () => {
  const env = { KUBECONFIG: join(folderWith({}), "gone"), KUBERNETES_SERVICE_HOST: "127.0.0.1" };
  await expect(loadKubeconfig({ env })).rejects.toMatchObject({ code: "kubeconfig-missing" });
});

test("in a pod, the token follows its file", async () => {
  const folder = folderWith({ "ca.crt": "CA", token: "old", namespace: "fleet" });
  const found = await kubeconfigInPod({ KUBERNETES_SERVICE_HOST: "::1", KUBERNETES_SERVICE_PORT: "8443" }, folder);
  writeFileSync(join(folder, "token"), "new");

  expect(found).toMatchObject({ server: "https://[::1]:8443", namespace: "fleet" });
  expect(await found.token()).toBe("new");
});

const plugin = (script) => ({ apiVersion: "v1", command: process.execPath, args: ["-e", script] });
const withPlugin = (exec, options = {}) =>
  loadKubeconfig({ file: join(folderWith({ config: config("a", { exec }) }), "config"), ...options });

test("a credential program runs again only when its token is about to expire", async () => {
  const clock = virtualClock();
  const end = new Date(clock.now() + HOUR).toISOString();
  const script = `console.log(JSON.stringify({status: {token: process.env.WHO + process.pid, expirationTimestamp: "${end}"}}))`;
  const { token } = await withPlugin({ ...plugin(script), env: [{ name: "WHO", value: "ada" }] }, { clock });

  const first = await token();
  expect(first).toMatch(/^ada\d+$/);
  expect(await token()).toBe(first);
  clock.advance(HOUR - 1000);
  expect(await token()).not.toBe(first);
});

test.each([
  ["fails", plugin("console.error('hunter2'); process.exit(3)"), "failed (3)"],
  ["prints something else", plugin("console.log('hunter2')"), "printed no credential"],
  ["is missing", { apiVersion: "v1", command: "./gone" }, "is not installed"],
])("a credential program that %s is reported without its output", async (_, exec, words) => {
  const thrown = await withPlugin(exec).catch((problem) => problem);
  expect(thrown.message).toContain(words);
  expect(inspect(thrown, { depth: 9 })).not.toContain("hunter2");
});

test.each([
  ["names a file", config("a", { tokenFile: "token" }), "must hold its credentials"],
  ["names a program", config("a", { exec: plugin("") }), "must hold its credentials"],
  ["impersonates", config("a", { as: "ada" }), "does not support"],
  ["is broken", "users:\n- token: hunter2: [", "not valid YAML"],
  ["is another kind", "kind: Pod", "not a kubeconfig"],
  ["is empty", "", "no current-context"],
  ["has no server", config("a", {}, { server: null }), "lacks a valid server"],
])("text that %s is refused", async (_, text, words) => {
  const thrown = await kubeconfigFromText(text).catch((problem) => problem);
  expect(thrown).toMatchObject({ code: "kubeconfig-invalid", message: expect.stringContaining(words) });
  expect(inspect(thrown, { depth: 9 })).not.toContain("hunter2");
});

const MINE = `# my clusters
kind: Config
clusters:
# the office
- name: office
  cluster:
    server: https://office.test # behind the VPN
users:
- name: dev
  user:
    exec: { command: old }
contexts:
- name: dev
  context: { cluster: dev, user: dev, namespace: shop }
current-context: office
preferences: { colors: true }
`;

test("a merge keeps the user's entries, comments and namespace, and can be repeated", () => {
  const merged = mergeKubeconfig(MINE, config("dev", { token: "t" }));

  expect(merged).toContain(MINE.slice(0, MINE.indexOf("users:")));
  expect(parse(merged)).toMatchObject({
    clusters: [{ name: "office" }, { name: "dev" }],
    contexts: [{ context: { namespace: "shop" } }],
    "current-context": "dev",
    preferences: { colors: true },
  });
  expect(parse(merged).users).toEqual([{ name: "dev", user: { token: "t" } }]);
  expect(mergeKubeconfig(merged, config("dev", { token: "t" }))).toBe(merged);
});

test.each(["", "# nothing yet\n", "---\n", "kind: Config\nclusters: null\nusers: []\n", '{"kind": "Config"}'])(
  "a merge into %j gives a usable kubeconfig",
  async (existing) => {
    expect((await kubeconfigFromText(mergeKubeconfig(existing, config("dev")))).server).toBe("https://dev.test");
  },
);

test.each(["clusters: [", "just words", "clusters: 3", "a: 1\n---\nb: 2", config("a") + config("b")])(
  "%j is not merged into",
  (existing) => {
    expect(() => mergeKubeconfig(existing, config("dev"))).toThrow("Cannot use the kubeconfig");
  },
);

/** As every release of Davit has written it. */
function issued(ca, token, server = "https://10.6.0.5:6443") {
  return stringify({
    clusters: [{ name: "dev", cluster: { server, "certificate-authority-data": btoa(ca) } }],
    users: [{ name: "admin@dev", user: { token } }],
    contexts: [{ name: "admin@dev", context: { cluster: "dev", user: "admin@dev" } }],
    "current-context": "admin@dev",
  });
}

test.each([
  ["a cluster at the same address", issued("theirs", "a")],
  ["a cluster", config("dev")],
  ["a user", config("office").replaceAll(/(users:\n {2}- name:|user:) office/g, "$1 admin@dev")],
  ["a context", config("office").replace(/(contexts:\n {2}- name:) office/, "$1 admin@dev")],
])("a merge leaves %s of the same name alone, and a second one refreshes its own entries", async (_, theirs) => {
  const once = mergeKubeconfig(theirs, issued("ours", "first"));
  const twice = mergeKubeconfig(once, issued("ours", "second", "https://moved.test"));

  for (const list of ["clusters", "users", "contexts"])
    expect(parse(twice)[list]).toEqual([parse(theirs)[list][0], expect.anything()]);
  const { server, ca, token } = await kubeconfigFromText(twice);
  expect([server, ca, await token()]).toEqual(["https://moved.test", "ours", "second"]);
});

test("a cluster keeps the names that it has, also once the plain ones are free", () => {
  expect(mergeKubeconfig(issued("ours", "a"), issued("ours", "b", "https://moved.test"))).toBe(
    issued("ours", "b", "https://moved.test"),
  );
  const both = parse(mergeKubeconfig(issued("theirs", "a"), issued("ours", "a")));
  for (const list of ["clusters", "users", "contexts"]) both[list].shift();
  expect(parse(mergeKubeconfig(stringify(both), issued("ours", "a")))).toEqual(both);
});
