// Fails when a layer of src/ imports from one above it, or subfolders import each other. See docs/contributing/architecture.md.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";

/** Top down. A subfolder may be a layer of its own. */
const LAYERS = [
  "cli",
  "operator",
  "autoscaler",
  "report",
  "adopt",
  "interop",
  "lifecycle",
  "check",
  "runner",
  "tasks",
  "addons",
  "cluster",
  "preflight",
  "rollout",
  "blueprint",
  "bootstrap",
  "addons/catalog",
  "resources",
  "store",
  "kubernetes",
  "engine",
  "openstack",
  "spec",
  "net",
  "base",
];

// The sandbox stands beside the layers, and the engine knows nothing of OpenStack or clusters.
const ONLY = { sandbox: ["base"], engine: ["base"], openstack: ["net", "base"] };

function mayImport(from, to) {
  if (from === to) return true;
  if (to === "sandbox") return from === "cli";
  if (from in ONLY) return ONLY[from].includes(to);
  if (from === "index.ts") return to !== "cli";
  return LAYERS.includes(from) && LAYERS.indexOf(to) > LAYERS.indexOf(from);
}

function layerOf(file) {
  const [folder, subfolder] = file.split("/");
  return LAYERS.includes(`${folder}/${subfolder}`) ? `${folder}/${subfolder}` : folder;
}

/** The two entries of one folder between which an import runs. That of a subfolder ends in a slash. */
function siblings(paths) {
  const [from, to] = paths.map((path) => path.split(/(?<=\/)/));
  const depth = from.findIndex((step, index) => step !== to[index]) + 1;
  return [from, to].map((steps) => steps.slice(0, depth).join(""));
}

/** Pairs of subfolders that lead to each other, if only by way of a file beside them. Such a file may gather their types. */
function circles(imports) {
  const edges = imports
    .filter(({ from, to }) => layerOf(from) === layerOf(to))
    .map(({ from, to, typeOnly }) => [...siblings([from, to]), typeOnly])
    .filter(([from, , typeOnly]) => from.endsWith("/") || !typeOnly);
  const folders = [...new Set(edges.map(([from]) => from))].filter((entry) => entry.endsWith("/"));
  const reach = (folder) => {
    const found = new Set([folder]);
    for (const entry of found) for (const [from, to] of edges) if (from === entry) found.add(to);
    return found;
  };
  const reached = new Map(folders.map((folder) => [folder, reach(folder)]));
  return folders.flatMap((a) =>
    folders.filter((b) => a < b && reached.get(a).has(b) && reached.get(b).has(a)).map((b) => [a, b]),
  );
}

const IMPORT = /(?:(import type )[^;]*? from|from|import)\s*\(?"(\.[^"]+\.ts)"/g;
const sources = readdirSync("src", { recursive: true })
  .map((file) => file.replaceAll("\\", "/"))
  .filter((file) => /(?<!\.test)\.ts$/.test(file));
const imports = sources.flatMap((file) =>
  Array.from(readFileSync(`src/${file}`, "utf8").matchAll(IMPORT), ([, type, target]) => ({
    from: file,
    to: posix.join(posix.dirname(file), target),
    typeOnly: type !== undefined,
  })),
);
const breaches = [
  ...imports
    .filter(({ from, to }) => !mayImport(layerOf(from), layerOf(to)))
    .map(({ from, to }) => `src/${from} may not import src/${to}`),
  ...circles(imports).map(([a, b]) => `src/${a} and src/${b} import each other`),
];

console.log(breaches.join("\n") || `${sources.length} files keep to their layers`);
process.exitCode = breaches.length > 0 ? 1 : 0;
