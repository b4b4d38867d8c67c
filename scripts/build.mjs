// Builds dist/: the program and the library as one split bundle, and the library's types.
// Given another folder, as by the tests, it leaves the types out.

import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { buildProvider } from "./build-provider.mjs";

const { version } = JSON.parse(readFileSync("package.json", "utf8"));

const [outdir = "dist"] = process.argv.slice(2);

rmSync(outdir, { recursive: true, force: true });
await build({
  entryPoints: { davit: "src/cli/davit.ts", index: "src/index.ts", sandbox: "src/sandbox/index.ts" },
  outdir,
  // All in one folder, so that any chunk finds programs/ and completions/ beside itself.
  chunkNames: "[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  packages: "external",
  define: { DAVIT_VERSION: JSON.stringify(version) },
  logLevel: "warning",
});
cpSync("src/bootstrap/programs", join(outdir, "programs"), { recursive: true });
cpSync("src/lifecycle/programs", join(outdir, "programs"), { recursive: true });
cpSync("src/cli/commands/completions", join(outdir, "completions"), { recursive: true });
await buildProvider(join(outdir, "provider.br"));

if (outdir === "dist") {
  // It only writes the declarations: `npm run typecheck` does the checking.
  const tsc = join(dirname(createRequire(import.meta.url).resolve("typescript/package.json")), "bin", "tsc");
  process.exitCode = spawnSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" }).status ?? 1;
}
