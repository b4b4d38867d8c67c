// The package as people get it, installed outside the checkout. The git URL gives what is committed.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { brotliDecompressSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { newUser } from "../support/cli.ts";

const examples = [...readFileSync("docs/reference/library.md", "utf8").matchAll(/```js\n(.*?)```/gs)].map(
  ([, code]) => code,
);

const PROGRAMS = "src/bootstrap/programs";

const MISTAKES = `
import { type ClusterInput, clusterFrom, clusterFromData, plan } from "davit";
import { startSandbox } from "davit/sandbox";
const head = { apiVersion: "davit.dev/v1alpha1", kind: "DavitCluster", metadata: { name: "a" } } as const;
const kubernetes = { version: "v1.36.4" };
declare const [typed, data]: [ClusterInput, unknown];

const pools = ["a"].map((name) => ({ name, labels: { a: "b" }, image: { tags: ["a"] }, kubelet: { config: { a: [{ b: 1 }] } } }));
clusterFrom({ ...head, spec: { kubernetes, workers: [...pools, { name: "b", image: "c", serverGroup: false }] } });
clusterFrom(clusterFrom(typed).cluster);
clusterFrom(JSON.parse("{}"));
clusterFromData(data);
// @ts-expect-error
clusterFrom(data);
// @ts-expect-error
clusterFrom({ ...head, spec: { kubernetes, protcet: true } });
// @ts-expect-error
clusterFrom({ ...head, spec: { kubernetes, controlPlane: { replicas: 2 } } });
const spec = { kubernetes, workers: ["a"].map((name) => ({ name, replcas: 3 })) };
// @ts-expect-error
clusterFrom({ ...head, spec });
// @ts-expect-error
await plan("dev");
// @ts-expect-error
await startSandbox({ profile: "onv" });
// @ts-expect-error
(await startSandbox()).state;
`;

// npm alone may leave loopback, for its registry. With Node's headers said to be in an empty folder, ssh2 neither
// downloads them nor compiles its optional binding, as on a machine with no compiler.
const { NODE_OPTIONS, XDG_CACHE_HOME, ...inherited } = process.env;
const unguarded = { ...inherited, npm_config_nodedir: newUser().home };
const npm = (cwd, ...args) => execFileSync("npm", args, { cwd, env: unguarded, encoding: "utf8", stdio: "pipe" });

/** Packs a copy of the checkout, since packing rebuilds dist/, which the lab's tests may be running. */
function pack(destination) {
  const copy = newUser().path("checkout");
  const apart = [".git", "dist", "node_modules"];
  cpSync(".", copy, { recursive: true, filter: (path) => !apart.includes(path) });
  symlinkSync(resolve("node_modules"), join(copy, "node_modules"));
  return resolve(destination, npm(copy, "pack", "--silent", "--pack-destination", destination).trim());
}

test("the Dockerfile's context holds every script that the build imports", () => {
  const scripts = [...readFileSync("scripts/build.mjs", "utf8").matchAll(/from "\.\/(.+)"/g)].map(([, name]) => name);

  expect(scripts).not.toEqual([]);
  expect(readFileSync(".dockerignore", "utf8").split("\n")).toEqual(
    expect.arrayContaining(["build.mjs", ...scripts].map((name) => `!scripts/${name}`)),
  );
});

describe.each([
  ["npm pack", pack],
  ["a git URL", () => `git+${pathToFileURL(resolve("."))}`],
])("from %s", (_, origin) => {
  const user = newUser();
  const env = { ...process.env, DAVIT_STATE: user.path("state") };
  const run = (command, args, more = {}) =>
    execFileSync(command, args, { cwd: user.home, env: { ...env, ...more }, encoding: "utf8", stdio: "pipe" });
  const davit = user.path("node_modules/.bin/davit");

  beforeAll(() => {
    user.file("package.json", '{ "type": "module" }');
    npm(user.home, "install", "--prefer-offline", "--no-audit", "--no-fund", origin(user.home));
  });

  test("davit builds a cluster", () => {
    expect(run(davit, ["--version"]).trim()).toBe(JSON.parse(readFileSync("package.json", "utf8")).version);
    run(davit, ["init", "--sandbox", "--yes", "--control-plane", "1", "--workers", "1"]);
    const apply = () => JSON.parse(run(davit, ["apply", "cluster.yaml", "--sandbox", "--yes", "--json"]));
    expect(apply().machines.map(({ node }) => node)).toEqual(["Ready", "Ready"]);

    // A change in place sends the node programs, and an autoscaled pool installs the provider's bundle.
    const pool = "- name: general\n      kubelet: { config: { maxPods: 200 } }\n      autoscaling: { min: 1, max: 2 }";
    user.file(
      "cluster.yaml",
      readFileSync(user.path("cluster.yaml"), "utf8").replace(/- name: general\s+replicas: 1/, pool),
    );
    expect(apply().changes).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ action: "update", name: expect.stringMatching(/-general-1$/) }),
        expect.objectContaining({ action: "create", name: "autoscaler" }),
      ]),
    );
  });

  test("it holds every node program, and so does the autoscaler's bundle", () => {
    const dist = user.path("node_modules/davit/dist");
    const programs = readdirSync(PROGRAMS, { recursive: true, encoding: "utf8" }).filter(
      (name) => statSync(join(PROGRAMS, name)).isFile() && !name.includes("__pycache__"),
    );
    const bundle = JSON.parse(brotliDecompressSync(readFileSync(join(dist, "provider.br"))).toString());

    expect(programs).toContain("bootstrap.sh");
    expect(programs.filter((name) => !existsSync(join(dist, "programs", name)))).toEqual([]);
    expect(Object.keys(bundle)).toEqual(
      expect.arrayContaining(["provider.mjs", "protocol.proto", ...programs.map((name) => `programs/${name}`)]),
    );
  });

  test("the manual's examples of the library run", async () => {
    const sandbox = spawn(davit, ["sandbox", "--json", "--delays", "none"], { env });
    try {
      const { cloudsFile, store, artifacts } = JSON.parse(await once(sandbox.stdout, "data"));
      const cloud = {
        OS_CLIENT_CONFIG_FILE: cloudsFile,
        OS_CLOUD: "sandbox",
        DAVIT_STATE: store,
        DAVIT_ARTIFACTS: artifacts,
      };
      const printed = examples.map((code) => run(process.execPath, [user.file("example.js", code)], cloud));
      expect(printed).toEqual([
        expect.stringMatching(/^https:\S+ \d+/),
        expect.stringContaining("m1.medium"),
        expect.stringMatching(/^failed: [a-z-]+\nnodes: Ready,Ready\nservers left: 0\n$/),
      ]);
    } finally {
      sandbox.kill("SIGINT");
      await once(sandbox, "close");
    }
  });

  test("its types accept those examples and refuse mistakes", () => {
    const files = [...examples, MISTAKES].map((code, index) => user.file(`example-${index}.ts`, code));
    const flags = [
      "--noEmit",
      "--strict",
      "--module",
      "nodenext",
      "--types",
      "node",
      "--typeRoots",
      resolve("node_modules/@types"),
    ];
    expect(run(resolve("node_modules/.bin/tsc"), [...flags, ...files])).toBe("");
  });
});
