import type { Readable, Writable } from "node:stream";
import type { Clock } from "../base/clock.ts";

export type Output = Writable & { isTTY?: boolean; columns?: number; rows?: number };

/** What the command line needs of its process. Tests give it their own. */
export interface Host {
  stdin: Readable & { isTTY?: boolean };
  stdout: Output;
  stderr: Output;
  env: Record<string, string | undefined>;
  clock: Clock;
  /** Aborts on Ctrl-C, or with an uncaught error as its reason. */
  signal: AbortSignal;
  /** Until the returned function is called, signals go to `listener` and stop nothing. */
  divertSignals(listener: (name: NodeJS.Signals) => void): () => void;
  /** Node, and the script that it runs. */
  program: [string, string];
  version: string;
}
