// The built program and real kubectl, against a sandbox's cluster that has only a bastion in front of it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { builtProgram } from "../support/build.ts";
import { clusterText, newUser } from "../support/cli.ts";
import { program } from "../support/programs.ts";

const davit = builtProgram();
const kubectl = program("kubectl");
const user = newUser();
const env = {
  HOME: user.home,
  TMPDIR: user.path("tmp"),
  PATH: `${dirname(kubectl)}:/usr/bin:/bin`,
  NODE_OPTIONS: process.env.NODE_OPTIONS,
};
const WHERE = ["--sandbox", "--state", "state"];
const NODES = /^NAME .*\ndev-control-plane-1 +Ready/;
let sandbox: ReturnType<typeof start>;
let advice = "";

function start(file, args, cwd = user.home) {
  const child = spawn(file, args, { env, cwd });
  let stdout = "";
  child.stdout.on("data", (chunk) => {
    stdout += chunk;
  });
  const ended = Promise.all([once(child, "close"), text(child.stderr)]).then(([[code], stderr]) => ({
    code,
    stdout,
    stderr,
  }));
  const spoke = () =>
    Promise.race([
      once(child.stdout, "data").then(String),
      ended.then(({ stderr }) => Promise.reject(new Error(stderr))),
    ]);
  return { child, ended, spoke };
}
const run = (...words) => start(process.execPath, [davit, ...WHERE, ...words]);
const through = (...command) => run("tunnel", "dev", "--", ...command);

beforeAll(async () => {
  mkdirSync(env.TMPDIR);
  sandbox = start(process.execPath, [davit, "sandbox", "--state", "state", "--delays", "none"]);
  await sandbox.spoke();
  const file = user.file("dev.json", clusterText({ workers: [], bastion: { flavor: "m1.small" } }));
  const { code, stderr } = await run("apply", file, "--yes").ended;
  expect(code, stderr).toBe(0);
  advice = stderr;
});
afterAll(async () => {
  sandbox.child.kill("SIGINT");
  await sandbox.ended;
});

test("what apply suggests lists the nodes, which a plain kubeconfig cannot", async () => {
  const plain = user.file("plain", (await run("kubeconfig", "dev").ended).stdout);
  // The network guard does not bind kubectl, so first make sure that it will go through the sandbox.
  expect(readFileSync(plain, "utf8")).toMatch(/proxy-url: http:\/\/127\.0\.0\.1:/);
  expect((await start(kubectl, ["--kubeconfig", plain, "get", "nodes"]).ended).stderr).toContain("Bad Gateway");

  const words = /davit (tunnel .* -- kubectl get nodes)$/m.exec(advice)[1].split(" ");
  expect(await start(process.execPath, [davit, ...words]).ended).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(NODES),
  });
  expect(readdirSync(env.TMPDIR)).toEqual([]);
});

test("the printed kubeconfig holds no key, and works until the tunnel ends", async () => {
  const tunnel = run("tunnel", "dev");
  const printed = await tunnel.spoke();
  const file = user.file("tunnel", printed);
  const nodes = () => start(kubectl, ["--kubeconfig", file, "get", "nodes"]).ended;
  const { clusters, users } = parse(printed);

  expect(clusters[0].cluster["proxy-url"]).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  expect(Object.keys(users[0].user)).toEqual(["exec"]);
  expect((await nodes()).stdout).toMatch(NODES);
  expect((await fetch(users[0].user.exec.env[0].value.replace(/.$/, "x"))).status).toBe(404);

  tunnel.child.kill("SIGINT");
  expect((await tunnel.ended).code).toBe(0);
  expect(await nodes()).toMatchObject({ code: 1, stderr: expect.stringContaining("has ended") });
});

test("the command's exit code is Davit's", async () => {
  expect((await through("sh", "-c", "exit 7").ended).code).toBe(7);
  expect((await through("sh", "-c", "kill -KILL $$").ended).code).toBe(137);
  expect(await through("kubectll").ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("command-not-found"),
  });
  expect(readdirSync(env.TMPDIR)).toEqual([]);
});

test.each(["INT", "TERM"])("SIG%s goes to the command, which has the tunnel until it ends", async (name) => {
  const script = `trap 'kubectl get nodes; exit 9' ${name}; echo ready; while :; do sleep 0.1; done`;
  const tunnel = through("sh", "-c", script);
  await tunnel.spoke();
  tunnel.child.kill(`SIG${name}`);

  expect(await tunnel.ended).toMatchObject({ code: 9, stdout: expect.stringContaining("dev-control-plane-1") });
  expect(readdirSync(env.TMPDIR)).toEqual([]);
});

test("kubectl fetches its own certificates, from any folder", async () => {
  const file = user.file("open.json", clusterText({ workers: [] }, "open"));
  expect((await run("apply", file, "--yes").ended).code).toBe(0);
  expect((await run("kubeconfig", "open", "--exec", "--merge").ended).code).toBe(0);
  const { clusters, users } = parse(readFileSync(user.path(".kube/config"), "utf8"));
  expect(clusters[0].cluster["proxy-url"]).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(Object.keys(users[0].user)).toEqual(["exec"]);

  for (const cwd of ["/", env.TMPDIR])
    expect((await start(kubectl, ["get", "nodes"], cwd).ended).stdout).toMatch(/open-control-plane-1 +Ready/);
  expect(readdirSync(user.path(".cache/davit/credentials"))).toHaveLength(1);
});
