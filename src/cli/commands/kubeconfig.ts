import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { makeFolder, writeWhole } from "../../base/files.ts";
import type { Secret } from "../../base/secret.ts";
import type { KubeconfigOptions } from "../../lifecycle/kubeconfig.ts";
import { withCloud } from "../cloud.ts";
import { define } from "../define.ts";
import { duration, filled, repeated, TARGETS } from "../flags.ts";
import type { Run } from "../run.ts";
import { type CommandTarget, readTarget } from "../target.ts";

export const USER = ["--user <name>", "the certificate's user", filled] as const;
export const GROUP = ["--group <name>", "the certificate's group; may be repeated", repeated] as const;
export const IRREVOCABLE = ["--irrevocable", "allow the group system:masters, or a --ttl over 31d"] as const;

export function kubeconfigCommand(run: Run): CommandUnknownOpts {
  return define("kubeconfig", {
    summary: "print a kubeconfig with a new, short-lived certificate",
    details:
      "By default it is an administrator's certificate, in your OpenStack user's name. Kubernetes cannot revoke a certificate, so keep --ttl short. " +
      "With --exec the kubeconfig holds no secret and does not expire: kubectl gets each certificate from Davit.",
    examples: [
      "davit kubeconfig dev > dev.kubeconfig",
      "davit kubeconfig dev --merge --exec",
      "davit kubeconfig dev --user ci --group deployers --ttl 1h",
    ],
  })
    .argument(...TARGETS)
    .option(...USER)
    .option(...GROUP)
    .option(
      "--ttl <duration>",
      "the certificate's lifetime, such as 8h or 30d (default: 1d, or 1h with --exec)",
      duration,
    )
    .option(...IRREVOCABLE)
    .option("--exec", "have kubectl get each certificate from Davit")
    .option("--merge", "merge into KUBECONFIG or ~/.kube/config, and switch context")
    .action(async (words, { user, group: groups, ttl, irrevocable, exec, merge }) => {
      const target = await readTarget(run, words);
      const wanted = { user, groups, ttl, irrevocable };
      const { kubeconfig: secret, ...facts } = await issue(run, target, wanted, exec);
      const data = secret.reveal();
      const proxied = run.flags.sandbox ? "This kubeconfig works only while `davit sandbox` runs." : "";
      if (!merge) return run.answer({ ...facts, kubeconfig: data }, { data, next: proxied });
      const { file, context } = await mergeInto(run.host.env, data);
      const until = facts.expires ? `, until ${facts.expires}` : "";
      const next = `${file} now has ${context} as its current context${until}. ${proxied}`.trimEnd();
      run.answer({ ...facts, file, context }, { next });
    });
}

async function issue(
  run: Run,
  target: CommandTarget,
  wanted: KubeconfigOptions,
  exec = false,
): Promise<{ kubeconfig: Secret; expires?: string }> {
  if (exec) return (await import("../exec-plugin.ts")).execKubeconfig(run, target, wanted);
  const { kubeconfig } = await import("../../lifecycle/kubeconfig.ts");
  return withCloud(run, target, (options) => kubeconfig(target, { ...options, ...wanted }));
}

/** Writes to the first of KUBECONFIG's files that exists, since that one wins when kubectl merges them. */
async function mergeInto(
  { KUBECONFIG = "", HOME }: Run["host"]["env"],
  added: string,
): Promise<{ file: string; context: unknown }> {
  const { mergeKubeconfig, parseKubeconfig } = await import("../../kubernetes/kubeconfig-text.ts");
  const { readText } = await import("../../base/text.ts");
  const named = KUBECONFIG.split(delimiter).filter(Boolean);
  const present = named.filter((each) => existsSync(each));
  const file = present[0] ?? named.at(-1) ?? join(HOME || homedir(), ".kube", "config");
  const others = await Promise.all(
    present.filter((each) => each !== file).map(async (each) => parseKubeconfig(await readText(each), each)),
  );
  const merged = mergeKubeconfig(existsSync(file) ? await readText(file) : "", added, file, others);
  await makeFolder(dirname(file), 0o700);
  await writeWhole(file, merged, 0o600);
  return { file, context: parseKubeconfig(merged, file).get("current-context") };
}
