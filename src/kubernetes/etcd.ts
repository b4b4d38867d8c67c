import type { SecureContext } from "node:tls";
import { MINUTE, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import { DavitError, failure } from "../base/problems.ts";
import type { Secret } from "../base/secret.ts";
import type { Chunks } from "../base/stream.ts";
import { reasonOf } from "../net/faults.ts";
import { backoff, PATIENCE } from "./client.ts";
import type { Kubernetes } from "./connect.ts";
import { KubernetesError } from "./errors.ts";
import { GatewayConnection } from "./etcd-gateway.ts";
import { listActivePeers } from "./etcd-peers.ts";
import { readSnapshot, type Snapshot } from "./snapshot.ts";
import { secureContextOf } from "./transport.ts";

export interface EtcdMember {
  /** A uint64 in decimal, which a number would round. */
  id: string;
  /** The node's name, or empty for a member that was added and never started. */
  name: string;
  learner: boolean;
  /** It was asked and answered, follows a leader and has raised no alarm. */
  healthy: boolean;
  /** It did not answer, and every healthy member is connected to it. Without a Node, a member cannot be asked. */
  connected: boolean;
  leader: boolean;
  peerURLs: string[];
}

interface Status {
  header: { member_id: string };
  leader?: string;
  raftTerm?: string;
  raftIndex?: string;
  errors?: string[];
}

interface Listed {
  ID: string;
  name?: string;
  isLearner?: boolean;
  peerURLs?: string[];
}

interface View {
  node: string;
  status: Status;
  members: Listed[] | undefined;
}

const TIMEOUTS = { read: 8 * SECOND, change: 20 * SECOND, snapshot: MINUTE };

/** `ca` is etcd's own authority, which also signed the client's certificate. */
export function connectEtcd(k: Kubernetes, credentials: { ca: string; certificate: string; key: Secret }): Etcd {
  return new Etcd(k, secureContextOf(credentials));
}

/** The etcd of a kubeadm cluster, reached through the API server, so that its port stays closed to the outside. */
export class Etcd {
  readonly #k: Kubernetes;
  readonly #secureContext: SecureContext;
  /** By node. A rollout asks for the members every few seconds, and each new connection takes two handshakes. */
  readonly #watching = new Map<string, GatewayConnection>();

  constructor(k: Kubernetes, secureContext: SecureContext) {
    this.#k = k;
    this.#secureContext = secureContext;
  }

  /** Every member, asked or not, as the best informed of these nodes lists them. */
  async members(nodesToAsk: readonly string[]): Promise<EtcdMember[]> {
    const answers = await Promise.allSettled(nodesToAsk.map((node) => this.#view(node)));
    this.#k.signal.throwIfAborted();
    const views = answers.flatMap((answer) => (answer.status === "fulfilled" ? [answer.value] : []));
    const best = views.filter((view) => view.members).sort(bestFirst)[0];
    if (!best?.members) {
      const problems = answers.map((answer) => (answer.status === "rejected" ? answer.reason : "it lists no members"));
      throw noAnswer(nodesToAsk, problems);
    }
    const viewOf = (id: string): View | undefined => views.find((view) => view.status.header.member_id === id);
    const witnesses = best.members.some(({ ID, isLearner }) => !isLearner && !viewOf(ID))
      ? views.filter(isHealthy)
      : [];
    const peers = await Promise.all(witnesses.map(({ node }) => this.#activePeers(node)));
    return best.members.map(({ ID: id, name = "", isLearner: learner = false, peerURLs = [] }) => {
      const view = viewOf(id);
      const connected = !view && peers.length > 0 && peers.every((ids) => ids.has(id));
      return { id, name, learner, healthy: isHealthy(view), connected, leader: id === best.status.leader, peerURLs };
    });
  }

  /** Succeeds too if the member on that node no longer leads. */
  async moveLeader(fromNode: string, toID: string): Promise<void> {
    const what = `move etcd's leadership off ${fromNode}`;
    await this.#change(what, [fromNode], "maintenance/transfer-leadership", { targetID: toID }, /: not leader/);
  }

  /** Succeeds too if it is gone already. The nodes are those of members that stay. */
  async removeMember(id: string, viaNodes: readonly string[]): Promise<void> {
    const what = `remove the etcd member ${BigInt(id).toString(16)}`;
    await this.#change(what, viaNodes, "cluster/member/remove", { ID: id }, /member not found/);
  }

  /** Only its start has a time limit. The rest comes as fast as it is read, and fails if etcd falls silent. */
  async snapshot(node: string): Promise<Snapshot> {
    const connection = this.#connect(node);
    const fail = (cause: unknown): never => {
      this.#k.signal.throwIfAborted();
      throw failed(`take a snapshot of etcd on ${node}`, cause);
    };
    const { size, chunks } = await connection
      .use(TIMEOUTS.snapshot, async ({ stream }) => readSnapshot(await stream("maintenance/snapshot")))
      .catch(fail);
    async function* untilClosed(): Chunks {
      try {
        yield* chunks;
      } catch (cause) {
        fail(cause);
      } finally {
        connection.close();
      }
    }
    return { size, chunks: untilClosed() };
  }

  async #view(node: string): Promise<View> {
    const ask = (): Promise<View> => {
      if (this.#watching.get(node)?.closed !== false) this.#watching.set(node, this.#connect(node));
      return (this.#watching.get(node) as GatewayConnection).use(TIMEOUTS.read, async ({ call }) => ({
        node,
        status: await call<Status>("maintenance/status"),
        // A learner answers only about itself.
        members: (await call<{ members?: Listed[] }>("cluster/member/list").catch(() => undefined))?.members,
      }));
    };
    // An old connection, or one that the balancer led to a dead API server, says nothing about this member.
    const reused = this.#watching.get(node)?.closed === false;
    return ask().catch((thrown: unknown) => (reused || isAPIDown(thrown) ? ask() : Promise.reject(thrown)));
  }

  /** On the connection that has just given the node's view. No answer vouches for nobody. */
  async #activePeers(node: string): Promise<Set<string>> {
    return (
      (await this.#watching
        .get(node)
        ?.use(TIMEOUTS.read, listActivePeers)
        .catch(() => undefined)) ?? new Set()
    );
  }

  /** etcd refuses changes for some seconds after any member connects, so most refusals are waited out. */
  async #change(what: string, nodes: readonly string[], method: string, body: object, done: RegExp): Promise<void> {
    const { clock, signal, beforeWrite } = this.#k;
    const deadline = clock.now() + PATIENCE;
    await poll({ clock, signal }, { every: ({ number }) => backoff(number + 2) }, async ({ number }) => {
      const node = nodes[number % nodes.length];
      if (!node) throw failed(what, "there is no member to ask");
      await beforeWrite();
      const connection = this.#connect(node);
      try {
        await connection.use(TIMEOUTS.change, ({ call }) => call(method, body)).finally(() => connection.close());
        return true;
      } catch (cause) {
        signal.throwIfAborted();
        if (done.test(reasonOf(cause))) return true;
        if (/bad leader transferee/.test(reasonOf(cause)) || clock.now() >= deadline) throw failed(what, cause);
      }
    });
  }

  #connect(node: string): GatewayConnection {
    return new GatewayConnection(this.#k, node, this.#secureContext);
  }
}

function isHealthy(view: View | undefined): boolean {
  return view !== undefined && Number(view.status.leader) > 0 && !view.status.errors?.length;
}

/** A member that was cut off remembers an older cluster. */
function bestFirst({ status: a }: View, { status: b }: View): number {
  const ahead = (field: "raftTerm" | "raftIndex"): number => Number(b[field] ?? 0) - Number(a[field] ?? 0);
  return Number(Number(b.leader) > 0) - Number(Number(a.leader) > 0) || ahead("raftTerm") || ahead("raftIndex");
}

function isAPIDown(thrown: unknown): thrown is KubernetesError {
  return thrown instanceof KubernetesError && thrown.code === "kubernetes-unreachable";
}

const HINT = "Check the control-plane machines and their etcd pods with `davit status`, and try again.";

function noAnswer(nodes: readonly string[], problems: readonly unknown[]): DavitError {
  if (problems.every(isAPIDown) && problems[0] instanceof DavitError) return problems[0];
  const reasons = nodes.map((node, index) => ` ${node}: ${reasonOf(problems[index])}.`).join("");
  return new KubernetesError("etcd-unreachable", `No member of etcd answers.${reasons}`, { hint: HINT });
}

function failed(what: string, cause: unknown): DavitError {
  return isAPIDown(cause)
    ? cause
    : failure("etcd-failed", `Cannot ${what}: ${reasonOf(cause)}.`, { hint: HINT, cause });
}
