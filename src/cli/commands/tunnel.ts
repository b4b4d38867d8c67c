import { once } from "node:events";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { withScratch } from "../../base/files.ts";
import { failure, type Problem } from "../../base/problems.ts";
import type { OpenTunnel } from "../../lifecycle/tunnel.ts";
import { runChild } from "../child.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { duration, TARGET, wholeNumber } from "../flags.ts";
import type { Run } from "../run.ts";
import { readTarget } from "../target.ts";
import { GROUP, IRREVOCABLE, USER } from "./kubeconfig.ts";

export function tunnelCommand(run: Run): CommandUnknownOpts {
  return define("tunnel", {
    summary: "reach a private cluster's API, through its bastion",
    details:
      "It serves a proxy on 127.0.0.1 that leads only to the API, and prints a kubeconfig that works until you stop it. " +
      "Given a command, it runs that command with KUBECONFIG set, forwards signals, and exits with the command's exit code. " +
      "With --json it prints that command's `stdout` and `exitCode`.",
    examples: [
      "davit tunnel prod -- kubectl get nodes",
      "davit tunnel prod -- bash",
      "davit tunnel prod > prod.kubeconfig",
    ],
  })
    .argument(...TARGET)
    .argument("[command...]", "what to run while the tunnel is open; put -- before it")
    .option("--port <number>", "the proxy's port (default: any free one)", wholeNumber(1, 65_535))
    .option(...USER)
    .option(...GROUP)
    .option("--ttl <duration>", "the certificate's lifetime (default: 1h)", duration)
    .option(...IRREVOCABLE)
    .action(async (word, command, { group: groups, ...wanted }) => {
      if (command[0]?.trim() === "") {
        const hint = "Name a program, or leave it out to keep the tunnel open.";
        throw failure("usage-invalid", "The command after -- is empty.", { hint });
      }
      const target = await readTarget(run, [word]);
      const { withTunnel } = await import("../../lifecycle/tunnel.ts");
      const onFault = (problem: Problem): void => run.tell([problem]);
      await withCloud(run, target, (options) =>
        withTunnel(target, { ...options, ...wanted, groups, onFault }, (tunnel) =>
          command.length > 0 ? runThrough(run, tunnel, command) : keepOpen(run, tunnel),
        ),
      );
    });
}

async function keepOpen(run: Run, { kubeconfig, proxyURL, server }: OpenTunnel): Promise<void> {
  const data = kubeconfig.reveal();
  const next = `${proxyURL} leads to ${server}. Point KUBECONFIG at the output, which works until you press Ctrl-C.`;
  run.answer({ proxyURL, server, kubeconfig: data }, { data, next });
  const { signal } = run.host;
  if (!signal.aborted) await once(signal, "abort");
}

function runThrough(run: Run, { kubeconfig }: OpenTunnel, command: readonly string[]): Promise<void> {
  return withScratch("tunnel", async (write) => {
    const ending = await runChild(run, command, {
      env: { KUBECONFIG: await write("kubeconfig", kubeconfig.reveal()) },
    });
    run.answer(ending, { exitCode: ending.exitCode });
  });
}
