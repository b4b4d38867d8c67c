// Builds the autoscaler's provider, with all its dependencies, as one file that fits in a Secret: a map of paths to texts.
import { readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { brotliCompressSync, constants } from "node:zlib";
import { build } from "esbuild";

const PROGRAMS = "src/bootstrap/programs";
/** A Secret holds 1 MiB. */
const LIMIT = 1_000_000;

export async function buildProvider(target) {
  const { outputFiles } = await build({
    entryPoints: ["src/autoscaler/main.ts"],
    bundle: true,
    minify: true,
    write: false,
    format: "esm",
    platform: "node",
    target: "node20",
    // The provider goes through no bastion.
    external: ["ssh2"],
    banner: { js: 'import{createRequire as __r}from"node:module";const require=__r(import.meta.url);' },
    logLevel: "warning",
  });
  const programs = readdirSync(PROGRAMS, { recursive: true })
    .map((name) => name.replaceAll("\\", "/"))
    .filter((name) => statSync(`${PROGRAMS}/${name}`).isFile() && !name.includes("__pycache__"))
    .sort();
  const files = {
    "provider.mjs": outputFiles[0].text,
    "protocol.proto": readFileSync("src/autoscaler/protocol.proto", "utf8"),
    ...Object.fromEntries(programs.map((name) => [`programs/${name}`, readFileSync(`${PROGRAMS}/${name}`, "utf8")])),
  };
  const packed = brotliCompressSync(JSON.stringify(files), { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } });
  if (packed.length > LIMIT) throw new Error(`The provider takes ${packed.length} bytes, which no Secret holds.`);
  // Tests build it side by side.
  writeFileSync(`${target}.${process.pid}`, packed);
  renameSync(`${target}.${process.pid}`, target);
}
