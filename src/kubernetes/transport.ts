import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { createSecureContext, type SecureContext, type TLSSocket } from "node:tls";
import { type Dispatcher, Pool } from "undici";
import { SECOND } from "../base/clock.ts";
import { DavitError, failure } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import type { AllowHost } from "../net/allowed-hosts.ts";
import { within } from "../net/deadline.ts";
import { reasonOf } from "../net/faults.ts";
import { Dialer, hostAndPort, type Route, secure } from "../net/route.ts";
import { KubernetesError } from "./errors.ts";

/** Where a cluster is, and who Davit is to it. Certificates and keys are PEM. */
export interface Access {
  server: string;
  /** Default: the system's authorities. */
  ca?: string;
  /** The name in the server's certificate, if not the one in its URL. */
  serverName?: string;
  insecure?: boolean;
  certificate?: string;
  key?: Secret;
  /** Asked before each request. */
  token?: () => Promise<string>;
  route?: Route;
  allowHost?: AllowHost;
}

const CONNECT_TIMEOUT = 6 * SECOND;

/** The request never left, so even one that must not be repeated can be sent again. */
export class NotConnected extends Error {}

/** Connections to one server. It sends a request once and follows no redirect. */
export class Transport {
  readonly #access: Access;
  readonly #url: URL;
  readonly #dialer: Dialer;
  readonly #closed: AbortSignal;
  readonly #pools = new Set<Pool>();
  #current: Pool | undefined;
  #context: SecureContext | undefined;

  constructor(access: Access, closed: AbortSignal) {
    if (!/^https?:\/\//i.test(access.server) || !URL.canParse(access.server)) {
      throw failure("kubeconfig-invalid", `"${access.server}" is not the URL of a Kubernetes API.`, {
        hint: "Write it as https://host:port.",
      });
    }
    this.#access = access;
    this.#url = new URL(access.server);
    this.#dialer = new Dialer(access.route, access.allowHost);
    this.#closed = closed;
  }

  async send(request: Dispatcher.RequestOptions & { headers?: object }): Promise<Dispatcher.ResponseData> {
    const headers = { ...(await this.headers()), ...request.headers } as Record<string, string>;
    this.#closed.throwIfAborted();
    this.#current ??= this.#newPool();
    return this.#current.request({
      ...request,
      path: this.urlOf(request.path).slice(this.#url.origin.length),
      headers,
    });
  }

  /** A server behind a gateway has a path of its own in front. */
  urlOf(path: string): string {
    return this.#url.origin + this.#url.pathname.replace(/\/$/, "") + path;
  }

  async headers(): Promise<Record<string, string>> {
    const token = await this.#access.token?.();
    return { "user-agent": "davit", ...(token && { authorization: `Bearer ${token}` }) };
  }

  /** Later requests get new connections, which may lead to another machine. Those under way may finish. */
  refresh(): void {
    const pool = this.#current;
    this.#current = undefined;
    pool?.close(() => this.#pools.delete(pool));
  }

  async connect(signal?: AbortSignal): Promise<Duplex> {
    const { host, port } = hostAndPort(this.#url);
    const options = { secureContext: this.#secureContext(), rejectUnauthorized: false };
    const socket = await within(CONNECT_TIMEOUT, [this.#closed, signal], async (limit) => {
      const stream = await this.#dialer.dial(host, port, limit);
      return this.#url.protocol === "http:" ? stream : secure(stream, this.#access.serverName ?? host, options, limit);
    });
    if (this.#url.protocol === "https:" && !this.#access.insecure) this.#verify(socket as TLSSocket);
    return socket;
  }

  async close(): Promise<void> {
    this.#dialer.close();
    await Promise.all([...this.#pools].map((pool) => pool.destroy()));
  }

  /** Checked here, before a byte is sent, since a wrong certificate must be told from a handshake that was cut. */
  #verify(socket: TLSSocket): void {
    if (socket.authorized) return;
    socket.destroy();
    const message = `The certificate of ${this.#url.origin} is not valid for this cluster (${socket.authorizationError}).`;
    throw new KubernetesError("kubernetes-certificate-untrusted", message, {
      hint: "Check that the address leads to this cluster and is named in its certificate, and that your clock is right.",
    });
  }

  #newPool(): Pool {
    const pool = new Pool(this.#url.origin, {
      connect: (_, done) =>
        void this.connect().then(
          (socket) => done(null, socket as Socket),
          (cause: Error) =>
            done(cause instanceof DavitError ? cause : new NotConnected(reasonOf(cause), { cause }), null),
        ),
    });
    this.#pools.add(pool);
    return pool;
  }

  #secureContext(): SecureContext {
    this.#context ??= secureContextOf(this.#access);
    return this.#context;
  }
}

export function secureContextOf({ ca, certificate, key }: Pick<Access, "ca" | "certificate" | "key">): SecureContext {
  try {
    return createSecureContext({ ca, cert: certificate, key: key?.reveal() });
  } catch (cause) {
    throw failure("kubeconfig-invalid", `The client certificate for Kubernetes is unusable: ${reasonOf(cause)}.`, {
      hint: "The certificate and its key must be PEM, belong together and need no passphrase.",
    });
  }
}
