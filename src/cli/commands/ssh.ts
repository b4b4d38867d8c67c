import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { failure } from "../../base/problems.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { TARGET } from "../flags.ts";
import type { Run } from "../run.ts";
import { readTarget } from "../target.ts";

export function sshCommand(run: Run): CommandUnknownOpts {
  return define("ssh", {
    summary: "open a shell on a machine, or run a command there",
    details:
      "It runs OpenSSH's `ssh` with the cluster's key, and exits with ssh's exit code. It connects through the bastion, " +
      "directly if sshAllowedCIDRs allows that, or else through a Kubernetes port-forward. The machine's host key is read from its console or through Kubernetes, pinned, and checked. " +
      "With --json it needs a command, and prints its `stdout` and `exitCode`.",
    examples: ["davit ssh dev dev-general-1", "davit ssh dev dev-general-1 -- sudo journalctl -u kubelet"],
  })
    .argument(...TARGET)
    .argument("<machine>", "a name from `davit status`")
    .argument("[command...]", "what to run instead of a shell; put -- before it")
    .option("--accept-host-key", "trust and pin the host key that the machine presents")
    .action(async (word, machine, command, { acceptHostKey }) => {
      const target = await readTarget(run, [word]);
      if (run.flags.json && command.length === 0) {
        const hint = "Give a command after --, or drop --json.";
        throw failure("usage-invalid", "A shell cannot be printed as JSON.", { hint });
      }
      if (run.flags.sandbox) {
        const hint = "Read its console with `davit logs`.";
        throw failure("sandbox-shell-unsupported", "A simulated machine has no shell.", { hint });
      }
      const { withSSHAccess } = await import("../../lifecycle/ssh.ts");
      const { runSSH } = await import("../ssh.ts");
      const result = await withCloud(run, target, (options) =>
        withSSHAccess(target, machine, { ...options, acceptHostKey }, (access) => runSSH(run, access, command)),
      );
      run.answer(result, { exitCode: result.exitCode });
    });
}
