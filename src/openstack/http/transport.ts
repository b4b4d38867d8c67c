import { Readable } from "node:stream";
import { createSecureContext, type SecureContext } from "node:tls";
import type { Dispatcher } from "undici";
import { failure, messageOf } from "../../base/problems.ts";
import type { ChunkSource } from "../../base/stream.ts";
import { type AgentOptions, createAgent, readBody } from "../../net/http.ts";
import type { CloudConfig } from "../config.ts";
import type { Method } from "../errors.ts";

export interface Outgoing {
  method: Method;
  url: URL;
  headers: Readonly<Record<string, string>>;
  body: string | Uint8Array | ChunkSource | undefined;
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

/** One connection pool. It sends a request once and follows no redirect. */
export class CloudTransport {
  readonly #agent: Dispatcher;

  constructor(config: CloudConfig, options: AgentOptions) {
    this.#agent = createAgent(options, { secureContext: contextOf(config), rejectUnauthorized: config.tls.verify });
  }

  async send({ method, url, headers, body, maxBytes, timeout }: Outgoing, signal: AbortSignal): Promise<Reply> {
    const reply = await this.#agent.request({
      origin: url.origin,
      path: url.pathname + url.search,
      method,
      headers,
      body: typeof body === "function" ? Readable.from(body(), { objectMode: false }) : body,
      signal,
      headersTimeout: timeout,
      bodyTimeout: timeout,
    });
    const named = Object.entries(reply.headers).map(([name, value]) => [name, String(value)]);
    return { status: reply.statusCode, headers: Object.fromEntries(named), body: await readBody(reply.body, maxBytes) };
  }

  async close(): Promise<void> {
    await this.#agent.destroy();
  }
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
