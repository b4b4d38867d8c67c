import { readFile } from "node:fs/promises";
import { Argument, Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { define } from "../define.ts";
import type { Run } from "../run.ts";

export function completionCommand(run: Run): CommandUnknownOpts {
  return define("completion", {
    summary: "print a shell completion script",
    examples: [
      "source <(davit completion bash)",
      "source <(davit completion zsh)",
      "davit completion fish > ~/.config/fish/completions/davit.fish",
    ],
  })
    .addArgument(new Argument("<shell>", "your shell").choices(["bash", "zsh", "fish"] as const))
    .action(async (shell) => {
      // Each asks `davit __complete` about the words before the cursor, and offers files when it has nothing to say.
      const script = await readFile(new URL(`completions/davit.${shell}`, import.meta.url), "utf8");
      run.answer({ script }, { data: script });
    });
}

/** What the scripts call. The last word is the one being typed. */
export function completeCommand(run: Run): CommandUnknownOpts {
  return new Command("__complete").argument("[words...]").action((words, _, { parent }) => {
    const offers = parent ? offersFor(parent, words) : [];
    run.answer({ offers }, { data: offers.map((offer) => `${offer.join("\t")}\n`).join("") });
  });
}

function offersFor(program: CommandUnknownOpts, words: readonly string[]): string[][] {
  const before = words.slice(0, -1);
  const command = before.reduce((found, word) => found.commands.find((each) => each.name() === word) ?? found, program);
  const help = command.createHelp();
  const options = [...help.visibleOptions(command), ...help.visibleOptions(program)];
  const awaiting = options.find(
    ({ required, long, short }) => required && [long, short ?? long].includes(before.at(-1)),
  );
  const bare = (choices: readonly string[] = []): string[][] => choices.map((choice) => [choice]);

  if (awaiting) return bare(awaiting.argChoices);
  if (words.at(-1)?.startsWith("-"))
    return [...new Map(options.map(({ long = "", description }) => [long, description]))];
  if (command.commands.length === 0) return bare(command.registeredArguments[0]?.argChoices);
  return help.visibleCommands(command).map((each) => [each.name(), help.subcommandDescription(each)]);
}
