import PQueue from "p-queue";
import { type Clock, MINUTE, SECOND } from "../base/clock.ts";
import { parseJSON } from "../base/data.ts";
import { link } from "../base/node20.ts";
import { poll, type Waiter } from "../base/poll.ts";
import { DavitError } from "../base/problems.ts";
import { readAtMost } from "../base/stream.ts";
import { doubling } from "../net/backoff.ts";
import { within } from "../net/deadline.ts";
import { KubernetesError, refusal, unreachable, willPass } from "./errors.ts";
import { type Access, NotConnected, Transport } from "./transport.ts";

export interface KubernetesOptions extends Access {
  clock: Clock;
  signal?: AbortSignal;
  /** Awaited before each attempt at a write, which it can forbid by throwing, and before each pause of a wait. */
  beforeWrite?: () => Promise<void>;
}

export type KubernetesQuery = Record<string, string | number | undefined>;

export interface CallOptions {
  signal?: AbortSignal;
  /** For how long to try again, on the clock. 0 is one try. */
  patience?: number;
  /** The longest that one try may take, in real time. */
  timeout?: number;
}

export interface Request extends CallOptions {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: KubernetesQuery;
  /** Sent as JSON. */
  body?: unknown;
  contentType?: string;
  /** Whether it may be sent again after its reply was lost. Default: all but a POST. */
  idempotent?: boolean;
  /** Statuses that are the caller's to handle, though they would normally be waited out. */
  final?: readonly number[];
}

/** Long enough for a balancer to drop a dead member, or for etcd to elect a leader several times over. */
export const PATIENCE = 2 * MINUTE;
const TIMEOUT = 20 * SECOND;
/** Each request under way has a connection of its own, and hundreds of handshakes at once all run out of time. */
const AT_ONCE = 8;
const MAX_BYTES = 2 ** 28;
export const backoff = doubling(250, 4 * SECOND, 0.75);

type Outcome<T> = { value: T } | { problem: Error; again: boolean };

/** Requests that outlast the coming and going of control-plane machines. */
export class KubernetesClient implements Waiter {
  readonly server: string;
  readonly clock: Clock;
  /** Aborts with the caller's signal, or on `close`. */
  readonly signal: AbortSignal;
  readonly beforeWrite: () => Promise<void>;
  /** `beforeWrite` is what keeps the lease, so every wait calls it too. */
  readonly heartbeat = (): Promise<void> => this.beforeWrite();
  readonly transport: Transport;
  readonly #life: ReturnType<typeof link>;
  readonly #queue = new PQueue({ concurrency: AT_ONCE });
  /** Set while the latest try has had no reply. */
  #silence: Error | undefined;

  constructor(options: KubernetesOptions) {
    this.server = options.server;
    this.clock = options.clock;
    this.beforeWrite = options.beforeWrite ?? (async () => {});
    this.#life = link([options.signal]);
    this.signal = this.#life.signal;
    this.transport = new Transport(options, this.signal);
  }

  /** Gives the reply's JSON, and throws a `KubernetesError` for any status but success. */
  async request<T = unknown>(request: Request): Promise<T> {
    const { signal, release } = link([this.signal, request.signal]);
    let deadline = this.clock.now() + (request.patience ?? PATIENCE);
    try {
      const waiter = { clock: this.clock, signal, heartbeat: this.heartbeat };
      const { value } = await poll(waiter, { every: ({ number }) => backoff(number) }, async () => {
        const [queued, silence] = [this.clock.now(), this.#silence];
        const outcome = await this.#queue.add(async (): Promise<Outcome<T>> => {
          signal.throwIfAborted();
          // A try that went unanswered meanwhile stands for this one too, or a long queue would wait out each timeout in turn.
          if (this.#silence && this.#silence !== silence) return { problem: this.#silence, again: true };
          deadline += this.clock.now() - queued;
          if (request.method !== "GET" && !request.query?.dryRun) await this.beforeWrite();
          return this.#try<T>(request, signal);
        });
        if ("value" in outcome) return outcome;
        if (!outcome.again || this.clock.now() >= deadline) throw outcome.problem;
      });
      return value;
    } finally {
      release();
    }
  }

  async close(): Promise<void> {
    this.#life.abort(new Error("The connection to Kubernetes was closed."));
    this.#life.release();
    await this.transport.close();
  }

  notKubernetes(how: string): KubernetesError {
    const hint = "Check the address, and any proxy or load balancer in front of it.";
    return new KubernetesError("kubernetes-reply-invalid", `${this.server} ${how}.`, { hint });
  }

  async #try<T>(request: Request, signal: AbortSignal): Promise<Outcome<T>> {
    const { method, path, idempotent = method !== "POST" } = request;
    try {
      const { status, text } = await within(request.timeout ?? TIMEOUT, [signal], (s) => this.#send(request, s));
      this.#silence = undefined;
      if (status < 300) return { value: this.#decode<T>(request, text) };
      const again = willPass(status, text) && !request.final?.includes(status) && (idempotent || status === 429);
      if (status >= 500) this.transport.refresh();
      return { problem: refusal(method, path, status, text), again };
    } catch (thrown) {
      signal.throwIfAborted();
      if (thrown instanceof DavitError) throw thrown;
      this.transport.refresh();
      this.#silence = unreachable(this.server, thrown);
      return { problem: this.#silence, again: idempotent || thrown instanceof NotConnected };
    }
  }

  async #send(request: Request, signal: AbortSignal): Promise<{ status: number; text: string }> {
    const { method, path, query, body, contentType = "application/json" } = request;
    const reply = await this.transport.send({
      method,
      path: path + search(query),
      headers: { accept: "application/json, */*", ...(body !== undefined && { "content-type": contentType }) },
      body: JSON.stringify(body),
      signal,
    });
    const bytes = await readAtMost(reply.body, MAX_BYTES, () =>
      this.notKubernetes("sends a reply of more than 256 MiB"),
    );
    return { status: reply.statusCode, text: bytes.toString() };
  }

  #decode<T>({ path }: Request, text: string): T {
    // Only the resource APIs speak JSON. Health checks and logs are text.
    if (!/^\/apis?(\/|$)/.test(path) || /\/pods\/[^/]+\/log$/.test(path)) return text as T;
    const value = parseJSON<T>(text);
    if (value) return value;
    throw this.notKubernetes("does not answer as a Kubernetes API does");
  }
}

export function search(query: KubernetesQuery = {}): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    value === undefined || value === "" ? [] : `${name}=${encodeURIComponent(value)}`,
  );
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}
