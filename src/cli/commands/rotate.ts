import { type CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import { KEY_NAMES, type KeyName } from "../../spec/key-names.ts";
import { change } from "../change.ts";
import { define } from "../define.ts";
import { filled, HTML, TARGETS, YES } from "../flags.ts";
import type { Run } from "../run.ts";
import { readTarget, targetName } from "../target.ts";

export function rotateCommand(run: Run): CommandUnknownOpts {
  return define("rotate", {
    summary: "rotate a cluster's keys, without replacing machines",
    details:
      `The keys are ${KEY_NAMES.join(", ")}. The cluster first trusts the new ones, then uses them, and then drops the old. ` +
      "If it is stopped, run the same command again to resume.",
    examples: ["davit rotate dev", "davit rotate dev --until trust", "davit rotate dev --only ssh,backup --yes"],
  })
    .argument(...TARGETS)
    .option("--only <keys>", "rotate only these keys, separated by commas", keyNames)
    .addOption(new Option("--except <keys>", "rotate all keys except these").argParser(keyNames).conflicts("only"))
    .addOption(
      new Option("--until <stage>", "stop while old and new kubeconfigs both work").choices(["trust"] as const),
    )
    .option("--no-restart", "list your pods that use the API, instead of restarting them")
    .option(...YES)
    .option("--no-backup", "take no backup of etcd before or after")
    .option(...HTML)
    .action(async (words, flags) => {
      const target = await readTarget(run, words);
      const { only, except, until, restart: restartPods } = flags;
      const name = targetName(target);
      const { rotate } = await import("../../lifecycle/rotate.ts");
      const fetch = `\`davit kubeconfig ${name} --exec --merge\``;
      await change(
        run,
        {
          target,
          flags,
          question: `Rotate the keys of ${name}?`,
          next({ changes }) {
            const hasAuthorities = changes.some((each) => each.kind === "key" && each.name === "authorities");
            const finish = `finish with \`davit rotate ${name}\`.`;
            if (!hasAuthorities) return until ? `The old keys work until you ${finish}` : "";
            return until
              ? `Give every client a new kubeconfig, as with ${fetch}. Then ${finish}`
              : `Kubeconfigs from before the rotation no longer work. Get a new one with ${fetch}.`;
          },
        },
        (options) => rotate(target, { ...options, only, except, until, restartPods }),
      );
    });
}

/** `rotate` refuses a name that is none. */
function keyNames(value: string, earlier: KeyName[] = []): KeyName[] {
  return [...earlier, ...value.split(",").map((name) => filled(name).trim() as KeyName)];
}
