// Real kubectl gets its certificates from the built program, which reads a store in real Swift or on a real S3 server.
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { promisify } from "node:util";
import { generateIdentity } from "age-encryption";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { startSandbox } from "../../src/sandbox/sandbox.ts";
import { builtProgram } from "../support/build.ts";
import { clusterText, newUser } from "../support/cli.ts";
import { program } from "../support/programs.ts";
import { BUCKET, LOGIN, startS3 } from "../support/s3.ts";
import { listen } from "../support/scripted-cloud.ts";
import { startSwift } from "../support/swift.ts";

const davit = builtProgram();
const [key, otherKey] = [await generateIdentity(), await generateIdentity()];

async function userOfCloud(settings = {}) {
  const sandbox = await startSandbox({ delays: { server: 0, balancer: 0, change: 0 } });
  onTestFinished(() => sandbox.close());
  const user = newUser();
  mkdirSync(user.path("work"));
  const entry = { ...parse(sandbox.cloudsYaml).clouds.sandbox, ...settings };
  user.file("work/clouds.yaml", stringify({ clouds: { sandbox: entry } }));
  user.file("work/key.txt", key);
  user.file("work/dev.json", clusterText({ workers: [], addons: { cni: "none", cloudController: "none" } }));
  const base = { HOME: user.home, NODE_OPTIONS: process.env.NODE_OPTIONS };
  const run = (file, args, env, cwd) => promisify(execFile)(file, args, { cwd, env: { ...base, ...env } });
  const inWork = (args, env) => run(process.execPath, [davit, ...args, "--cloud", "sandbox"], env, user.path("work"));

  return {
    ...user,
    apply: (env) => inWork(["apply", "dev.json", "--yes"], env),
    async make(env) {
      const { stdout } = await inWork(["kubeconfig", "dev", "--exec"], env);
      // The network guard does not bind kubectl, so first make sure that it will go through the sandbox.
      expect(stdout).toMatch(/proxy-url: http:\/\/127\.0\.0\.1:/);
      for (const secret of [key, LOGIN.AWS_SECRET_ACCESS_KEY]) expect(stdout).not.toContain(secret);
      user.file("kubeconfig", stdout);
    },
    /** From another folder, and with no certificate at hand. */
    async nodes(env = {}) {
      rmSync(user.path(".cache/davit/credentials"), { recursive: true, force: true });
      const args = ["--kubeconfig", user.path("kubeconfig"), "get", "nodes"];
      const { stdout, stderr } = await run(program("kubectl"), args, env, "/").catch((thrown) => thrown);
      return stdout + stderr;
    },
  };
}

const NODES = /^NAME .*\ndev-control-plane-1 .*\n$/;

test("with a store in Swift", async () => {
  const swift = await startSwift();
  onTestFinished(() => swift.stop());
  // This Swift knows no Keystone, so its own token takes the place of the sandbox's.
  const relay = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, "x-auth-token": swift.token };
    const onward = request(new URL(incoming.url, swift.url), { method: incoming.method, headers }, (reply) =>
      reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(onward);
  });
  const user = await userOfCloud({
    object_store_endpoint_override: (await listen(relay)) + new URL(swift.url).pathname,
  });
  const DAVIT_STATE = "swift://davit/team é";
  await user.apply({ DAVIT_STATE, DAVIT_STATE_KEY: key });

  await user.make({ DAVIT_STATE, DAVIT_STATE_KEY_FILE: "key.txt" });
  expect(await user.nodes({ DAVIT_STATE: "swift://other", DAVIT_STATE_KEY: otherKey })).toMatch(NODES);

  await user.make({ DAVIT_STATE, DAVIT_STATE_KEY: key });
  expect(await user.nodes({ DAVIT_STATE_KEY: key })).toMatch(NODES);
  expect(await user.nodes()).toContain("store-key-missing");
});

test("with a store in S3, whatever other account the shell is set up for", async () => {
  const s3 = await startS3();
  onTestFinished(() => s3.stop());
  const user = await userOfCloud();
  const { AWS_ENDPOINT_URL, AWS_CA_BUNDLE } = s3.env;
  user.file("work/ca.pem", readFileSync(AWS_CA_BUNDLE));
  const place = {
    DAVIT_STATE: `s3://${BUCKET}/team é`,
    DAVIT_STATE_KEY_FILE: "key.txt",
    AWS_ENDPOINT_URL,
    AWS_CA_BUNDLE: "ca.pem",
  };
  await user.apply({ ...place, ...LOGIN });
  const elsewhere = { AWS_PROFILE: "eks", AWS_ENDPOINT_URL_S3: "https://127.0.0.1:1" };

  await user.make({ ...place, ...LOGIN });
  expect(await user.nodes({ ...elsewhere, ...LOGIN })).toMatch(NODES);
  expect(await user.nodes()).toContain("no credentials for the store");

  mkdirSync(user.path(".aws"));
  const lines = Object.entries(LOGIN).map(([name, value]) => `${name.toLowerCase()} = ${value}`);
  user.file(".aws/credentials", ["[store]", ...lines].join("\n"));
  await user.make({ ...place, AWS_PROFILE: "store" });
  expect(await user.nodes({ ...elsewhere, AWS_ACCESS_KEY_ID: "other", AWS_SECRET_ACCESS_KEY: "other" })).toMatch(NODES);
});
