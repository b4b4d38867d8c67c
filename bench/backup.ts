// The peak memory of a backup and a restore of a large snapshot, in each kind of store.
// Usage: npm run bench:backup -- [folder] [swift] [kubernetes]
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { systemClock } from "../src/base/clock.ts";
import { connectKubernetes } from "../src/kubernetes/connect.ts";
import { startKubeAPIServer } from "../test/support/kube-apiserver.ts";
import { startSwift } from "../test/support/swift.ts";

// Bundled as Davit is, since tsx would count towards the memory.
const outfile = "dist/measure-backup.js";
await build({
  entryPoints: ["bench/measure-backup.ts"],
  outfile,
  bundle: true,
  format: "esm",
  platform: "node",
  packages: "external",
});

const STORES = {
  async folder() {
    const folder = mkdtempSync(join(tmpdir(), "davit-bench-"));
    return { env: { DAVIT_STATE: folder }, stop: async () => rmSync(folder, { recursive: true }) };
  },
  async swift() {
    const { url, token, stop } = await startSwift();
    return { env: { DAVIT_STATE: "swift://bench", SWIFT_URL: url, SWIFT_TOKEN: token }, stop };
  },
  async kubernetes() {
    const server = await startKubeAPIServer();
    const api = connectKubernetes({ ...server.access, clock: systemClock });
    await api.create("/api/v1/namespaces", { metadata: { name: "bench" } });
    await api.close();
    return { env: { DAVIT_STATE: "kubernetes://bench", KUBECONFIG: server.kubeconfigFile }, stop: () => server.stop() };
  },
};

for (const kind of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(STORES)) {
  const { env, stop } = await STORES[kind]();
  try {
    const { stdout } = await promisify(execFile)(process.execPath, [outfile], { env: { ...process.env, ...env } });
    console.log(`${kind}: ${stdout.trim()}`);
  } finally {
    await stop();
  }
}
rmSync(outfile, { force: true });
