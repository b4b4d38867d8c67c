import { type Clock, MINUTE, SECOND } from "../../base/clock.ts";
import { link } from "../../base/node20.ts";
import { poll } from "../../base/poll.ts";
import { DavitError } from "../../base/problems.ts";
import { revealedJSON, type Secret } from "../../base/secret.ts";
import { HostNotAllowed } from "../../net/allowed-hosts.ts";
import { doubling } from "../../net/backoff.ts";
import type { AgentOptions } from "../../net/http.ts";
import type { CloudConfig } from "../config.ts";
import { OpenStackError } from "../errors.ts";
import { Pace, type PaceOptions } from "./pace.ts";
import {
  garbled,
  isFromService,
  type RequestTarget,
  refused,
  requestIdOf,
  type Setback,
  unanswered,
} from "./setbacks.ts";
import { CloudTransport, type Outgoing, type Reply } from "./transport.ts";

const PATIENCE = 3 * MINUTE;
const BRIEF_PATIENCE = 4 * SECOND;
const MAX_REPLY_BYTES = 64 * 2 ** 20;
const MAX_REDIRECTS = 3;
const MAX_LOGINS = 2;
const backoff = doubling(400, 10 * SECOND, 0.5);

/** One attempt at a request. It holds no header and no body, so it is safe to log. */
export interface Trace {
  service: string;
  method: string;
  url: string;
  /** Not set when no reply came. */
  status?: number;
  requestId?: string;
  milliseconds: number;
}

export interface ClientOptions extends AgentOptions, PaceOptions {
  /** Stops every request and wait, which then reject with its reason. */
  signal?: AbortSignal;
  /** Awaited before each attempt at a write, which it can forbid by throwing. It may use the connection itself. */
  beforeWrite?: () => Promise<void>;
  onRequest?: (trace: Trace) => void;
}

export interface RequestOptions {
  headers?: Readonly<Record<string, string>>;
  /** Sent as JSON, with any `Secret` in it revealed. */
  json?: unknown;
  body?: Outgoing["body"];
  /** Statuses of failure that are returned and not thrown. A 404 counts only when it is the service's own. */
  allow?: readonly number[];
  /** A POST that changes nothing, and so may be repeated. */
  readOnly?: boolean;
  /** Its answer is not worth waiting out an outage for. */
  dispensable?: boolean;
  maxBytes?: number;
}

export interface Tokens {
  current(): Promise<Secret>;
  /** Says that a service refused this token. */
  discard(token: Secret): void;
}

interface Request<T> extends RequestTarget, RequestOptions {
  tokens?: Tokens;
  /** Kept out of error messages. */
  secrets?: readonly Secret[];
  /** Makes the result of a reply, and throws if the body is not as it should be. */
  decode(reply: Reply): T;
}

type Outcome<T> = { value: T } | { setback: Setback };

/** Sends requests, and repeats them where that is safe. */
export class Client {
  readonly #clock: Clock;
  readonly #options: ClientOptions;
  readonly #transport: CloudTransport;
  readonly #pace: Pace;
  readonly #stop: ReturnType<typeof link>;
  /** The services that have answered, and whose addresses are therefore right. */
  readonly #known = new Set<string>();

  constructor(config: CloudConfig, clock: Clock, options: ClientOptions) {
    options.signal?.throwIfAborted();
    this.#clock = clock;
    this.#options = options;
    this.#transport = new CloudTransport(config, options);
    this.#pace = new Pace(clock, options);
    this.#stop = link([options.signal]);
  }

  async send<T>(request: Request<T>): Promise<T> {
    const { service, method, tokens } = request;
    const writes = method !== "GET" && method !== "HEAD" && !request.readOnly;
    const repeatable = !writes || method === "PUT" || method === "DELETE";
    const started = this.#clock.now();
    let uncertain = false;
    let logins = 0;
    let wait = 0;

    // No heartbeat: the lease is itself kept through this client.
    const waiter = { clock: this.#clock, signal: this.#stop.signal };
    const { value } = await poll(waiter, { every: () => wait }, async ({ number }) => {
      const token = await tokens?.current().catch((thrown) => rethrow(thrown, uncertain));
      if (writes) await this.#options.beforeWrite?.();
      const outcome = await this.#pace.run(() => this.#attempt(request, token), this.#stop.signal);
      if ("value" in outcome) {
        this.#known.add(service);
        return outcome;
      }

      const { setback } = outcome;
      if (setback.status === 401 && token && logins++ < MAX_LOGINS) {
        tokens?.discard(token);
        wait = 0;
        return undefined;
      }
      uncertain ||= writes && setback.mayHaveActed;
      wait = (setback.retryAfter ?? 0) + backoff(number);
      const patient =
        this.#clock.now() - started + wait <= (request.dispensable ? BRIEF_PATIENCE : this.#patience(service, setback));
      if (setback.retry === "no" || !patient || (uncertain && !repeatable)) {
        throw new OpenStackError(setback, { ...setback, service, method, uncertain });
      }
      if (setback.code === "request-rate-limited") this.#pace.pause(setback.retryAfter || backoff(0));
    });
    return value;
  }

  async close(): Promise<void> {
    this.#stop.release();
    this.#stop.abort(new Error("The connection to the cloud is closed."));
    await this.#transport.close();
  }

  /** An outage is worth waiting out. A mistyped address is not. */
  #patience(service: string, { retry, code }: Setback): number {
    const doubtful =
      this.#known.size === 0
        ? code === "cloud-unreachable" || code === "reply-invalid"
        : retry === "ifKnown" && !this.#known.has(service);
    return doubtful ? BRIEF_PATIENCE : PATIENCE;
  }

  async #attempt<T>(request: Request<T>, token: Secret | undefined): Promise<Outcome<T>> {
    const outgoing = this.#outgoing(request, token);
    let reply: Reply;
    try {
      reply = await this.#follow(request.service, outgoing);
    } catch (thrown) {
      this.#stop.signal.throwIfAborted();
      if (thrown instanceof DavitError && !(thrown instanceof HostNotAllowed)) throw thrown;
      return { setback: unanswered(request, thrown) };
    }

    const allowed = request.allow?.includes(reply.status) && (reply.status !== 404 || isFromService(reply));
    if (reply.status >= 300 && !allowed) {
      const secrets = [...(request.secrets ?? []), ...(token ? [token] : [])].map((secret) => secret.reveal());
      return { setback: refused(request, reply, secrets, this.#clock.now()) };
    }
    try {
      return { value: request.decode(reply) };
    } catch (thrown) {
      return { setback: garbled(request, reply, thrown) };
    }
  }

  #outgoing({ method, url, json, body, headers, maxBytes }: Request<unknown>, token: Secret | undefined): Outgoing {
    const given = Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
    return {
      method,
      url,
      headers: {
        accept: "application/json",
        "user-agent": "davit",
        ...(json !== undefined && { "content-type": "application/json" }),
        ...(token && { "x-auth-token": token.reveal() }),
        ...Object.fromEntries(given),
      },
      body: json === undefined ? body : revealedJSON(json),
      maxBytes: maxBytes ?? MAX_REPLY_BYTES,
      timeout: this.#known.size === 0 ? 30 * SECOND : 2 * MINUTE,
    };
  }

  /** Follows redirects within the origin only: a token or a password goes nowhere else. */
  async #follow(service: string, outgoing: Outgoing, left = MAX_REDIRECTS): Promise<Reply> {
    const reply = await this.#traced(service, outgoing);
    const { location } = reply.headers;
    const redirects = outgoing.method === "GET" ? [301, 302, 303, 307, 308] : [307, 308];
    if (!left || !location || !redirects.includes(reply.status) || !URL.canParse(location, outgoing.url.href)) {
      return reply;
    }
    const url = new URL(location, outgoing.url);
    return url.origin === outgoing.url.origin ? this.#follow(service, { ...outgoing, url }, left - 1) : reply;
  }

  async #traced(service: string, outgoing: Outgoing): Promise<Reply> {
    const { method, url } = outgoing;
    const started = this.#clock.now();
    let reply: Reply | undefined;
    try {
      reply = await this.#transport.send(outgoing, this.#stop.signal);
      return reply;
    } finally {
      this.#options.onRequest?.({
        service,
        method,
        url: url.origin + url.pathname + url.search,
        status: reply?.status,
        requestId: reply && requestIdOf(reply),
        milliseconds: this.#clock.now() - started,
      });
    }
  }
}

/** A failed login says nothing about the resource that was asked for, so its status must not pass for that one's. */
function rethrow(thrown: unknown, uncertain: boolean): never {
  if (!(thrown instanceof OpenStackError) || !thrown.problems[0]) throw thrown;
  const { service, method, requestId, status } = thrown;
  const facts = { service, method, requestId, uncertain, status: status === 401 ? status : undefined };
  throw new OpenStackError(thrown.problems[0], facts);
}
