import { type Clock, SECOND } from "../base/clock.ts";
import { poll } from "../base/poll.ts";
import type { Metadata } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { ignoring } from "../kubernetes/errors.ts";
import { OPERATOR } from "./names.ts";

interface Lease {
  metadata: Metadata;
  spec: { holderIdentity?: string; leaseDurationSeconds?: number; leaseTransitions?: number; acquireTime?: string };
}

/** A time as leader. */
export interface Term {
  /** The same for every replica of this installation. */
  installation: string;
  /** Aborts when another replica may be about to take over. */
  lost: AbortSignal;
  /** Throws once the term has lapsed, even if this process was frozen and its timers have yet to notice. */
  assert(): Promise<void>;
  /** Lets the next leader start at once. Call it when all work has stopped. */
  resign(): Promise<void>;
}

interface Candidate {
  api: Kubernetes;
  namespace: string;
  identity: string;
  duration: number;
  /** Told of each round's failure, or of none. */
  onRound(failure?: unknown): void;
}

/** Leader election on a Lease. It compares no two machines' clocks: a Lease is free once it has long been unchanged. */
export class Election {
  readonly #candidate: Candidate;
  readonly #clock: Clock;
  readonly #leases: string;
  /** A leader stops this long after it last renewed, which is well before anyone else starts. */
  readonly #deadline: number;
  readonly #period: number;
  #seen = { version: "", at: 0 };
  #renewed = 0;

  constructor(candidate: Candidate) {
    this.#candidate = candidate;
    this.#clock = candidate.api.clock;
    this.#leases = `/apis/coordination.k8s.io/v1/namespaces/${candidate.namespace}/leases`;
    this.#deadline = (candidate.duration * 2) / 3;
    this.#period = candidate.duration / 7.5;
  }

  /** Waits to become the leader. */
  async win(signal: AbortSignal): Promise<Term> {
    signal.throwIfAborted();
    return this.#term(await poll({ clock: this.#clock, signal }, { every: this.#period }, () => this.#round()));
  }

  #term({ metadata }: Lease): Term {
    const end = new AbortController();
    const lose = (): void => end.abort(new Error("This replica is no longer the leader."));
    const left = (): number => this.#renewed + this.#deadline - this.#clock.now();
    const waiter = { clock: this.#clock, signal: end.signal };
    const deposed = poll(
      waiter,
      { every: this.#period },
      async ({ number }) => number > 0 && (await this.#round()) === false,
    );
    const expired = poll(waiter, { every: left }, async () => left() <= 0);
    const loops = Promise.all([deposed.then(lose, lose), expired.then(lose, lose)]);
    return {
      installation: metadata.uid ?? "",
      lost: end.signal,
      async assert() {
        if (left() <= 0) lose();
        end.signal.throwIfAborted();
      },
      resign: async () => {
        lose();
        await loops;
        // If this fails, the Lease runs out by itself.
        await this.#release().catch(() => {});
      },
    };
  }

  /** The Lease if it is now ours, false if it is another's, and undefined if that is not known. */
  async #round(): Promise<Lease | false | undefined> {
    try {
      const lease = await this.#claim();
      this.#candidate.onRound();
      return lease;
    } catch (thrown) {
      this.#candidate.onRound(thrown);
      return undefined;
    }
  }

  async #claim(): Promise<Lease | false | undefined> {
    const { identity, duration } = this.#candidate;
    const found = await this.#read();
    const now = this.#clock.now();
    const { holderIdentity, leaseDurationSeconds = 0, leaseTransitions = -1, acquireTime } = found?.spec ?? {};
    const version = found?.metadata.resourceVersion ?? "";
    if (version !== this.#seen.version) this.#seen = { version, at: now };
    const ours = holderIdentity === identity;
    if (holderIdentity && !ours && now - this.#seen.at < leaseDurationSeconds * SECOND) return false;

    const time = new Date(now).toISOString().replace("Z", "000Z");
    const spec = {
      holderIdentity: identity,
      leaseDurationSeconds: Math.ceil(duration / SECOND),
      acquireTime: ours ? acquireTime : time,
      renewTime: time,
      leaseTransitions: leaseTransitions + (ours ? 0 : 1),
    };
    const written = await this.#write(found, spec).catch(ignoring(409));
    if (written) this.#renewed = now;
    return written;
  }

  async #release(): Promise<void> {
    const found = await this.#read();
    if (found?.spec.holderIdentity === this.#candidate.identity)
      await this.#write(found, { ...found.spec, holderIdentity: undefined });
  }

  #read(): Promise<Lease | undefined> {
    return this.#candidate.api.get(`${this.#leases}/${OPERATOR}`, { patience: 0, timeout: this.#deadline / 2 });
  }

  #write(found: Lease | undefined, spec: object): Promise<Lease> {
    const body = {
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: found?.metadata ?? { name: OPERATOR },
      spec,
    };
    const [method, path] = found
      ? (["PUT", `${this.#leases}/${OPERATOR}`] as const)
      : (["POST", this.#leases] as const);
    return this.#candidate.api.request({ method, path, body, patience: 0, timeout: this.#deadline / 2 });
  }
}
