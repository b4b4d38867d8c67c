import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { Command } from "@commander-js/extra-typings";

interface Manual {
  /** One line, for the list of commands. */
  summary: string;
  /** What the summary leaves out. */
  details?: string;
  examples: readonly string[];
}

const examples = new WeakMap<CommandUnknownOpts, readonly string[]>();

/** A command with its help. Its file loads for every `--help`, so it imports what is heavy inside its action. */
export function define(name: string, manual: Manual): Command {
  const { summary, details } = manual;
  const sentence = `${summary.charAt(0).toUpperCase()}${summary.slice(1)}.`;
  const command = new Command(name)
    .summary(summary)
    .description(details ? `${sentence} ${details}` : sentence)
    .addHelpText("after", ["\nExamples:", ...manual.examples].join("\n  "));
  examples.set(command, manual.examples);
  return command;
}

export function examplesOf(command: CommandUnknownOpts): readonly string[] {
  return examples.get(command) ?? [];
}

/** A command and all that are below it. */
export function treeOf(command: CommandUnknownOpts): CommandUnknownOpts[] {
  return [command, ...command.commands.flatMap(treeOf)];
}

/** Such as `davit export flux`. */
export function commandPath(command: CommandUnknownOpts): string {
  return command.parent ? `${commandPath(command.parent)} ${command.name()}` : command.name();
}
