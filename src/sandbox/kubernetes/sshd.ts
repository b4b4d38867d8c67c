import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import type { AuthContext, Connection, ServerChannel } from "ssh2";
import type { UserData } from "./world.ts";

/** Finds what is at an address behind the bastion, and gives a way to hand it the stream. */
export type Forward = (host: string, port: number) => ((stream: Duplex) => void) | undefined;

/** Gives what a command prints, or undefined if it fails. It may throw to cut the connection. */
export type Execute = (command: string, input: () => Promise<string>) => Promise<string | undefined>;

/** An SSH server that admits the keys of its user data, forwards connections, and shows its own host key. */
export async function serveSSH(
  stream: Duplex,
  ssh: NonNullable<UserData["ssh"]>,
  forward: Forward,
  others: Execute,
): Promise<void> {
  const { Server, utils } = (await import("ssh2")).default;
  // ssh2 now and then makes a key that it cannot read.
  while (ssh.makesOwnKey && !ssh.ownKey) {
    const made = utils.generateKeyPairSync("ed25519");
    if (!(utils.parseKey(made.private) instanceof Error)) ssh.ownKey = made;
  }
  const { hostKey, authorized, ownKey } = ssh;

  async function execute(channel: ServerChannel, command: string): Promise<void> {
    const showsKey = ownKey && command === "cat /etc/ssh/ssh_host_ed25519_key.pub";
    const output = showsKey
      ? ownKey.public
      : await others(command, () => text(channel.iterator({ destroyOnReturn: false })));
    if (output) channel.write(`${output}\n`);
    channel.exit(output === undefined ? 1 : 0);
    channel.end();
  }

  function admits(attempt: AuthContext): boolean {
    if (attempt.method !== "publickey") return false;
    const { username, key, blob, signature, hashAlgo } = attempt;
    return authorized.some((entry) => {
      const known = utils.parseKey(entry.key);
      if (known instanceof Error || (entry.user ?? username) !== username || !known.getPublicSSH().equals(key.data))
        return false;
      // A client first asks whether a key would do, and only then signs.
      return !signature || (!!blob && known.verify(blob, signature, hashAlgo) === true);
    });
  }

  function welcome(client: Connection): void {
    client.on("error", () => stream.destroy());
    client.on("authentication", (attempt) => (admits(attempt) ? attempt.accept() : attempt.reject(["publickey"])));
    client.on("session", (open) =>
      open().on("exec", (accept, _, { command }) => execute(accept(), command).catch(() => stream.destroy())),
    );
    client.on("tcpip", (accept, reject, { destIP, destPort }) => {
      const handOver = forward(destIP, destPort);
      if (handOver) handOver(accept());
      else reject();
    });
  }

  const hostKeys = [ownKey?.private, hostKey].filter((key) => key !== undefined);
  new Server({ hostKeys }, welcome).injectSocket(stream as Socket);
}
