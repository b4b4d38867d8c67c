// One cluster's life through the command line, in the sandbox that --sandbox keeps. The tests run in order.
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { describe, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { connectKubernetes } from "../src/kubernetes/connect.ts";
import { kubeconfigFromText } from "../src/kubernetes/kubeconfig.ts";
import { clusterText, codesOf, newUser } from "./support/cli.ts";

const modeOf = (path) => statSync(path).mode & 0o777;

async function serve(user, ...flags) {
  const served = user.start(["sandbox", "--json", ...flags]);
  await vi.waitFor(() => JSON.parse(served.seen.stdout), { timeout: 30_000 });
  const stop = () => {
    served.stop();
    return served.ended;
  };
  return { ...JSON.parse(served.seen.stdout), stop };
}

describe("a cluster in the sandbox", () => {
  const user = newUser();
  const file = user.file("cluster.json", clusterText({ cloud: "production" }));
  const davit = (argv, options) => user.davit([...argv, "--sandbox"], options);
  const json = (argv, options) => user.json([...argv, "--sandbox"], options);

  test("plan --check lists the changes and exits with 2", async () => {
    const result = await json(["plan", file, "--check"]);
    expect(result.code).toBe(2);
    expect(result.changes).toContainEqual(
      expect.objectContaining({ action: "create", kind: "machine", name: "dev-general-1" }),
    );
  });

  test("Ctrl-C says how to go on, and the page shows how far it came", async () => {
    const page = user.path("run.html");
    const { code, stderr } = await davit(["apply", file, "--yes", "--html", page], { stopAt: /^wait .*server/ });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/Stopped.*\n.*Run the same command again/)]);
    expect(readFileSync(page, "utf8")).toMatch(/Not finished[\s\S]*create network dev/);
  });

  test("the next apply finishes it, with plain lines of progress", async () => {
    const result = await json(["apply", file, "--yes"]);
    expect(result).toMatchObject({ code: 0, endpoint: { url: expect.stringMatching(/^https:/) } });
    expect(result.changes.map(({ kind }) => kind)).not.toContain("network");
    expect(result.machines.map(({ state }) => state)).toEqual(["ACTIVE", "ACTIVE"]);
    expect(result.stderr).toMatch(/^done {4}install the add-ons/m);
  });

  test("then there is nothing to do, so no --yes is needed", async () => {
    expect((await davit(["plan", file, "--check"])).code).toBe(0);
    expect(await davit(["apply", file])).toMatchObject({ code: 0, stdout: "dev: nothing to do.\n" });
  });

  test("its keys are apart from the real store's", () => {
    expect(readdirSync(user.path(".local/state/davit"))).toEqual([".sandbox"]);
  });

  test("status, list, logs and the exports take its name", async () => {
    expect((await davit(["status", "dev"])).stdout).toMatch(/dev is healthy[\s\S]*dev-general-1 .*Ready/);
    expect((await davit(["list"])).stdout).toMatch(/^dev +v1\.36\.4 +1 +1/m);
    expect((await davit(["logs", "dev", "dev-general-1"])).stdout).toContain("davit: done");
    expect((await davit(["export", "cloud-conf", "dev"])).stdout).toContain("application-credential-secret");
    expect((await davit(["export", "cloud-controller", "dev"])).stdout).not.toContain("kind: Secret");
    expect((await davit(["export", "cloud-controller", "dev", "--with-secrets"])).stdout).toContain("kind: Secret");
    expect((await davit(["export", "artifacts", file])).stdout).toMatch(/^image +\S+kube-apiserver:v1\.36\.4$/m);
  });

  test("a kubeconfig printed earlier works once the sandbox is served, and --sandbox then uses that one", async () => {
    const access = await kubeconfigFromText((await davit(["kubeconfig", "dev"])).stdout);
    const served = await serve(user);
    const kubernetes = connectKubernetes({ ...access, clock: user.clock });
    try {
      expect(access.route.proxy).toBe(served.url);
      expect(await kubernetes.list("/api/v1/nodes")).toHaveLength(2);
      expect((await json(["status", "dev"])).healthy).toBe(true);
      expect(codesOf(await user.json(["sandbox", "--reset"]))).toEqual(["sandbox-busy"]);
    } finally {
      await kubernetes.close();
      expect((await served.stop()).code).toBe(0);
    }
  });

  test("when its port is taken the sandbox moves, says so, and keeps the cluster", async () => {
    const { port } = JSON.parse(readFileSync(user.path(".local/state/davit/.sandbox/cloud.json"), "utf8"));
    const squatter = createServer();
    await new Promise((resolve) => squatter.listen(port, "127.0.0.1", resolve));
    const result = await json(["status", "dev"]).finally(() => squatter.close());
    expect(result).toMatchObject({
      healthy: true,
      problems: expect.arrayContaining([expect.objectContaining({ code: "sandbox-moved" })]),
    });
  });

  test("--merge keeps what a kubeconfig holds, and leaves a broken one alone", async () => {
    const KUBECONFIG = user.file("kubeconfig", "contexts:\n- name: mine\n  context: {cluster: mine}\n");
    expect(await davit(["kubeconfig", "dev", "--merge"], { env: { KUBECONFIG } })).toMatchObject({
      code: 0,
      stdout: "",
    });
    expect(parse(readFileSync(KUBECONFIG, "utf8")).contexts).toHaveLength(2);
    expect(modeOf(KUBECONFIG)).toBe(0o600);

    writeFileSync(KUBECONFIG, "contexts: [");
    expect(codesOf(await json(["kubeconfig", "dev", "--merge"], { env: { KUBECONFIG } }))).toEqual([
      "kubeconfig-invalid",
    ]);
    expect(readFileSync(KUBECONFIG, "utf8")).toBe("contexts: [");
  });

  test("replace gives a machine a successor, after which there is nothing to repair", async () => {
    const { machines } = await json(["replace", "dev", "general-1", "--yes"]);
    expect(machines.map(({ name }) => name)).toEqual(["dev-control-plane-1", "dev-general-2"]);
    expect(await json(["repair", "dev"])).toMatchObject({ code: 0, changes: [] });
  });

  test("restore rebuilds the control plane from the newest backup, and lists each machine once", async () => {
    await json(["backup", "dev"]);
    const { code, changes } = await json(["restore", "dev", "--yes"]);
    expect([code, changes.filter(({ kind }) => kind === "machine")]).toMatchObject([
      0,
      [
        { action: "delete", name: "dev-control-plane-1" },
        { action: "create", name: "dev-control-plane-3", summary: expect.stringContaining("restores the snapshot") },
      ],
    ]);
    expect(await json(["status", "dev"])).toMatchObject({ healthy: true });
  });

  test("a restore into another cloud is refused, and does not restore this one", async () => {
    expect(codesOf(await json(["restore", "dev", "--cloud", "other", "--yes"]))).toEqual(["usage-invalid"]);
  });

  test("a backup and its key, kept elsewhere, bring a lost store back", async () => {
    const [out, key] = [user.path("dev.age"), user.path("key.txt")];
    const saved = await json(["backup", "dev", "--out", out, "--identity-out", key]);
    expect([saved.code, modeOf(out), modeOf(key)]).toEqual([0, 0o600, 0o600]);
    expect(JSON.stringify(saved)).not.toContain("AGE-SECRET-KEY");
    expect(codesOf(await json(["backup", "dev", "--out", out]))).toEqual(["file-exists"]);

    rmSync(user.path(".local/state/davit/.sandbox/store"), { recursive: true });
    const restore = ["restore", "dev", "--keys-only", "--from", out, "--identity", key];
    expect(codesOf(await json(restore))).toEqual(["approval-missing"]);
    expect((await davit(["kubeconfig", "dev"])).code).toBe(1);
    expect(codesOf(await json([...restore, "--yes"]))).toEqual([]);
    expect((await davit(["kubeconfig", "dev"])).code).toBe(0);
  });

  test("state move asks first, and destroy needs no keys", async () => {
    const elsewhere = user.path("elsewhere");
    expect(codesOf(await json(["state", "move", "dev", elsewhere]))).toEqual(["approval-missing"]);
    expect((await json(["state", "move", "dev", elsewhere, "--yes"])).entries).toContain("record.json");
    expect((await davit(["plan", "dev", "--destroy", "--markdown"])).stdout).toContain(
      "| **delete** (destructive) | machine |",
    );
    expect(codesOf(await json(["destroy", "dev"]))).toEqual(["approval-missing"]);
    expect(codesOf(await json(["destroy", "dev", "--yes"]))).toEqual([]);
    expect((await json(["list"])).clusters).toEqual([]);
  });
});

describe("the saved cloud", () => {
  test("commands that start together take turns, and none loses another's work", async () => {
    const user = newUser();
    // Waiting for a turn must take real time, or the patience of minutes passes in an instant.
    const sleep = user.clock.sleep;
    user.clock.sleep = (_, signal) => new Promise((resolve) => setTimeout(resolve, 50)).then(() => sleep(300, signal));
    const apply = (name) =>
      user.json([
        "apply",
        user.file(`${name}.json`, clusterText({ endpoint: { type: "node" } }, name)),
        "--until",
        "prerequisites",
        "--yes",
        "--sandbox",
      ]);
    expect((await Promise.all(["one", "two"].map(apply))).map(codesOf)).toEqual([[], []]);
    expect((await user.json(["list", "--sandbox"])).clusters.map(({ name }) => name).sort()).toEqual(["one", "two"]);
  });

  test("a damaged one is reported and kept until --reset, and a profile needs --reset too", async () => {
    const user = newUser();
    await user.davit(["list", "--sandbox"]);
    expect(codesOf(await user.json(["sandbox", "--profile", "ovn"]))).toEqual(["sandbox-profile-mismatch"]);
    const saved = user.file(".local/state/davit/.sandbox/cloud.json", "{");
    expect(codesOf(await user.json(["list", "--sandbox"]))).toEqual(["sandbox-damaged"]);
    expect(readFileSync(saved, "utf8")).toBe("{");
    await (await serve(user, "--reset")).stop();
    expect((await user.json(["list", "--sandbox"])).code).toBe(0);
  });

  test("it follows DAVIT_STATE, but never into a shared store", async () => {
    const user = newUser();
    await user.davit(["list", "--sandbox"], { env: { DAVIT_STATE: user.path("state") } });
    await user.davit(["list", "--sandbox"], { env: { DAVIT_STATE: "swift://keys", XDG_STATE_HOME: user.path("xdg") } });
    expect(["state", "xdg/davit"].map((folder) => existsSync(user.path(`${folder}/.sandbox/cloud.json`)))).toEqual([
      true,
      true,
    ]);
  });

  test("a file that names a management cluster is refused", async () => {
    const user = newUser();
    const addons = { cloudController: "hosted", controller: { hosted: { kubeconfig: { file: "management" } } } };
    const result = await user.json(["apply", user.file("c.json", clusterText({ addons })), "--sandbox", "--yes"]);
    expect(codesOf(result)).toEqual(["management-not-allowed"]);
  });
});

describe("init", () => {
  test.each([
    ["default", { endpoint: { type: "loadBalancer" }, network: { externalNetwork: "public" } }],
    ["provider", { endpoint: { type: "vip" }, network: { existing: "provider" } }],
    ["old", { controlPlane: { replicas: 3 } }],
  ])(
    "on the %s cloud it writes a file that passes plan, but never asks for a password to be handed on",
    async (profile, spec) => {
      const user = newUser();
      await (await serve(user, "--profile", profile)).stop();
      const file = user.path("cluster.yaml");
      expect(await user.json(["init", file, "--sandbox"])).toMatchObject({ code: 0, cluster: { spec } });
      const left = profile === "old" ? ["cluster-credential-refused"] : [];
      expect(codesOf(await user.json(["plan", file, "--sandbox"]))).toEqual(left);
      expect(JSON.parse(readFileSync(user.path("davit.schema.json"), "utf8")).title).toBe("DavitCluster");
      expect(codesOf(await user.json(["init", file, "--sandbox", "--yes"]))).toEqual(["file-exists"]);
    },
  );

  test("at a terminal it asks only what the flags and the cloud leave open", async () => {
    const replies = [
      [/Cluster name/, "no\r"],
      [/Image/, "\r"],
      [/Control-plane/, "\u001b[B\r"],
    ];
    const flags = ["--flavor", "m1.large", "--allow-cidr", "192.0.2.0/24", "--sandbox"];
    const { stdout } = await newUser().davit(["init", "-", ...flags], { replies });
    expect(parse(stdout, { version: "1.1" })).toMatchObject({
      metadata: { name: "no" },
      spec: {
        endpoint: { allowedCIDRs: ["192.0.2.0/24"] },
        machineDefaults: { image: "ubuntu-24.04", flavor: "m1.large" },
        controlPlane: { replicas: 1 },
      },
    });
  });

  test("with no terminal and no --yes it prints the file, and says what preflight thinks of it", async () => {
    const { code, stdout, stderr } = await newUser().davit(["init", "--flavor", "m1.lagre", "--sandbox"]);
    expect([code, parse(stdout).kind, existsSync("cluster.yaml")]).toEqual([1, "DavitCluster", false]);
    expect(stderr).toContain('Did you mean "m1.large"?');
  });
});
