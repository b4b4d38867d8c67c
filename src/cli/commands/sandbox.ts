import { once } from "node:events";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { printable } from "../../report/printable.ts";
import { define } from "../define.ts";
import { oneOf, wholeNumber } from "../flags.ts";
import type { Run } from "../run.ts";
import type { SandboxAccess } from "../sandbox/folder.ts";
import { quoted, suggested } from "../shell.ts";

export function sandboxCommand(run: Run): CommandUnknownOpts {
  return define("sandbox", {
    summary: "serve the simulated cloud, for kubectl and the openstack command",
    details:
      "It serves the cloud that --sandbox uses, on 127.0.0.1, until you press Ctrl-C. Davit's other commands work with " +
      "or without it.",
    examples: ["davit sandbox", "davit sandbox --reset --profile ovn", "davit sandbox --port 5000 --delays realistic"],
  })
    .option("--port <number>", "default: the last port used; 0 for any free port", wholeNumber(0, 65535))
    .addOption(oneOf("--profile <name>", "the kind of cloud, for a new sandbox", ["default", "ovn", "provider", "old"]))
    .addOption(
      oneOf("--delays <kind>", "how long servers and load balancers take", ["none", "short", "realistic"]).default(
        "short" as const,
      ),
    )
    .option("--reset", "delete the saved cloud and its clusters first")
    .action(async (flags) => {
      const { serveSandbox } = await import("../sandbox/use.ts");
      const { signal } = run.host;
      await serveSandbox(run, flags, async (access) => {
        run.answer(access, { report: () => printable(directions(run, access)) });
        if (!signal.aborted) await once(signal, "abort");
      });
    });
}

function directions({ flags: { state } }: Run, { url, cloudsFile }: SandboxAccess): string {
  const davit = (...words: string[]): string => suggested({ flags: { state, sandbox: true } }, ...words);
  return `The sandbox is at ${url}. Ctrl-C stops it, and its cloud is kept.

Davit:
  ${davit("apply", "cluster.yaml")}

The openstack command:
  export OS_CLIENT_CONFIG_FILE=${quoted(cloudsFile)} OS_CLOUD=sandbox
  openstack server list

kubectl:
  ${davit("kubeconfig", "cluster.yaml")} > sandbox.kubeconfig
  kubectl --kubeconfig sandbox.kubeconfig get nodes`;
}
