import { createHash } from "node:crypto";
import { Duplex } from "node:stream";
import type { Client, ClientChannel, ConnectConfig, ServerHostKeyAlgorithm } from "ssh2";
import { hostPort } from "../base/addresses.ts";
import { SECOND } from "../base/clock.ts";
import { DavitError, failure } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import { readAtMost } from "../base/stream.ts";
import { within } from "./deadline.ts";
import { reasonOf } from "./faults.ts";

export interface Bastion {
  host: string;
  port: number;
  user: string;
  /** Its public keys, as in known_hosts or a .pub file. */
  hostKey: string;
  privateKey?: Secret;
  /** The path of an SSH agent's socket. */
  agent?: string;
}

const LOGIN_TIMEOUT = 20 * SECOND;
/** The bastion may have gone without a word; this finds out within a quarter of a minute. */
const KEEPALIVE = { keepaliveInterval: 5 * SECOND, keepaliveCountMax: 2 };

/** One SSH session that carries every stream, opened when first needed and again after it is lost. */
export class BastionLink {
  readonly #bastion: Bastion;
  readonly #dial: (signal: AbortSignal) => Promise<Duplex>;
  readonly #closed = new AbortController();
  #session: Promise<Client> | undefined;
  #socket: Duplex | undefined;

  constructor(bastion: Bastion, dial: (signal: AbortSignal) => Promise<Duplex>) {
    this.#bastion = bastion;
    this.#dial = dial;
  }

  async forward(host: string, port: number, signal: AbortSignal): Promise<Duplex> {
    // A login outlives a caller who gives up, so that quick probes get through a slow bastion in the end.
    this.#session ??= this.#open();
    const client = await this.#session;
    return new Promise((resolve, reject) => {
      client.forwardOut("127.0.0.1", 0, host, port, (problem, channel) => {
        if (problem) return reject(new Error(`the bastion cannot reach it (${reasonOf(problem)})`));
        if (!signal.aborted) return resolve(plain(channel));
        channel.resume().close();
        reject(signal.reason);
      });
    });
  }

  /** What a command prints there, if that is short. */
  async run(command: string): Promise<string> {
    this.#session ??= this.#open();
    const client = await this.#session;
    const channel = await new Promise<ClientChannel>((resolve, reject) => {
      client.exec(command, (problem, opened) => (problem ? reject(problem) : resolve(opened)));
    });
    channel.stderr.resume();
    return String(await readAtMost(plain(channel), 2 ** 16, () => new Error("the bastion sent too much data")));
  }

  close(): void {
    this.#closed.abort(new Error("the connection was closed"));
    this.#socket?.destroy();
  }

  async #open(): Promise<Client> {
    try {
      const client = await within(LOGIN_TIMEOUT, [this.#closed.signal], async (signal) => {
        const { Client, utils } = (await import("ssh2")).default;
        const login = loginOf(this.#bastion, (key) => !(utils.parseKey(key) instanceof Error));
        const known = parseHostKeys(this.#bastion);
        this.#socket = await this.#dial(signal);
        return handshake(new Client(), { ...login, sock: this.#socket }, this.#bastion, known);
      });
      const [session, socket] = [this.#session, this.#socket];
      const forget = (): void => {
        if (this.#session === session) this.#session = undefined;
        socket?.destroy();
      };
      return client.on("error", forget).on("end", forget).on("close", forget);
    } catch (cause) {
      this.#session = undefined;
      this.#socket?.destroy();
      if (cause instanceof DavitError) throw cause;
      throw new Error(`the bastion ${nameOf(this.#bastion)} failed: ${reasonOf(cause)}`, { cause });
    }
  }
}

/** A channel's own `destroy` does not close it as a stream, which TLS and pipelines count on. */
function plain(channel: Duplex & { close(): void }): Duplex {
  const stream = new Duplex({
    allowHalfOpen: false,
    read: () => void channel.resume(),
    write: (chunk, _, done) => void channel.write(chunk, done),
    final(done) {
      channel.end();
      done();
    },
    destroy(problem, done) {
      channel.resume().close();
      done(problem);
    },
  });
  channel.on("data", (chunk) => stream.push(chunk) || stream.destroyed || channel.pause());
  channel.on("end", () => stream.push(null)).on("error", (problem) => stream.destroy(problem));
  return stream.on("error", () => {});
}

function handshake(client: Client, config: ConnectConfig, bastion: Bastion, known: HostKey[]): Promise<Client> {
  return new Promise((resolve, reject) => {
    client.on("ready", () => resolve(client.setNoDelay()));
    client.on("close", () => reject(new Error("the connection was cut")));
    client.on("error", (problem) => {
      if (problem.level !== "agent") reject(problem.level === "client-authentication" ? refused(bastion) : problem);
    });
    client.connect({
      ...config,
      ...KEEPALIVE,
      readyTimeout: 0,
      // A host has keys of several types, and must be asked for one that is known.
      algorithms: { serverHostKey: [...new Set(known.flatMap(({ algorithms }) => algorithms))] },
      hostVerifier(shown: Buffer): boolean {
        const matches = known.some(({ bytes }) => bytes.equals(shown));
        if (!matches) reject(impostor(bastion, shown));
        return matches;
      },
    });
  });
}

interface HostKey {
  algorithms: ServerHostKeyAlgorithm[];
  bytes: Buffer;
}

const HOST_KEY = /^(?:[^#@\s]\S*[ \t]+)?(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(?:256|384|521))[ \t]+([\w+/=]+)/;

function parseHostKeys(bastion: Bastion): HostKey[] {
  const keys = bastion.hostKey.split("\n").flatMap((line) => {
    const [, type, key] = HOST_KEY.exec(line.trim()) ?? [];
    const algorithms = (type === "ssh-rsa" ? ["rsa-sha2-512", "rsa-sha2-256"] : [type]) as ServerHostKeyAlgorithm[];
    return key ? [{ algorithms, bytes: Buffer.from(key, "base64") }] : [];
  });
  if (keys.length > 0) return keys;
  throw failure("ssh-key-invalid", `The host key of the bastion ${nameOf(bastion)} is not an SSH public key.`, {
    hint: "Give the whole line, such as `ssh-ed25519 AAAA...`, from its /etc/ssh/ssh_host_ed25519_key.pub.",
  });
}

function loginOf(bastion: Bastion, readable: (key: string) => boolean): ConnectConfig {
  const privateKey = bastion.privateKey?.reveal();
  if (privateKey ? readable(privateKey) : bastion.agent) {
    return { username: bastion.user, privateKey, agent: bastion.agent };
  }
  throw failure("bastion-key-missing", `There is no usable key for the bastion ${nameOf(bastion)}.`, {
    hint: "Name a private key without a passphrase in bastion.privateKeyFile, or name none and use the SSH agent.",
  });
}

function refused(bastion: Bastion): Error {
  return failure("bastion-login-refused", `The bastion ${nameOf(bastion)} refused the user ${bastion.user}.`, {
    hint: "Check the user, and that the key is in its authorized_keys.",
  });
}

function impostor(bastion: Bastion, key: Buffer): Error {
  const fingerprint = `SHA256:${createHash("sha256").update(key).digest("base64").replace(/=+$/, "")}`;
  return failure(
    "bastion-host-key-mismatch",
    `The bastion ${nameOf(bastion)} shows an unknown host key, ${fingerprint}.`,
    {
      hint: "If the host was rebuilt, update bastion.hostKey, or for Davit's own run `davit ssh CLUSTER bastion --accept-host-key`. Otherwise something else answers at its address.",
    },
  );
}

function nameOf({ host, port }: Bastion): string {
  return hostPort(host, port);
}
