import { once } from "node:events";
import { connect, isIP } from "node:net";
import type { Duplex } from "node:stream";
import tls from "node:tls";
import { type AllowHost, checkHost, guardedLookup } from "./allowed-hosts.ts";
import { type Bastion, BastionLink } from "./bastion.ts";
import { throughProxy } from "./connect-proxy.ts";

/** The way to a cluster's addresses. With both set, the proxy leads to the bastion. */
export interface Route {
  /** The URL of an HTTP proxy that takes CONNECT. */
  proxy?: string;
  bastion?: Bastion;
}

/** Opens streams along a route. A `DavitError` from it will not pass by waiting; any other error may. */
export class Dialer {
  readonly #proxy: string | undefined;
  readonly #bastion: BastionLink | undefined;
  readonly #allowHost: AllowHost | undefined;

  constructor({ proxy, bastion }: Route = {}, allowHost?: AllowHost) {
    this.#proxy = proxy;
    this.#allowHost = allowHost;
    this.#bastion = bastion && new BastionLink(bastion, (signal) => this.#firstHop(bastion.host, bastion.port, signal));
  }

  async dial(host: string, port: number, signal: AbortSignal): Promise<Duplex> {
    if (!this.#bastion) return this.#firstHop(host, port, signal);
    checkHost(host, this.#allowHost);
    return this.#bastion.forward(host, port, signal);
  }

  runOnBastion(command: string): Promise<string> {
    return this.#bastion?.run(command) ?? Promise.reject(new Error("the route has no bastion"));
  }

  close(): void {
    this.#bastion?.close();
  }

  async #firstHop(host: string, port: number, signal: AbortSignal): Promise<Duplex> {
    checkHost(host, this.#allowHost);
    if (this.#proxy) return throughProxy(this.#proxy, host, port, signal);
    return opened(connect({ host, port, noDelay: true, lookup: guardedLookup(this.#allowHost) }), "connect", signal);
  }
}

/** Starts TLS on a stream, and checks that the other end is `name`. */
export async function secure(
  stream: Duplex,
  name: string,
  options: tls.ConnectionOptions,
  signal: AbortSignal,
): Promise<tls.TLSSocket> {
  const socket = tls.connect({ ...options, socket: stream, host: name, servername: isIP(name) ? undefined : name });
  socket.once("close", () => stream.destroy());
  return opened(socket, "secureConnect", signal);
}

export function hostAndPort(url: URL): { host: string; port: number } {
  return {
    host: url.hostname.replace(/^\[|\]$/g, ""),
    port: Number(url.port || (url.protocol === "http:" ? 80 : 443)),
  };
}

async function opened<T extends Duplex>(stream: T, event: string, signal: AbortSignal): Promise<T> {
  // An error between two owners of the stream would otherwise end the process.
  stream.on("error", () => {});
  try {
    await once(stream, event, { signal });
    return stream;
  } catch (thrown) {
    stream.destroy();
    throw signal.aborted ? signal.reason : thrown;
  }
}
