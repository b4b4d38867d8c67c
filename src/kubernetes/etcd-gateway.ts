import { setMaxListeners } from "node:events";
import type { SecureContext } from "node:tls";
import { Client, type Dispatcher } from "undici";
import { MINUTE } from "../base/clock.ts";
import { parseJSON } from "../base/data.ts";
import { readAtMost } from "../base/stream.ts";
import { within } from "../net/deadline.ts";
import { secure } from "../net/route.ts";
import { path } from "../openstack/service.ts";
import type { Kubernetes } from "./connect.ts";
import { SYSTEM_PODS } from "./pods.ts";
import { portForward } from "./port-forward.ts";

/** One member's JSON gateway. It leaves out every field that is zero, false or empty. */
export interface Gateway {
  call<T>(method: string, body?: object): Promise<T>;
  stream(method: string): Promise<AsyncIterable<Uint8Array>>;
  /** In Prometheus's text format. */
  metrics(): Promise<AsyncIterable<Uint8Array>>;
}

const CLIENT_PORT = 2379;
const MAX_BYTES = 2 ** 20;

/** A connection to the member on one node. It opens on first use, and stays open for a few seconds after the last. */
export class GatewayConnection {
  readonly #k: Kubernetes;
  readonly #life = new AbortController();
  readonly #client: Client;

  constructor(k: Kubernetes, node: string, secureContext: SecureContext) {
    const { signal } = this.#life;
    setMaxListeners(0, signal);
    this.#k = k;
    this.#client = new Client("https://localhost", {
      bodyTimeout: MINUTE,
      connect: (_, done) =>
        void portForward(k, SYSTEM_PODS + path`/etcd-${node}`, CLIENT_PORT, signal)
          .then((stream) => secure(stream, "localhost", { secureContext }, signal))
          .then(
            (socket) => done(null, socket),
            (problem: Error) => done(problem, null),
          ),
    });
    k.signal.addEventListener("abort", () => this.close(), { signal });
  }

  /** For at most `timeout` of real time. After a failure the connection is closed for good. */
  use<T>(timeout: number, work: (gateway: Gateway) => Promise<T>): Promise<T> {
    return within(timeout, [this.#k.signal], (signal) => {
      // A request that waits for its connection does not heed its own signal.
      signal.addEventListener("abort", () => this.close(signal.reason));
      const post = (method: string, body: object = {}): Promise<Dispatcher.ResponseData["body"]> =>
        this.#send({ method: "POST", path: `/v3/${method}`, body: JSON.stringify(body) });
      return work({
        stream: post,
        metrics: () => this.#send({ method: "GET", path: "/metrics" }),
        call: async <R>(method: string, body?: object) => JSON.parse(await readReply(await post(method, body))) as R,
      });
    }).catch((thrown) => {
      this.close();
      throw thrown;
    });
  }

  get closed(): boolean {
    return this.#life.signal.aborted;
  }

  close(reason: Error = new Error("The connection to etcd was closed.")): void {
    this.#life.abort(reason);
    void this.#client.destroy(reason);
  }

  async #send(request: Dispatcher.RequestOptions): Promise<Dispatcher.ResponseData["body"]> {
    const reply = await this.#client.request(request);
    if (reply.statusCode === 200) return reply.body;
    const said = parseJSON<{ message?: string }>(await readReply(reply.body));
    throw new Error(said?.message ?? `etcd answered ${reply.statusCode}`);
  }
}

async function readReply(body: AsyncIterable<Uint8Array>): Promise<string> {
  return String(await readAtMost(body, MAX_BYTES, () => new Error("it sends a reply of more than 1 MiB")));
}
