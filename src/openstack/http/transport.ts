import { lookup } from "node:dns";
import type { LookupFunction } from "node:net";
import { createSecureContext, type SecureContext } from "node:tls";
import { Agent, type Dispatcher, ProxyAgent } from "undici";
import { MINUTE, SECOND } from "../../base/clock.ts";
import { failure, messageOf } from "../../base/problems.ts";
import { readAtMost } from "../../base/stream.ts";
import { proxyFor } from "../../net/proxy.ts";
import type { CloudConfig, Environment } from "../config.ts";
import type { Method } from "../errors.ts";

const CONNECT_TIMEOUT = 8 * SECOND;

export interface Outgoing {
  method: Method;
  url: URL;
  headers: Readonly<Record<string, string>>;
  body: string | Uint8Array | undefined;
  maxBytes: number;
  /** The longest silence, in real time. */
  timeout: number;
}

export interface Reply {
  status: number;
  /** Names are in lower case. */
  headers: Readonly<Record<string, string | undefined>>;
  body: Buffer;
}

export interface TransportOptions {
  /** Where `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` are read. */
  env?: Environment;
  /** Asked about each host, and about each address that a name resolves to at the moment of dialling. */
  allowHost?: (hostOrAddress: string) => boolean;
}

/** One connection pool. It sends a request once and follows no redirect. */
export class Transport {
  readonly #tls: { secureContext?: SecureContext; rejectUnauthorized: boolean; timeout: number };
  readonly #options: TransportOptions;
  readonly #dispatchers = new Map<string | undefined, Dispatcher>();

  constructor(config: CloudConfig, options: TransportOptions) {
    this.#tls = { secureContext: contextOf(config), rejectUnauthorized: config.tls.verify, timeout: CONNECT_TIMEOUT };
    this.#options = options;
  }

  async send({ method, url, headers, body, maxBytes, timeout }: Outgoing, signal: AbortSignal): Promise<Reply> {
    const host = url.hostname.replace(/^\[|\]$/g, "");
    if (this.#options.allowHost?.(host) === false) throw notAllowed(host);
    const reply = await this.#dispatcherFor(url).request({
      origin: url.origin,
      path: url.pathname + url.search,
      method,
      headers,
      body,
      signal,
      headersTimeout: timeout,
      bodyTimeout: timeout,
    });
    const named = Object.entries(reply.headers).map(([name, value]) => [name, String(value)]);
    return { status: reply.statusCode, headers: Object.fromEntries(named), body: await read(reply.body, maxBytes) };
  }

  async close(): Promise<void> {
    await Promise.all([...this.#dispatchers.values()].map((dispatcher) => dispatcher.destroy()));
  }

  #dispatcherFor(url: URL): Dispatcher {
    const { env = {}, allowHost } = this.#options;
    const proxy = proxyFor(url, env);
    const dispatcher =
      this.#dispatchers.get(proxy) ??
      (proxy
        ? new ProxyAgent({ uri: checked(proxy), requestTls: this.#tls, proxyTunnel: false })
        : new Agent({ connect: { ...this.#tls, ...(allowHost && { lookup: guardedLookup(allowHost) }) } }));
    this.#dispatchers.set(proxy, dispatcher);
    return dispatcher;
  }
}

/** Bounded in size, and in time too: a reply that trickles for ever is never silent for long. */
async function read(body: Dispatcher.ResponseData["body"], maxBytes: number): Promise<Buffer> {
  const timer = setTimeout(() => body.destroy(coded("ETIMEDOUT", "the reply does not end")), 15 * MINUTE);
  const tooLarge = (): Error => coded("REPLY_TOO_LARGE", `it is larger than ${Math.ceil(maxBytes / 2 ** 20)} MiB`);
  return readAtMost(body, maxBytes, tooLarge).finally(() => clearTimeout(timer));
}

/** Judges the very addresses that will be dialled, so a name cannot change its answer after the check. */
function guardedLookup(allowHost: (address: string) => boolean): LookupFunction {
  return (hostname, options, done) =>
    lookup(hostname, options, (problem, found, family) => {
      const addresses = problem ? [] : Array.isArray(found) ? found.map(({ address }) => address) : [found];
      const refused = addresses.find((address) => !allowHost(address));
      done(refused ? notAllowed(`${hostname} (${refused})`) : problem, found, family);
    });
}

function contextOf({ tls: { cacert, cert, key }, name }: CloudConfig): SecureContext | undefined {
  if (!cacert && !cert) return undefined;
  try {
    return createSecureContext({ ca: cacert, cert, key: key?.reveal() });
  } catch (cause) {
    throw failure(
      "credentials-invalid",
      `The client certificate of cloud "${name}" is unusable: ${messageOf(cause)}.`,
      {
        hint: "`cert` and `key` must be PEM, belong together and need no passphrase.",
      },
    );
  }
}

function checked(proxy: string): string {
  if (/^https?:\/\//i.test(proxy) && URL.canParse(proxy)) return proxy;
  // The value is not shown, as it may hold a password.
  throw failure("proxy-invalid", "HTTPS_PROXY or HTTP_PROXY is not the URL of an HTTP proxy.", {
    hint: "Write it as http://host:port, or exempt the cloud in NO_PROXY.",
  });
}

function notAllowed(host: string): Error {
  return coded("HOST_NOT_ALLOWED", host);
}

function coded(code: string, message: string): Error {
  return Object.assign(new Error(message), { code });
}
