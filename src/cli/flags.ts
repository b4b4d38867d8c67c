import { type Command, InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { milliseconds } from "../spec/units.ts";

export type CommonFlags = ReturnType<ReturnType<typeof withCommonFlags>["opts"]>;

/** The flags that every command takes, before or after its name. The return type is inferred from them. */
export function withCommonFlags(program: Command) {
  return program
    .optionsGroup("Cloud and store:")
    .option("--cloud <name>", "the clouds.yaml entry (default: spec.cloud, then OS_CLOUD)", filled)
    .addOption(
      new Option("--openrc <file>", "read credentials from an openrc file").argParser(filled).conflicts("cloud"),
    )
    .option("--state <store>", "the folder or URL that holds clusters' keys (default: DAVIT_STATE)", filled)
    .option("--sandbox", "use a simulated cloud, which is kept between commands")
    .option(
      "--artifacts <folder>",
      "read files from this folder instead of downloading them (default: DAVIT_ARTIFACTS)",
      filled,
    )
    .option(
      "--management-kubeconfig <file>",
      "the kubeconfig of the cluster that runs Cluster API or hosts the cloud controller",
      filled,
    )
    .optionsGroup("Reading files:")
    .option("--var <KEY=VALUE>", "a value for ${KEY}; may be repeated", assignments)
    .option("--var-file <file>", "a file of variables; may be repeated", repeated)
    .option("--name <name>", "the cluster, when the files describe several", filled)
    .addOption(oneOf("--cni <name>", "override the file's CNI", ["calico", "cilium", "flannel", "none"]))
    .addOption(
      oneOf("--cloud-controller <where>", "override where the cloud controller runs", [
        "inCluster",
        "hosted",
        "external",
        "none",
      ]),
    )
    .addOption(oneOf("--vip-holder <name>", "override what holds a VIP", ["kube-vip", "keepalived"]))
    .optionsGroup("Output:")
    .option("--json", "print one JSON document on stdout")
    .option("--debug", "log each request to the cloud, and stack traces");
}

export const YES = ["-y, --yes", "do not ask for confirmation"] as const;
export const HTML = ["--html <file>", "also write an HTML report with a diagram", filled] as const;
export const FORCE_DRAIN = [
  "--force-drain",
  "drain even if bare pods or local volumes are lost, and override disruption budgets after the timeout",
] as const;
export const CATCH_UP = ["--catch-up", "accept an outdated copy of the store, and treat this file as current"] as const;
export const NO_BACKUP = ["--no-backup", "skip the automatic etcd backup"] as const;
export const DELETE_VOLUMES = ["--delete-volumes", "also delete the volumes that Cinder CSI created"] as const;

export const FILES = ["<file...>", "a cluster file or Cluster API manifests: files, a folder, or - for stdin"] as const;
export const TARGETS = ["<cluster...>", "the cluster's name, or its files"] as const;
export const TARGET = ["<cluster>", "the cluster's name, or its file"] as const;

export const until = oneOf("--until <stage>", "stop at this stage", ["prerequisites", "servers", "ready"]);

export function oneOf<Usage extends string, const Value extends string>(usage: Usage, about: string, values: Value[]) {
  return new Option(usage, about).choices(values);
}

/** An unset shell variable must not quietly select the default cloud or store. */
export function filled(value: string): string {
  if (!value.trim()) throw new InvalidArgumentError("It is empty.");
  return value;
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, filled(value)];
}

export function wholeNumber(least: number, most: number): (value: string) => number {
  return (value) => {
    if (/^\d+$/.test(value) && Number(value) >= least && Number(value) <= most) return Number(value);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

export function duration(value: string): number {
  if (/^(\d+[smhd])+$/.test(value) && milliseconds(value) > 0) return milliseconds(value);
  throw new InvalidArgumentError("Give a duration such as 30m, 8h or 7d.");
}

function assignments(value: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, text] = /^([^=\s]+)=(.*)$/s.exec(value) ?? [];
  if (key === undefined || text === undefined) throw new InvalidArgumentError("Write it as KEY=VALUE.");
  return { ...earlier, [key]: text };
}
