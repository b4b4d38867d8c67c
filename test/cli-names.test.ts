// A word that is both a cluster's name and a path, and a kubeconfig that has the name already.
import { mkdirSync, readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { treeOf } from "../src/cli/define.ts";
import { createProgram } from "../src/cli/program.ts";
import { Run } from "../src/cli/run.ts";
import { clusterText, codesOf, newUser } from "./support/cli.ts";

async function userWithProdInDev() {
  const user = newUser();
  const before = process.cwd();
  process.chdir(user.home);
  onTestFinished(() => process.chdir(before));
  mkdirSync("dev");
  user.file("dev/cluster.yaml", clusterText({ workers: [] }, "prod"));
  const applied = await user.davit(["apply", "dev", "--yes", "--sandbox", "--until", "prerequisites"]);
  expect(applied.code, applied.stderr).toBe(0);
  return { ...user, run: (line) => user.json([...line.split(" "), "--sandbox"]) };
}

test("no command takes a bare name for a cluster of another name", async () => {
  const { run } = await userWithProdInDev();
  const named = treeOf(createProgram(new Run({ env: {}, stdout: {}, stderr: {}, version: "0" })))
    .filter((command) => command.registeredArguments[0]?.name() === "cluster")
    // These take only a name, and never read a path.
    .filter((command) => command.parent.name() !== "backups")
    .map((command) => {
      const others = command.registeredArguments.slice(1).filter(({ required }) => required);
      const words = [command.parent.parent && command.parent.name(), command.name(), "dev", ...others.map(() => "1")];
      return words.filter(Boolean).join(" ");
    });
  expect(named).toContain("state move dev 1");

  for (const line of [...named, "destroy dev --yes", "plan dev --destroy", "destroy dev dev/cluster.yaml --yes"])
    expect(codesOf(await run(line)), line).toEqual(["name-mismatch"]);
  expect(codesOf(await run("destroy prod --name test --yes"))).toEqual(["name-mismatch"]);

  expect(codesOf(await run("status dev --name dev"))).toEqual(["cluster-not-found"]);
  for (const line of ["status ./dev", "status dev --name prod", "status prod"])
    expect((await run(line)).name).toBe("prod");
});

test("a merge shadows no entry in another file of KUBECONFIG", async () => {
  const user = await userWithProdInDev();
  const first = user.file("first", "");
  const second = user.file(
    "second",
    stringify({ clusters: [{ name: "prod", cluster: { server: "https://a.test" } }] }),
  );
  const env = { KUBECONFIG: first + delimiter + second };
  const { context } = await user.json(["kubeconfig", "prod", "--merge", "--sandbox"], { env });

  expect(context).toMatch(/^admin@prod-[0-9a-f]{6}$/);
  expect(parse(readFileSync(first, "utf8")).clusters.map(({ name }) => `admin@${name}`)).toEqual([context]);
});
