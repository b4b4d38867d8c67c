// Real nodes on a switch of their own, with no cloud and no route out. See lab/node/test/lib.sh.
import { execFileSync } from "node:child_process";
import { vi } from "vitest";
import { MINUTE } from "../../src/base/clock.ts";
import { readConsole } from "../../src/bootstrap/console.ts";
import type { ClusterFacts } from "../../src/bootstrap/input.ts";
import { type MachineKind, machineFacts, unattended, unpack } from "./bootstrap.ts";

export const VERSION = "1.34.3";

/** Arguments for bash. */
export const withLibrary = (script: string) => ["-c", `. lab/node/test/lib.sh; ${script}`, "bash"];

export const lab = (script: string, words: string[] = [], input = "") =>
  execFileSync("bash", [...withLibrary(script), ...words], { input, encoding: "utf8", stdio: "pipe" });

export const eventually = <Result>(check: () => Result) => vi.waitFor(check, { timeout: 6 * MINUTE, interval: 500 });

/** Boots a machine at 192.0.2.`octet`. */
export function boot(cluster: ClusterFacts, kind: MachineKind, name: string, octet: number) {
  const { text } = unpack(unattended(cluster, machineFacts(cluster, kind, { name, addresses: [`192.0.2.${octet}`] })));
  lab('create "$@"', [name, String(octet), `k8s-${VERSION}`], text);
  const said = () => readConsole(lab('cat "$STATE/instances/selftest-$1/console.log"', [name]));
  return {
    run: (command: string) => lab('on "$1" bash -c "$2"', [name, command]),
    cutPower: () => lab('"$HERE/halt" "selftest-$1" --keep', [name]),
    powerOn: () => lab('power_on "$@"', [name, `k8s-${VERSION}`]),
    verdict: () =>
      eventually(() => {
        const { done, failed, lines } = said();
        if (!done && !failed) throw new Error(lines.join("\n"));
        return { done, failed, lines };
      }),
  };
}
