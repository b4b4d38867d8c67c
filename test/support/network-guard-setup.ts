import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, expect } from "vitest";
import "./network-guard.mjs";

const home = mkdtempSync(join(tmpdir(), "davit-test-"));
const log = join(home, "refused-hosts");
writeFileSync(log, "");

// A proxy on loopback would carry traffic past the guard, and a developer's own cloud must stay out of reach.
for (const name of Object.keys(process.env)) {
  if (/^(OS_|AWS_|KUBECONFIG$|DAVIT_(?!TEST_)|(https?|all|no)_proxy$)/i.test(name)) delete process.env[name];
}
for (const kind of ["CONFIG", "STATE", "CACHE", "DATA"]) process.env[`XDG_${kind}_HOME`] = join(home, kind);
process.env.NETWORK_GUARD_LOG = log;
process.env.NODE_OPTIONS = `--import=${new URL("./network-guard.mjs", import.meta.url)}`;

function expectNoRefusals() {
  const hosts = readFileSync(log, "utf8");
  writeFileSync(log, "");
  expect(hosts, "hosts beyond loopback that were dialled").toBe("");
}

afterEach(expectNoRefusals);
afterAll(() => {
  expectNoRefusals();
  rmSync(home, { recursive: true, force: true });
});
