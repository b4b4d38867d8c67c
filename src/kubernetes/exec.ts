import { SECOND } from "../base/clock.ts";
import { parseJSON } from "../base/data.ts";
import { DavitError } from "../base/problems.ts";
import { within } from "../net/deadline.ts";
import { reasonOf } from "../net/faults.ts";
import { dialChannels } from "./channels.ts";
import type { Kubernetes } from "./connect.ts";
import { type APIRefusal, KubernetesError } from "./errors.ts";

const [STDOUT, STDERR, STATUS] = [1, 2, 3];
const TIMEOUT = 20 * SECOND;
const MOST_CHARACTERS = 2 ** 16;

export interface Execution {
  succeeded: boolean;
  stdout: string;
  stderr: string;
}

/** Runs a short command in a pod's container. It throws if the command could not be run, but not if it fails. */
export async function exec(
  k: Kubernetes,
  pod: string,
  container: string,
  command: readonly string[],
): Promise<Execution> {
  const query = new URLSearchParams({ container, stdout: "true", stderr: "true" });
  for (const word of command) query.append("command", word);
  try {
    const said = await within(TIMEOUT, [k.signal], (signal) => collect(k, `${pod}/exec`, String(query), signal));
    const ending = parseJSON<APIRefusal & { status?: string }>(said.get(STATUS) ?? "");
    const succeeded = ending?.status === "Success";
    if (!succeeded && ending?.reason !== "NonZeroExitCode") throw new Error(ending?.message ?? "the stream was cut");
    return { succeeded, stdout: said.get(STDOUT) ?? "", stderr: said.get(STDERR) ?? "" };
  } catch (cause) {
    k.signal.throwIfAborted();
    if (cause instanceof DavitError) throw cause;
    throw new KubernetesError("kubernetes-failed", `Cannot run ${command[0]} in ${pod}: ${reasonOf(cause)}.`, {
      hint: "Check the pod and its node, and try again.",
      cause,
    });
  }
}

/** What each channel has carried by the end. */
async function collect(k: Kubernetes, path: string, query: string, signal: AbortSignal): Promise<Map<number, string>> {
  const socket = await dialChannels(k, path, query, signal);
  const said = new Map<number, string>();
  socket.on("message", (frame: Buffer) => {
    const [channel = 0] = frame;
    said.set(channel, `${said.get(channel) ?? ""}${frame.subarray(1)}`.slice(0, MOST_CHARACTERS));
  });
  signal.addEventListener("abort", () => socket.terminate());
  await new Promise((resolve, reject) => socket.on("error", reject).once("close", resolve)).finally(() =>
    socket.terminate(),
  );
  return said;
}
