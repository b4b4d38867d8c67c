import { existsSync } from "node:fs";
import { parse } from "node:path";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import type { Environment } from "../../net/proxy.ts";
import { withCloud } from "../cloud.ts";
import { cachedCredential } from "../credential-cache.ts";
import { define } from "../define.ts";
import { duration, filled, repeated } from "../flags.ts";
import { Run } from "../run.ts";
import { S3_SETTINGS } from "../stores.ts";
import { GROUP, IRREVOCABLE, USER } from "./kubeconfig.ts";

export function credentialCommand(run: Run): CommandUnknownOpts {
  return define("credential", {
    summary: "give kubectl a certificate, for a kubeconfig made with --exec",
    details: "kubectl runs this command. It prints an ExecCredential, and caches it in ~/.cache/davit/credentials.",
    examples: ["davit credential dev --id 3fa9c1d07b2e"],
  })
    .argument("<name>", "the cluster's name")
    .requiredOption("--id <id>", "the cluster's id", filled)
    .option("--authority <hash>", "the fingerprint of the kubeconfig's CA", filled)
    .option("--folder <folder>", "the base for relative paths", filled)
    .option("--env <KEY=VALUE>", "a variable that selects the cloud or store; may be repeated", repeated)
    .option(...USER)
    .option(...GROUP)
    .option("--ttl <duration>", "the certificate's lifetime (default: 1h)", duration)
    .option(...IRREVOCABLE)
    .action(async (name, flags) => {
      const { id, authority, folder, env = [], group: groups, ...wanted } = flags;
      const data = await cachedCredential(run.host, [name, flags, run.flags], async () => {
        // A secure.yaml in whatever folder kubectl runs in could send the password elsewhere.
        if (folder) process.chdir(existsSync(folder) ? folder : parse(folder).root);
        const pinned = Object.fromEntries(env.map((each) => each.split(/=(.*)/s)));
        const inner = new Run({ ...run.host, env: environmentOf(run.host.env, pinned) });
        inner.flags = run.flags;
        const { execCredential } = await import("../../lifecycle/credential.ts");
        return withCloud(inner, name, (options) =>
          execCredential({ name, id, authority }, { ...options, ...wanted, groups }),
        );
      });
      run.answer(JSON.parse(data), { data });
    });
}

/** Of the shell's own logins only the secrets count, and none that belongs to another cloud. */
function environmentOf(shell: Environment, pinned: Environment): Environment {
  const isOther = pinned.OS_AUTH_URL && shell.OS_AUTH_URL && pinned.OS_AUTH_URL !== shell.OS_AUTH_URL;
  const counts = (name: string): boolean =>
    name.startsWith("OS_")
      ? !isOther && /^OS_(AUTH_URL|KEY|CLUSTER_PROXY|\w*(PASSWORD|SECRET|TOKEN))$/.test(name)
      : !S3_SETTINGS.test(name);
  return { ...Object.fromEntries(Object.entries(shell).filter(([name]) => counts(name))), ...pinned };
}
