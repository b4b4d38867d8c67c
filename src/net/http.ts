import type { ConnectionOptions } from "node:tls";
import { Agent, type Dispatcher, Pool, ProxyAgent } from "undici";
import { MINUTE, SECOND } from "../base/clock.ts";
import { readAtMost } from "../base/stream.ts";
import { type AllowHost, checkHost, guardedLookup } from "./allowed-hosts.ts";
import { type Environment, parseProxy, proxyFor } from "./proxy.ts";
import { hostAndPort } from "./route.ts";

const CONNECT_TIMEOUT = 8 * SECOND;
/** A reply that trickles for ever is never silent for long. */
export const LONGEST_REPLY = 15 * MINUTE;

export interface AgentOptions {
  /** Where `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` are read. */
  env?: Environment;
  allowHost?: AllowHost;
}

/** Judges each origin and chooses its proxy before it connects, so a redirect is no way round either. */
export function createAgent({ env = {}, allowHost }: AgentOptions, tls: ConnectionOptions = {}): Dispatcher {
  const connect = { rejectUnauthorized: true, ...tls, timeout: CONNECT_TIMEOUT };
  return new Agent({
    factory(origin): Dispatcher {
      checkHost(hostAndPort(new URL(origin)).host, allowHost);
      const proxy = proxyFor(origin, env);
      return proxy
        ? new ProxyAgent({ uri: parseProxy(proxy).href, requestTls: connect, proxyTunnel: false })
        : new Pool(origin, { connect: { ...connect, lookup: guardedLookup(allowHost) } });
    },
  });
}

/** Bounded in size and in time. */
export async function readBody(body: Dispatcher.ResponseData["body"], maxBytes: number): Promise<Buffer> {
  const timer = setTimeout(() => body.destroy(coded("ETIMEDOUT", "the reply does not end")), LONGEST_REPLY);
  const tooLarge = (): Error => coded("REPLY_TOO_LARGE", `it is larger than ${Math.ceil(maxBytes / 2 ** 20)} MiB`);
  return readAtMost(body, maxBytes, tooLarge).finally(() => clearTimeout(timer));
}

function coded(code: string, message: string): Error {
  return Object.assign(new Error(message), { code });
}
