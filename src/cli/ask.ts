// Questions for someone at a terminal. They go to stderr, so that stdout stays data.
import { failure } from "../base/problems.ts";
import { printable } from "../report/printable.ts";
import type { Run } from "./run.ts";

type Prompts = typeof import("@clack/prompts");
type Streams = import("@clack/prompts").CommonOptions;

export interface PromptChoice {
  value: string;
  label?: string;
  hint?: string;
}

async function ask<Value>(
  run: Run,
  question: (prompts: Prompts, streams: Streams) => Promise<Value>,
): Promise<Exclude<Value, symbol>> {
  const { stdin: input, stderr: output, signal } = run.host;
  const answer = await question(await import("@clack/prompts"), { input, output, signal });
  if (typeof answer === "symbol") throw failure("run-interrupted", "Stopped.", { hint: run.afterInterrupt });
  return answer as Exclude<Value, symbol>;
}

/** No, unless they say yes and press Enter. */
export async function askToGoAhead(run: Run, question: string): Promise<boolean> {
  const message = `${printable(question)} (yes/no)`;
  return /^y(es)?$/i.test((await ask(run, ({ text }, streams) => text({ ...streams, message }))).trim());
}

export function askPassword(run: Run, message: string): Promise<string> {
  return ask(run, ({ password }, streams) => password({ ...streams, message }));
}

/** `complaint` says what is wrong with an answer, if anything. */
export function askText(
  run: Run,
  message: string,
  proposal: string,
  complaint: (answer: string) => string | undefined,
): Promise<string> {
  const validate = (answer?: string): string | undefined => complaint(answer || proposal);
  return ask(run, ({ text }, streams) =>
    text({ ...streams, message, placeholder: proposal, defaultValue: proposal, validate }),
  );
}

/** The first choice is the proposal. A long list can be searched. */
export function askChoice(run: Run, message: string, choices: readonly PromptChoice[]): Promise<string> {
  const options = choices.map(({ value, label = value, hint }) => ({ value, ...printable({ label, hint }) }));
  return ask(run, ({ select, autocomplete }, streams) =>
    options.length > 10
      ? autocomplete({ ...streams, message, options, maxItems: 10, validate: (any) => (any ? undefined : "Pick one.") })
      : select({ ...streams, message, options }),
  );
}
