import { type CommandUnknownOpts, InvalidArgumentError } from "@commander-js/extra-typings";
import { DEFAULTS, defaultImage } from "../../operator/settings.ts";
import { define } from "../define.ts";
import { duration, filled, oneOf, repeated, wholeNumber } from "../flags.ts";
import type { Run } from "../run.ts";

export function operatorCommand(run: Run): CommandUnknownOpts {
  const operator = define("operator", {
    summary: "reconcile DavitCluster objects",
    details: "It runs against KUBECONFIG or in a pod until it is stopped, and logs JSON to stderr.",
    examples: ["davit operator manifests | kubectl apply -f -", "davit operator --listen 127.0.0.1:8080"],
  })
    .option("--namespace <name>", `the namespace of the operator's Lease (default: ${DEFAULTS.namespace})`, namespace)
    .option("--watch-namespace <name>", "reconcile only this namespace; may be repeated", (value, earlier?: string[]) =>
      repeated(namespace(value), earlier),
    )
    .option("--allow-host <host>", "contact only this name, *.domain, address or range; may be repeated", repeated)
    .option("--deny-host <host>", "never contact this host; may be repeated", repeated)
    .option(
      "--concurrency <count>",
      `how many clusters to reconcile at once (default: ${DEFAULTS.concurrency})`,
      wholeNumber(1, 1000),
    )
    .option(
      "--requests-per-second <count>",
      `the limit for each cloud (default: ${DEFAULTS.requestsPerSecond})`,
      wholeNumber(1, 100_000),
    )
    .addOption(
      oneOf("--hosted <level>", `the Pod Security level of hosted cloud controllers (default: ${DEFAULTS.hosted})`, [
        "restricted",
        "privileged",
        "none",
      ]),
    )
    .option("--lease-duration <duration>", "how long to wait for a dead leader (default: 15s)", duration)
    .option("--listen <[host]:port>", "serve /healthz, /readyz and /metrics here", address)
    .allowExcessArguments(false)
    .action(async ({ listen, ...given }) => {
      const { clock, signal, stderr: output } = run.host;
      const { artifacts, debug } = run.flags;
      const env = { ...run.host.env, ...(artifacts && { DAVIT_ARTIFACTS: artifacts }) };
      const { loadKubeconfig } = await import("../../kubernetes/kubeconfig.ts");
      const { runOperator } = await import("../../operator/operator.ts");
      const { setFlagsFromString } = await import("node:v8");
      // On a large machine V8 lets the heap reach four times what is in use before it collects.
      setFlagsFromString("--heap-growing-percent=50");
      const access = await loadKubeconfig({ env, clock });
      await runOperator({ access, settings: { ...DEFAULTS, ...given }, env, clock, output, debug, listen, signal });
      run.answer({});
    });

  const manifests = define("manifests", {
    summary: "print the CRD, RBAC and Deployment that install the operator",
    details: "It also takes the flags of `davit operator`, which go into the Deployment and limit its permissions.",
    examples: [
      "davit operator manifests --image registry.example.com/davit:latest",
      "davit operator manifests --watch-namespace fleet --hosted none",
    ],
  })
    .option(
      "--image <image>",
      "the operator's image, built from the Dockerfile",
      filled,
      defaultImage(run.host.version),
    )
    .action(async ({ image }) => {
      const { stringify } = await import("yaml");
      const { operatorManifests } = await import("../../operator/manifests.ts");
      const objects = operatorManifests({ ...operator.opts(), image });
      // kubectl reads YAML 1.1.
      run.answer(
        { objects },
        { data: objects.map((object) => stringify(object, { version: "1.1", lineWidth: 0 })).join("---\n") },
      );
    });
  return operator.addCommand(manifests);
}

function namespace(value: string): string {
  if (/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(value)) return value;
  throw new InvalidArgumentError("Give the name of a namespace.");
}

function address(value: string): { host?: string; port: number } {
  const [, host, port] = /^(.*):(\d+)$/.exec(value) ?? [];
  if (port && Number(port) <= 65535) return { host: host?.replace(/^\[|\]$/g, "") || undefined, port: Number(port) };
  throw new InvalidArgumentError("Write it as :8080 or 127.0.0.1:8080.");
}
