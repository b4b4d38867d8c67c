// The command line's habits, where no cluster is needed.
import { mkdirSync, readFileSync } from "node:fs";
import { createServer } from "node:https";
import { afterAll, describe, expect, test, vi } from "vitest";
import { references } from "../scripts/references.ts";
import { commandPath, examplesOf, treeOf } from "../src/cli/define.ts";
import { createProgram } from "../src/cli/program.ts";
import { Run } from "../src/cli/run.ts";
import { startSandbox } from "../src/sandbox/sandbox.ts";
import { clusterText, codesOf, newUser } from "./support/cli.ts";
import { testAuthority } from "./support/kubernetes-pki.ts";

const user = newUser();
const { davit, json } = user;
const file = user.file("cluster.json", clusterText());
const newProgram = () => createProgram(new Run({ env: {}, stdout: {}, version: "0" }));
const STACK = /\n\s+at .*:\d+:\d+/;

describe("help", () => {
  const commands = treeOf(newProgram()).filter((command) => command.summary());

  test("every command's help has examples", async () => {
    for (const command of commands) {
      const { code, stdout } = await davit([...commandPath(command).split(" ").slice(1), "--help"]);
      expect([code, stdout]).toEqual([0, expect.stringMatching(/Examples:\n.*davit /)]);
    }
  });

  test("every example parses", async () => {
    for (const example of commands.flatMap(examplesOf)) {
      const program = newProgram();
      const ran = vi.fn();
      for (const leaf of treeOf(program).filter((each) => each.summary() && each.parent)) leaf.action(ran);
      await program.parseAsync(/davit ([^|>)&]*)/.exec(example)[1].trim().split(" "), { from: "user" });
      expect(ran, example).toHaveBeenCalledOnce();
    }
  });

  test("a mistyped command or flag gets a suggestion", async () => {
    expect((await davit(["aply"])).stderr).toContain("Did you mean apply?");
    expect((await davit(["apply", file, "--yse"])).stderr).toContain("Did you mean --yes?");
  });

  test.each(Object.entries(references()))("%s is current: run `npm run generate`", (path, text) => {
    expect(readFileSync(path, "utf8")).toBe(text);
  });

  test.each([
    [["ex"], "export\t"],
    [["export", ""], "flux\t"],
    [["apply", "--"], "--rotate-credential\t"],
    [["--sandbox", "apply", "--until", ""], "prerequisites\nservers\nready\n"],
    [["completion", ""], "fish\n"],
  ])("completion after %j offers %j", async (words, offer) => {
    expect((await davit(["__complete", "--", ...words])).stdout).toContain(offer);
  });
});

describe("with --json, stdout is one document with problems", () => {
  test.each([
    [[]],
    [["aply"]],
    [["export"]],
    [["apply"]],
    [["apply", file, "--until", "tomorrow"]],
    [["validate", file, "--var", "nothing"]],
    [["kubeconfig", "dev", "--ttl", "0s"]],
    [["list", "--state", ""]],
    [["list", "--cloud", "a", "--openrc", "b"]],
    [["plan", file, "--delete-volumes"]],
    [["list", "--sandbox", "--state", "swift://keys"]],
  ])("for the mistake %j", async (argv) => {
    const result = await json(argv);
    expect([result.code, codesOf(result), result.stderr]).toEqual([1, ["usage-invalid"], ""]);
  });

  test.each([
    [["--help"], "help"],
    [["--version"], "version"],
    [["schema"], "schema"],
    [["completion", "bash"], "script"],
    [["validate", file], "cluster"],
    [["import", file], "yaml"],
    [["export", "clusterapi", file], "yaml"],
    [["export", "flux", file, "--out", user.path("fleet")], "written"],
  ])("for %j", async (argv, key) => {
    const result = await json(argv);
    expect(result).toMatchObject({ code: 0, problems: expect.any(Array), [key]: expect.anything() });
  });

  test("for a bug, whose stack shows only with --debug", async () => {
    vi.spyOn(user.clock, "now").mockImplementation(() => undefined.never);
    const [quiet, loud] = [await json(["validate", file]), await json(["validate", file, "--debug"])];
    vi.restoreAllMocks();
    expect([codesOf(quiet), quiet.stderr]).toEqual([["internal-error"], ""]);
    expect(loud.stderr).toMatch(STACK);
  });
});

describe("files", () => {
  test("variables come from flags, a file and the environment, and the file from stdin", async () => {
    const input = clusterText({ region: "${A}-${B}-${C}" });
    const argv = ["validate", "-", "--var", "A=x=y", "--var-file", user.file("vars.env", "A=no\nB=b")];
    expect((await json(argv, { input, env: { C: "c" } })).cluster.spec.region).toBe("x=y-b-c");
  });

  test("a path that exists wins over a cluster's name, and a mistyped path is not taken for a name", async () => {
    const folder = process.cwd();
    mkdirSync(user.path("dev"));
    process.chdir(user.home);
    const result = await json(["status", "dev"]).finally(() => process.chdir(folder));
    expect(result.problems.map(({ code }) => code)).toEqual(["name-read-as-path", "cluster-not-described"]);
    expect(codesOf(await json(["destroy", "clutser.yaml", "--yes"]))).toEqual(["file-not-found"]);
  });

  test("--html never overwrites a cluster file, and a folder that is missing is found before the work", async () => {
    expect(codesOf(await json(["plan", "--html", file, file]))).toEqual(["file-exists"]);
    expect(codesOf(await json(["apply", file, "--html", user.path("no/run.html")]))).toEqual(["file-unwritable"]);
    expect(readFileSync(file, "utf8")).toBe(clusterText());
  });

  test("a file's control characters do not reach the terminal, in text or in JSON", async () => {
    const hostile = user.file("\u001b]0;title\u0007\u009b2J.json", clusterText({ "\u009b2J": 1 }));
    for (const flags of [[], ["--json"]]) {
      const { stdout, stderr } = await davit(["validate", hostile, ...flags]);
      expect(stdout + stderr).toContain("unknown");
      expect((stdout + stderr).replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
    }
  });

  test("colour is for terminals, and NO_COLOR turns it off", async () => {
    const colours = async (options) => (await davit(["validate", "missing.yaml"], options)).stderr.includes("\u001b[");
    expect(await colours({ replies: [] })).toBe(true);
    expect(await colours({ replies: [], env: { NO_COLOR: "1" } })).toBe(false);
    expect(await colours({})).toBe(false);
  });

  test("a key given where its file belongs is not printed", async () => {
    const { code, stderr } = await davit(["restore", "dev", "--identity", "AGE-SECRET-KEY-1HUSH"]);
    expect([code, stderr.includes("HUSH")]).toEqual([1, false]);
  });
});

describe("against a cloud", async () => {
  const sandbox = await startSandbox({ clock: user.clock });
  afterAll(() => sandbox.close());
  const envWith = (text) => ({ OS_CLIENT_CONFIG_FILE: user.file("clouds.yaml", text), OS_CLOUD: "sandbox" });

  async function expectPlain(argv, env, code) {
    const { code: exit, stdout, stderr } = await davit(argv, { env });
    expect([exit, stdout]).toEqual([1, ""]);
    expect(stderr).toContain(`[${code}]`);
    expect(stderr.trim().split("\n").length).toBeGreaterThan(1);
    expect(stderr.trim().split("\n").length).toBeLessThan(6);
    expect(stderr).not.toMatch(STACK);
    expect(stderr).not.toMatch(/hunter2|sandbox-secret/);
  }

  test("a wrong password gives a few plain lines", async () => {
    await expectPlain(
      ["plan", file],
      envWith(sandbox.cloudsYaml.replaceAll("sandbox-secret", "hunter2")),
      "login-refused",
    );
  });

  test("an unreachable cloud gives a few plain lines", async () => {
    const closed = await startSandbox();
    await closed.close();
    await expectPlain(["list"], envWith(closed.cloudsYaml), "cloud-unreachable");
  });

  test("an unknown certificate gives a few plain lines", async () => {
    const server = createServer(await (await testAuthority()).issue("CN=cloud"));
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    const env = envWith(sandbox.cloudsYaml.replaceAll(sandbox.url, `https://127.0.0.1:${server.address().port}`));
    await expectPlain(["list"], env, "certificate-untrusted").finally(() => server.close());
  });

  test("a broken file gives a few plain lines", async () => {
    // A real version would one day add a warning of its end of life.
    const broken = user.file("broken.yaml", clusterText({ protcet: true, kubernetes: { version: "v1.99.0" } }));
    await expectPlain(["apply", broken], envWith(sandbox.cloudsYaml), "field-unknown");
  });

  test("--debug lists requests, and no secret", async () => {
    const { stderr } = await davit(["list", "--debug"], { env: envWith(sandbox.cloudsYaml) });
    expect(stderr).toMatch(/debug: POST \S+auth\/tokens 201/);
    for (const secret of ["sandbox-secret", ...sandbox.state.tokens.map(({ id }) => id)]) {
      expect(stderr).not.toContain(secret);
    }
  });

  test("the password that an openrc file leaves out is asked for at a terminal, unseen", async () => {
    const settings = { AUTH_URL: `${sandbox.url}/identity/v3`, USERNAME: "demo", PROJECT_ID: sandbox.projectId };
    const lines = Object.entries({ ...settings, USER_DOMAIN_NAME: "Default" }).map(
      ([key, value]) => `export OS_${key}=${value}`,
    );
    const argv = ["list", "--openrc", user.file("openrc.sh", lines.join("\n"))];
    expect(codesOf(await json(argv))).toEqual(["password-missing"]);
    const { code, stderr } = await davit(argv, { replies: [[/password/, "sandbox-secret\r"]] });
    expect([code, stderr.includes("sandbox-secret")]).toEqual([0, false]);
  });

  test.each([
    ["no terminal and no --yes", undefined, "approval-missing"],
    ["the answer no", [[/Change dev/, "no\r"]], "approval-refused"],
    ["a bare Enter", [[/Change dev/, "\r"]], "approval-refused"],
    ["Ctrl-C at the question", [[/Change dev/, "\u0003"]], "run-interrupted"],
  ])("with %s, apply writes nothing and fails", async (_, replies, code) => {
    sandbox.requests.length = 0;
    const result = await json(["apply", file, "--until", "prerequisites"], {
      env: envWith(sandbox.cloudsYaml),
      replies,
    });
    expect([result.code, codesOf(result)]).toEqual([1, [code]]);
    expect(sandbox.requests.filter(({ write }) => write)).toEqual([]);
  });

  test("after yes, apply goes ahead, and the export for Cluster API refers to what it made", async () => {
    const env = envWith(sandbox.cloudsYaml);
    const argv = ["apply", file, "--until", "prerequisites"];
    expect((await davit(argv, { env, replies: [[/Change dev/, "yes\r"]] })).stdout).toMatch(/dev: \d+ created/);
    const { yaml } = await json(["export", "clusterapi", file], { env });
    expect(yaml).toContain(sandbox.state.serverGroups[0].id);
  });
});
