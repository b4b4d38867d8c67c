import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { text } from "node:stream/consumers";
import { failure } from "../base/problems.ts";
import type { Run } from "./run.ts";

/** A terminal sends these to the child itself, and a second Ctrl-C tells many programs to quit by force. */
const FROM_KEYS = ["SIGINT", "SIGQUIT"];

export interface Ending {
  exitCode: number;
  stdout?: string;
}

/** Runs a program in Davit's place: it gets Davit's streams and signals, and ends with a code as a shell reports it. */
export async function runChild(
  { flags, host }: Run,
  [command = "", ...args]: readonly string[],
  { env = {}, passSignals = true }: { env?: Record<string, string>; passSignals?: boolean },
): Promise<Ending> {
  const child = spawn(command, args, {
    env: { ...host.env, ...env },
    signal: host.signal,
    stdio: ["inherit", flags.json ? "pipe" : "inherit", "inherit"],
  });
  const pass = (name: NodeJS.Signals): void => {
    const atTerminal = host.stdin.isTTY || host.stderr.isTTY;
    if (!(atTerminal && FROM_KEYS.includes(name))) child.kill(name);
  };
  const restore = passSignals ? host.divertSignals(pass) : undefined;
  try {
    const [[code, signal], stdout] = await Promise.all([
      once(child, "close"),
      child.stdout ? text(child.stdout) : undefined,
    ]);
    return { exitCode: code ?? 128 + constants.signals[signal as NodeJS.Signals], stdout };
  } catch (cause) {
    const { syscall, code } = cause as NodeJS.ErrnoException;
    if (!syscall?.startsWith("spawn")) throw cause;
    const hint = "Check its name, and that it is on the PATH and executable.";
    throw failure("command-not-found", `Cannot run \`${command}\` (${code}).`, { hint, cause });
  } finally {
    restore?.();
  }
}
