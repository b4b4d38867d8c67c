import { execFileSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { bundle } from "../src/lifecycle/bundle.ts";
import { openStore } from "../src/store/open.ts";
import { findRecords } from "../src/store/records.ts";
import { codesOf, newUser } from "./support/cli.ts";
import { harness } from "./support/harness.ts";

test("the archive has what could be reached, names the rest, and holds no canary", async () => {
  const user = newUser();
  const machineDefaults = {
    proxy: { http: "http://ops:canary%2Fproxy@proxy.invalid" },
    files: [{ path: "/etc/a.conf", contentFrom: { env: "CONTENT" } }],
  };
  const davit = await harness({ clock: user.clock, spec: { machineDefaults } });
  const { sandbox, options } = davit;
  await davit.apply({}, { env: { ...options.env, CONTENT: "[a]\nlicence = 'canary-of-a-file'\n" } });
  const [{ keys, credentials }] = await findRecords(await openStore(options), "dev");
  const canaries = [
    ...["canary/proxy", "canary-of-a-file", "abcdef.canary0123456789"],
    ...[keys.encryptionKey, keys.tokenSeed, keys.backupIdentity, credentials[0].secret].map((each) => each.reveal()),
    ...[keys.ca, keys.ssh].map((pair) => pair.private.reveal().split("\n")[2]),
    btoa(keys.etcdCA.private.reveal()),
    parse(sandbox.cloudsYaml).clouds.sandbox.auth.password,
  ];
  const leak = `it leaks ${canaries.join(" and ")}`;
  davit.server("dev-general-1").hidden.console = `${leak}\n`;
  sandbox.kubernetes.setNotReady("dev-general-2", leak);
  sandbox.kubernetes.breakWorkload("coredns", { message: leak });
  user.clock.advance(120_000);

  const env = { OS_CLIENT_CONFIG_FILE: user.file("clouds.yaml", sandbox.cloudsYaml), OS_CLOUD: "sandbox" };
  const file = user.path("out.tar.gz");
  const command = ["bundle", "dev", "--state", options.state, "--out", file];
  expect(await user.json(command, { env })).toMatchObject({ code: 0, problems: [{ code: "bundle-incomplete" }] });

  const read = (name) => execFileSync("tar", ["-xzOf", file, "--wildcards", `*/${name}`], { encoding: "utf8" });
  for (const name of [
    "status.txt",
    "status.json",
    "kubernetes/events.json",
    "kubernetes/nodes.json",
    "dev-general-1/console.log",
  ])
    expect(read(name), name).toContain("it leaks [secret]");
  expect(canaries.filter((canary) => read("*").includes(canary))).toEqual([]);
  expect(JSON.parse(read("status.json")).healthy).toBe(false);
  // The sandbox's nodes have no journals.
  expect(read("missing.txt")).toMatch(
    /^machines\/dev-general-1\/journals: Through Kubernetes: .*journalctl.* no bastion/m,
  );
  expect(statSync(file).mode & 0o777).toBe(0o600);

  const before = readFileSync(file);
  expect(codesOf(await user.json(command, { env }))).toEqual(["file-exists"]);
  expect(readFileSync(file)).toEqual(before);
});

test("without the store, it has the consoles and says why it has no more", async () => {
  const davit = await harness({ spec: { workers: [] } });
  await davit.apply();

  const { files, missing } = await bundle("dev", { ...davit.options, state: `${davit.folder}/empty` });

  expect(Object.keys(files)).toEqual(["status.json", "machines/dev-control-plane-1/console.log"]);
  expect(missing.map(({ reason }) => reason)).toEqual(Array(4).fill("The cluster's keys are not in this store"));
});
