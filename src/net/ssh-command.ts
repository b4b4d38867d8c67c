import { type Duplex, finished } from "node:stream";
import type { ClientChannel, ServerHostKeyAlgorithm } from "ssh2";
import type { Secret } from "../base/secret.ts";
import { readAtMost } from "../base/stream.ts";

export interface SSHLogin {
  user: string;
  privateKey: Secret;
  /** As in a .pub file. Not set only if the stream itself proves which machine is at its end. */
  hostKey?: string;
}

export type ShellCommand = string | { command: string; input: string };

const MAX_BYTES = 2 ** 25;

/** Logs in over a stream, and runs commands one by one. Gives what each printed, its errors included. */
export async function runCommands(
  stream: Duplex,
  login: SSHLogin,
  commands: readonly ShellCommand[],
): Promise<string[]> {
  const { Client } = (await import("ssh2")).default;
  const [type, key] = login.hostKey?.split(" ") ?? [];
  const client = new Client();
  const lost = new Promise<never>((_, reject) => {
    client.on("error", reject).on("close", () => reject(new Error("the connection was cut")));
    // It may have failed while the library loaded, which the library would not notice.
    finished(stream, (problem) => reject(problem ?? new Error("the connection was cut")));
  });

  async function work(): Promise<string[]> {
    await new Promise<void>((resolve) =>
      client.on("ready", resolve).connect({
        sock: stream,
        username: login.user,
        privateKey: login.privateKey.reveal(),
        ...(type && { algorithms: { serverHostKey: [type as ServerHostKeyAlgorithm] } }),
        hostVerifier: (shown: Buffer) => !key || shown.toString("base64") === key,
      }),
    );
    const outputs: string[] = [];
    for (const each of commands) {
      const { command, input } = typeof each === "string" ? { command: each, input: "" } : each;
      const channel = await new Promise<ClientChannel>((resolve, reject) => {
        client.exec(`${command} 2>&1`, (problem, opened) => (problem ? reject(problem) : resolve(opened)));
      });
      channel.stderr.resume();
      if (input) channel.end(input);
      const closed = new Promise((resolve) => channel.once("close", resolve));
      const chunks = channel.iterator({ destroyOnReturn: false });
      const output = String(await readAtMost(chunks, MAX_BYTES, () => new Error("it prints more than 32 MiB")));
      const code = await closed;
      if (code !== 0) throw new Error(`\`${command}\` failed: ${output.trim().split("\n").at(-1) || code}`);
      outputs.push(output);
    }
    return outputs;
  }
  return Promise.race([lost, work()]).finally(() => stream.destroy());
}
