import "./support/provider-program.ts";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DAY } from "../src/base/clock.ts";
import { Secret } from "../src/base/secret.ts";
import { createProgram } from "../src/cli/program.ts";
import { Run } from "../src/cli/run.ts";
import { folderStore } from "../src/store/folder.ts";
import { findRecords } from "../src/store/records.ts";
import { clusterText, newUser } from "./support/cli.ts";
import { harness } from "./support/harness.ts";

const PASSWORD = "marker-in-the-password";
const FILE_CONTENT = "marker-in-a-file-for-machines";

/** A user with a cloud, whose every command is run with --debug, and all that they were shown. */
async function watchedUser() {
  const user = newUser();
  // Retries move the clock on, and TLS would refuse a CA from the future.
  user.clock.advance(-DAY);
  const { sandbox, options, folder } = await harness({ clock: user.clock });
  for (const account of sandbox.state.users) account.password = PASSWORD;
  const env = {
    OS_CLIENT_CONFIG_FILE: user.file("clouds.yaml", sandbox.cloudsYaml.replaceAll("sandbox-secret", PASSWORD)),
    OS_CLOUD: "sandbox",
    DAVIT_STATE: options.state,
    DAVIT_ARTIFACTS: options.artifacts,
    FILE_CONTENT,
  };
  const files = [{ path: "/etc/token", contentFrom: { env: "FILE_CONTENT" } }];
  const machineDefaults = { image: "ubuntu-24.04", flavor: "m1.medium", files };
  const secrets = new Set([PASSWORD, FILE_CONTENT]);
  const shown = [];

  /** What Davit and the cloud make up cannot be planted, so it is gathered wherever it lies. */
  async function gather() {
    const walk = (value) => {
      if (value instanceof Secret)
        for (const line of value.reveal().split("\n"))
          line.length > 30 && !line.startsWith("-----") && secrets.add(line);
      else if (value && typeof value === "object") Object.values(value).forEach(walk);
    };
    walk(await findRecords(folderStore(options.state), "dev"));
    for (const { id } of sandbox.state.tokens) secrets.add(id);
    for (const { body } of sandbox.requests) {
      for (const [, data] of body.matchAll(/"(?:user_data|cloud\.conf|token-secret)":"([^"]{20,})"/g))
        secrets.add(data.slice(-60));
    }
  }

  return {
    ...user,
    sandbox,
    folder,
    secrets,
    shown,
    cluster: user.file(
      "dev.yaml",
      clusterText({ machineDefaults, workers: [{ name: "general", autoscaling: { min: 1, max: 2 } }] }),
    ),
    async run(line) {
      const { code, stdout, stderr } = await user.davit([...line.split(" "), "--debug"], { env });
      await gather();
      shown.push({ line, code, stdout, stderr });
      return code;
    },
    leaks(texts = shown.map(({ line, stdout, stderr }) => [line, stdout + stderr])) {
      const forms = [...secrets].flatMap((secret) => [secret, Buffer.from(secret).toString("base64").slice(0, -4)]);
      return texts.flatMap(([where, text]) =>
        forms.filter((form) => text.includes(form)).map((form) => `${where}: ${form}`),
      );
    },
  };
}

test("no command shows a secret, or writes one to a report or an export", async () => {
  const user = await watchedUser();
  const { cluster, shown } = user;
  const out = join(user.folder, "out");
  const succeeding = [
    `init ${user.path("new.yaml")} --yes`,
    `validate ${cluster} --json`,
    `plan ${cluster} --markdown`,
    `apply ${cluster} --yes --html ${out}-apply.html`,
    `plan ${cluster} --json`,
    `status dev --json --html ${out}-status.html`,
    "list",
    "check dev",
    "logs dev dev-general-1",
    `import ${cluster}`,
    `export artifacts ${cluster}`,
    "export cloud-controller dev",
    "repair dev --yes",
    "replace dev general --yes --json",
    `backup dev --out ${out}.age`,
    "restore dev --keys-only --yes",
    "scale dev general 2 --yes",
    "rotate dev --yes",
    "operator manifests",
    "schema",
    "completion bash",
    "plan dev --destroy",
    `plan ${cluster} --out ${out}.plan`,
    "history dev",
    "history dev --show 1",
    "backups list",
  ];
  for (const line of succeeding) expect(await user.run(line), `${line}\n${shown.at(-1).stderr}`).toBe(0);
  // Exports take no file content from the environment; whether they refuse or not, they must not show it.
  for (const line of [`export clusterapi ${cluster}`, `export flux ${cluster} --out ${out}`]) await user.run(line);
  expect(await user.run("ssh dev dev-general-1")).toBe(1);
  await user.run("kubeconfig dev");
  shown.at(-1).stdout = "";
  expect(await user.run("export cloud-conf dev"), shown.at(-1).stderr).toBe(0);
  expect(user.leaks().length, "the search finds a secret where one is meant to be").toBeGreaterThan(0);
  shown.at(-1).stdout = "";
  for (const line of [`state move dev ${user.path("keys")} --yes`, `destroy dev --yes --state ${user.path("keys")}`])
    expect(await user.run(line), line).toBe(0);

  const written = readdirSync(user.folder, { recursive: true, encoding: "utf8" })
    .map((name) => join(user.folder, name))
    .filter((path) => path.startsWith(out) && statSync(path).isFile());
  expect(user.leaks()).toEqual([]);
  expect(user.leaks(written.map((path) => [path, readFileSync(path, "utf8")]))).toEqual([]);
  const all = createProgram(new Run({ env: {}, stdout: {}, stderr: {}, version: "0" })).commands.map((each) =>
    each.name(),
  );
  const untried = all.filter((name) => !shown.some(({ line }) => line.startsWith(name)) && !name.includes("complete"));
  // The first two have tests of their own. The others run until they are stopped, or exist to print a credential.
  expect(untried.sort()).toEqual(["adopt", "bundle", "credential", "sandbox", "tunnel"]);
});

test("a service that quotes the request in its refusal does not get a secret shown", async () => {
  const user = await watchedUser();
  const { sandbox } = user;
  const refusals = [
    { fits: ({ login }) => login, quote: () => `Invalid password ${PASSWORD}` },
    {
      fits: ({ path }) => path.endsWith("/flavors/detail"),
      quote: () => `Bad token ${sandbox.state.tokens.at(-1).id}`,
    },
    { fits: ({ body }) => body.includes('"user_data"') },
    { fits: ({ write, path }) => write && path.endsWith("/secrets/cloud-config") },
  ];

  for (const { fits, quote = ({ body }) => `Invalid input: ${body}` } of refusals) {
    for (const [status, flag] of [
      [400, " --json"],
      [500, ""],
    ]) {
      const refuse = (request) => (fits(request) ? { status, message: quote(request) } : undefined);
      const fault = sandbox.faults.intercept(refuse);
      expect(await user.run(`apply ${user.cluster} --yes${flag}`)).toBe(1);
      expect(user.shown.at(-1).stdout + user.shown.at(-1).stderr).toMatch(/Invalid|Bad token|may quote the Secret/);
      fault.remove();
    }
  }

  expect(user.leaks()).toEqual([]);
});
