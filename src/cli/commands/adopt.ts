import { type CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import { change } from "../change.ts";
import { define } from "../define.ts";
import { filled, NO_BACKUP, YES } from "../flags.ts";
import type { Run } from "../run.ts";

export function adoptCommand(run: Run): CommandUnknownOpts {
  return define("adopt", {
    summary: "take over a running Cluster API cluster",
    details:
      "It writes a cluster file, pauses Cluster API and marks the resources, and replaces no machine. It needs --management-kubeconfig.",
    examples: [
      "davit adopt prod --management-kubeconfig mgmt.yaml --namespace team-a",
      "davit adopt prod --management-kubeconfig mgmt.yaml --finish",
    ],
  })
    .argument("<name>", "the Cluster's name, which it keeps")
    .option("--namespace <name>", "the Cluster's namespace (default: the kubeconfig's)", filled)
    .option("--file <path>", "the cluster file to write, or to use if it exists (default: NAME.davit.yaml)", filled)
    .addOption(
      new Option("--undo", "return the cluster to Cluster API, if it still has all its original machines").conflicts(
        "file",
      ),
    )
    .addOption(new Option("--finish", "remove Cluster API's objects, and nothing else").conflicts(["file", "undo"]))
    .option(...YES)
    .option(...NO_BACKUP)
    .action(async (name, flags) => {
      const own = { namespace: flags.namespace, managementKubeconfigFile: run.flags.managementKubeconfig };
      if (flags.undo) {
        const { undoAdoption } = await import("../../adopt/undo.ts");
        const question = `Give ${name} back to Cluster API?`;
        return change(run, { target: name, flags, question }, (options) => undoAdoption(name, { ...options, ...own }));
      }
      if (flags.finish) {
        const { finishAdoption } = await import("../../adopt/finish.ts");
        const question = `Remove Cluster API's objects for ${name}? The adoption can then not be undone.`;
        return change(run, { target: name, flags, question }, (options) =>
          finishAdoption(name, { ...options, ...own }),
        );
      }
      const { adopt, defaultFileOf } = await import("../../adopt/adopt.ts");
      const { file = defaultFileOf(name) } = flags;
      const question = `Adopt ${name}, as ${file} describes it?`;
      const next = (): string => `Its cluster file is ${file}. Next: \`davit plan ${file}\`.`;
      await change(run, { target: name, flags, question, next }, (options) =>
        adopt(name, { ...options, ...own, file }),
      );
    });
}
