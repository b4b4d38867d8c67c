// Container images that a test makes from programs of this machine.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { sha256 } from "../../src/base/sha256.ts";
import { LAB_HOME, run, scratchFolder } from "./lab.ts";

export const REGISTRY = "192.0.2.10:5001";
export const registryCA = () => readFileSync(join(LAB_HOME, process.env.LAB_NAME ?? "default", "ca.pem"), "utf8");

/** The path of an archive, in the format of `docker save`, with these executable files. */
export async function imageArchive(reference, files) {
  const cwd = scratchFolder();
  const write = (path, content) => {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), content, { mode: 0o755 });
  };
  for (const [path, content] of Object.entries(files)) write(join("root", path), content);
  await run("tar", ["-cf", "layer.tar", "-C", "root", "."], { cwd });
  const rootfs = { type: "layers", diff_ids: [`sha256:${sha256(readFileSync(join(cwd, "layer.tar")))}`] };
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  write("config.json", JSON.stringify({ os: "linux", architecture, config: {}, rootfs }));
  write("manifest.json", JSON.stringify([{ Config: "config.json", RepoTags: [reference], Layers: ["layer.tar"] }]));
  await run("tar", ["-cf", "image.tar", "manifest.json", "config.json", "layer.tar"], { cwd });
  return join(cwd, "image.tar");
}

/** Puts an image with this machine's Node, and further files, in the lab's registry. */
export async function pushNodeImage(name, more = {}) {
  const libraries = (await run("ldd", [process.execPath])).match(/(?<=\s)\/\S+/g);
  const files = Object.fromEntries(libraries.map((path) => [path, readFileSync(path)]));
  const reference = `${REGISTRY}/${name}`;
  const archive = await imageArchive(reference, { ...files, "/usr/bin/node": readFileSync(process.execPath), ...more });
  await run("skopeo", ["copy", "--dest-tls-verify=false", `docker-archive:${archive}`, `docker://${reference}`]);
  return reference;
}
