import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";

/** Runs the check on a tree in which each of these files imports one other. */
function check(imports) {
  const cwd = mkdtempSync(join(tmpdir(), "davit-layers-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [from, to] of Object.entries(imports)) {
    mkdirSync(join(cwd, "src", dirname(from)), { recursive: true });
    writeFileSync(join(cwd, "src", `${from}.ts`), `import { a } from "./${relative(dirname(from), to)}.ts";`);
  }
  const { status, stdout } = spawnSync(process.execPath, [resolve("scripts/check-layers.mjs")], { cwd });
  return [status, String(stdout).trim()];
}

test("imports that lead down pass, through a subfolder that is a layer too", () => {
  const imports = { "addons/a": "blueprint/b", "blueprint/b": "addons/catalog/c", "cli/x/a": "cli/y/b" };
  expect(check(imports)).toEqual([0, "3 files keep to their layers"]);
});

test.for([
  [{ "net/a": "kubernetes/b" }, "src/net/a.ts may not import src/kubernetes/b.ts"],
  [{ "addons/catalog/a": "addons/b" }, "src/addons/catalog/a.ts may not import src/addons/b.ts"],
  [{ "engine/a": "openstack/b" }, "src/engine/a.ts may not import src/openstack/b.ts"],
  [{ "unlisted/a": "base/b" }, "src/unlisted/a.ts may not import src/base/b.ts"],
  [{ "cli/x/a": "cli/y/b", "cli/y/c": "cli/x/d" }, "src/cli/x/ and src/cli/y/ import each other"],
  [{ "cli/x/a": "cli/y/b", "cli/y/c": "cli/e", "cli/e": "cli/x/d" }, "src/cli/x/ and src/cli/y/ import each other"],
  [{ "cli/z/x/a": "cli/z/y/b", "cli/z/y/c": "cli/z/x/d" }, "src/cli/z/x/ and src/cli/z/y/ import each other"],
])("%j fails the check", ([imports, message]) => {
  expect(check(imports)).toEqual([1, message]);
});
