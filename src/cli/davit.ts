#!/usr/bin/env node
// The `davit` program: ties the command line to this process.
import { systemClock } from "../base/clock.ts";
import type { Host } from "./host.ts";
import { main } from "./main.ts";

/** Filled in by the build. */
declare const DAVIT_VERSION: string;

const { stdin, stdout, stderr, env } = process;
const stop = new AbortController();

const STOPPING = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
let diverted = false;

function divertSignals(listener: (name: NodeJS.Signals) => void): () => void {
  const names = [...STOPPING, "SIGQUIT", "SIGUSR1", "SIGUSR2"] as const;
  diverted = true;
  for (const name of names) process.on(name, listener);
  return () => {
    for (const name of names) process.off(name, listener);
    diverted = false;
  };
}

for (const name of STOPPING) {
  process.on(name, () => {
    if (diverted) return;
    // npm and its like pass on a Ctrl-C that the terminal has delivered already, so one that soon is not a second.
    if (stop.signal.aborted) return;
    stop.abort();
    setTimeout(() => process.once(name, () => process.exit(1)), 500).unref();
  });
}

// A bug outside the command's own promise stops it as Ctrl-C would, and is reported as any other bug.
process.on("uncaughtException", (bug) => {
  process.exitCode = 1;
  stop.abort(bug);
});

// A reader that has left, as `head` does, is no reason to stop halfway through a change.
let outputLost = false;
stderr.on("error", () => {});
stdout.on("error", (cause: NodeJS.ErrnoException) => {
  if (cause.code === "EPIPE" || outputLost) return;
  outputLost = true;
  stderr.write(`error: Cannot write the output: ${cause.message}\n`);
  process.exitCode = 1;
});

const host: Host = {
  stdin,
  stdout,
  stderr,
  env,
  clock: systemClock,
  signal: stop.signal,
  divertSignals,
  program: [process.execPath, process.argv[1] ?? ""],
  version: DAVIT_VERSION,
};
const code = await main(process.argv.slice(2), host);
process.exitCode ||= code;
