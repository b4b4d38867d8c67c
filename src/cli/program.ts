import { CommanderError, type CommandUnknownOpts, Help } from "@commander-js/extra-typings";
import { error } from "../base/problems.ts";
import { plain } from "../report/style.ts";
import { adoptCommand } from "./commands/adopt.ts";
import { applyCommand } from "./commands/apply.ts";
import { backupCommand } from "./commands/backup.ts";
import { backupsCommand } from "./commands/backups.ts";
import { bundleCommand } from "./commands/bundle.ts";
import { checkCommand } from "./commands/check.ts";
import { completeCommand, completionCommand } from "./commands/completion.ts";
import { credentialCommand } from "./commands/credential.ts";
import { destroyCommand } from "./commands/destroy.ts";
import { exportCommand } from "./commands/export.ts";
import { historyCommand } from "./commands/history.ts";
import { importCommand } from "./commands/import.ts";
import { initCommand } from "./commands/init.ts";
import { kubeconfigCommand } from "./commands/kubeconfig.ts";
import { listCommand } from "./commands/list.ts";
import { logsCommand } from "./commands/logs.ts";
import { operatorCommand } from "./commands/operator.ts";
import { planCommand } from "./commands/plan.ts";
import { repairCommand, replaceCommand } from "./commands/repair.ts";
import { restoreCommand } from "./commands/restore.ts";
import { rotateCommand } from "./commands/rotate.ts";
import { sandboxCommand } from "./commands/sandbox.ts";
import { scaleCommand } from "./commands/scale.ts";
import { schemaCommand } from "./commands/schema.ts";
import { sshCommand } from "./commands/ssh.ts";
import { stateCommand } from "./commands/state.ts";
import { statusCommand } from "./commands/status.ts";
import { tunnelCommand } from "./commands/tunnel.ts";
import { validateCommand } from "./commands/validate.ts";
import { commandPath, define, treeOf } from "./define.ts";
import { withCommonFlags } from "./flags.ts";
import type { Run } from "./run.ts";

const COMMANDS: Record<string, ((run: Run) => CommandUnknownOpts)[]> = {
  "Build:": [
    initCommand,
    validateCommand,
    planCommand,
    applyCommand,
    statusCommand,
    checkCommand,
    kubeconfigCommand,
    tunnelCommand,
    destroyCommand,
  ],
  "Day two:": [
    listCommand,
    historyCommand,
    logsCommand,
    bundleCommand,
    sshCommand,
    scaleCommand,
    repairCommand,
    replaceCommand,
    rotateCommand,
    backupCommand,
    backupsCommand,
    restoreCommand,
    stateCommand,
  ],
  "Cluster API and GitOps:": [adoptCommand, importCommand, exportCommand, operatorCommand],
  "Tools:": [sandboxCommand, schemaCommand, completionCommand, credentialCommand],
};

export function createProgram(run: Run): CommandUnknownOpts {
  const root = define("davit", {
    summary: "launches Kubernetes clusters on OpenStack and keeps them afloat",
    details: "Add --sandbox to any command to try it with no cloud.",
    examples: [
      "davit init",
      "davit plan cluster.yaml",
      "davit apply cluster.yaml",
      "davit kubeconfig dev --exec --merge",
    ],
  });
  const program = withCommonFlags(root)
    .version(run.host.version, "-V, --version", "print the version")
    .helpOption("-h, --help", "print help")
    .hook("preAction", () => {
      run.flags = program.opts();
    });
  for (const [heading, commands] of Object.entries(COMMANDS)) {
    program.commandsGroup(heading);
    for (const command of commands) program.addCommand(command(run));
  }
  program.helpCommand("help [command]", "print a command's help").addCommand(completeCommand(run), { hidden: true });
  for (const command of treeOf(program)) speakThrough(run, command);
  return program;
}

/** Makes Commander's help and complaints answers like any other, so that --json holds for them too. */
function speakThrough(run: Run, command: CommandUnknownOpts): void {
  const { stdout } = run.host;
  const paint = run.flags.json ? plain : run.paintFor(stdout);
  let text = "";
  const keep = (more: string): void => {
    text += more;
  };
  if (command.parent) {
    command.helpOption("-h, --help", "print help").helpCommand(false);
    command.addHelpText(
      "after",
      "\n`davit --help` lists the flags that all commands share, such as --cloud and --json.",
    );
  }
  command
    .configureHelp({
      styleTitle: (title) => paint("bold", title),
      subcommandTerm: (each) => each.name(),
      formatHelp: commandsFirst,
    })
    .configureOutput({
      writeOut: keep,
      writeErr: keep,
      outputError: () => {},
      getOutHelpWidth: () => Math.min(stdout.columns || 100, 120),
      getOutHasColors: () => paint !== plain,
      getErrHasColors: () => false,
    })
    .exitOverride(({ code, message, exitCode }) => {
      const report = (): string => text.trimEnd();
      if (exitCode === 0) run.answer({ [code === "commander.version" ? "version" : "help"]: report() }, { report });
      else {
        if (text && !run.flags.json) run.say(text);
        const [what = "", suggestion] = code === "commander.help" ? ["name one of the commands"] : message.split("\n");
        const hint = `${suggestion ? `${suggestion.replace(/^\(|\)$/g, "")} ` : ""}See \`${commandPath(command)} --help\`.`;
        run.answer({ problems: [error("usage-invalid", sentence(what), { hint })] });
      }
      throw new CommanderError(exitCode, code, message);
    });
}

/** Commander lists flags before commands, but a newcomer looks for the commands. */
function commandsFirst(command: CommandUnknownOpts, helper: Help): string {
  const parts = Help.prototype.formatHelp.call(helper, command, helper).trimEnd().split("\n\n");
  const isFlags = (part: string): number => Number(/^ {2}-/m.test(part));
  return `${parts.toSorted((a, b) => isFlags(a) - isFlags(b)).join("\n\n")}\n`;
}

function sentence(complaint: string): string {
  return complaint.replace(/^(?:error: )?(.)(.*?)\.?$/s, (_, first, rest) => `${first.toUpperCase()}${rest}.`);
}
