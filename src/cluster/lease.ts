import { isDeepStrictEqual } from "node:util";
import { MINUTE, SECOND } from "../base/clock.ts";
import { poll, type Round } from "../base/poll.ts";
import { type DavitError, failure } from "../base/problems.ts";
import { OpenStackError } from "../openstack/errors.ts";
import {
  type Anchor,
  createAnchor,
  deleteAnchor,
  listAnchors,
  type Marker,
  readAnchor,
  writeAnchor,
} from "../resources/anchor.ts";
import type { Context } from "./context.ts";
import { beginHolding, describeHolder, endHolding, holderHasExited, isAutoscaler } from "./holder.ts";

const TERM = 5 * MINUTE;
/** What is left of the term must outlast the retries of one request. */
const RENEW_AFTER = MINUTE;
const ATTEMPTS = 5;
/** Enough to outlast an outage of a minute or two. */
const CLAIM_ATTEMPTS = 8;

export type LeaseContext = Pick<Context, "name" | "os" | "clock" | "signal" | "options" | "defer" | "onHeartbeat">;

/** The right to write to one cluster. It is renewed before writes and during waits, with no timer of its own. */
export class Lease {
  /** Someone else has written to the cluster since it was read, or died while doing so. */
  readonly contested: boolean;
  readonly #context: LeaseContext;
  readonly #holder: string;
  #anchor: Anchor | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  private constructor(context: LeaseContext, holder: string, anchor: Anchor, contested: boolean) {
    this.#context = context;
    this.#holder = holder;
    this.#anchor = anchor;
    this.contested = contested;
    context.onHeartbeat(() => this.keep());
    context.defer(() => this.#release());
  }

  static async take(context: LeaseContext, seen: Anchor): Promise<Lease> {
    const holder = hold(context);
    const { anchor, contested } = await Lease.#acquire(context, holder, seen);
    return new Lease(context, holder, anchor, contested);
  }

  static async #acquire(
    context: LeaseContext,
    holder: string,
    seen: Anchor,
  ): Promise<{ anchor: Anchor; contested: boolean }> {
    const { os } = context;
    const checksRevisions = (await os.neutron.extensions()).has("revision-if-match");
    let anchor = checksRevisions ? seen : await readAnchor(os, seen);
    for (let attempt = 0; anchor && attempt < ATTEMPTS; attempt++) {
      anchor = await afterAutoscaler(context, anchor);
      assertFree(context, anchor);
      const contested = attempt > 0 || seen.lease !== undefined || !checksRevisions;
      const written = await writeAnchor(os, { ...anchor, lease: term(context, holder) }).catch(unlessOutdated);
      // Without the revision check, reading back is the best that can be done.
      anchor = (checksRevisions && written) || (await readAnchor(os, seen));
      if (anchor?.lease?.holder === holder) return { anchor, contested };
    }
    throw raced(context.name);
  }

  /**
   * Makes the anchor. Only a run that then sees no other goes on, so at most one of those who race does. Of those who
   * see each other, the one with the lowest id waits for the rest to withdraw.
   */
  static async found(context: LeaseContext, marker: Omit<Marker, "lease">): Promise<Lease> {
    const holder = hold(context);
    let own: Anchor | undefined;
    const every = ({ number }: Round): number => Math.min(2 ** number, 30) * SECOND;
    const result = await poll(context, { every, rounds: CLAIM_ATTEMPTS }, async () => {
      const claim = { ...marker, phase: "claimed" as const, lease: term(context, holder) };
      own ??= await createAnchor(context.os, context.name, claim).catch(unlessUncertain);
      const all = await listAnchors(context.os, context.name);
      own ??= all.find((each) => each.lease?.holder === holder);
      const others = all.filter((each) => each.groupID !== own?.groupID);
      const abandoned = others.filter((each) => each.lease?.holder === holder || isAbandoned(context, each));
      const rivals = others.filter((each) => !abandoned.includes(each));
      for (const each of abandoned) await deleteAnchor(context.os, each);
      if (own && rivals.length === 0) return own;
      return rivals.some(({ phase, groupID }) => phase !== "claimed" || (own && groupID < own.groupID)) && "lost";
    });
    if (typeof result === "object") {
      const lease = new Lease(context, holder, result, false);
      await lease.mark({ phase: marker.phase });
      return lease;
    }
    if (own) await deleteAnchor(context.os, own);
    throw raced(context.name);
  }

  /** The anchor as this run last wrote it. */
  get marker(): Marker | undefined {
    return this.#anchor;
  }

  /** Throws if the lease has been lost or the run interrupted. */
  async keep(): Promise<void> {
    this.#context.signal?.throwIfAborted();
    await this.#inTurn(async () => {
      const left = (this.#anchor?.lease?.expires ?? Infinity) - this.#context.clock.now();
      if (left < TERM - RENEW_AFTER) await this.#write({});
    });
  }

  mark(change: Partial<Pick<Marker, "phase" | "protect" | "generation" | "destroying">>): Promise<void> {
    return this.#inTurn(() => this.#write(change));
  }

  /** Gives the lease up for as long as `wait` takes, which must not write. Throws if anyone but the provider has used it. */
  async lend<Value>(wait: () => Promise<Value>): Promise<Value> {
    await this.#inTurn(() => this.#write({ lease: undefined }));
    const lent = this.#anchor;
    this.#anchor = undefined;
    const value = await wait();
    const found = lent && (await readAnchor(this.#context.os, lent));
    this.#anchor = found && (await Lease.#acquire(this.#context, this.#holder, found)).anchor;
    if (!this.#anchor || this.#anchor.destroying || !isDeepStrictEqual(this.#anchor.generation, lent?.generation))
      throw lost(this.#context.name);
    return value;
  }

  /** Deletes the anchor, and with it the cluster's claim to its name. */
  async dissolve(): Promise<void> {
    await this.keep();
    if (this.#anchor) await deleteAnchor(this.#context.os, this.#anchor);
    this.#anchor = undefined;
  }

  async #release(): Promise<void> {
    // If this fails, the lease runs out by itself.
    await this.#inTurn(() => this.#write({ lease: undefined })).catch(() => {});
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  async #write(change: Partial<Marker>): Promise<void> {
    const { os, name } = this.#context;
    if (!this.#anchor) return;
    let anchor: Anchor | undefined = this.#anchor;
    if (!(await os.neutron.extensions()).has("revision-if-match")) anchor = await readAnchor(os, anchor);
    for (let attempt = 0; anchor?.lease?.holder === this.#holder && attempt < ATTEMPTS; attempt++) {
      const written = await writeAnchor(os, { ...anchor, lease: term(this.#context, this.#holder), ...change }).catch(
        unlessOutdated,
      );
      if (written) {
        this.#anchor = written;
        return;
      }
      anchor = await readAnchor(os, anchor);
    }
    throw lost(name);
  }
}

function lost(name: string): DavitError {
  return failure("lease-lost", `Another run has taken over the cluster ${name}.`, {
    hint: "Let it finish, then run the command again.",
  });
}

/** The autoscaler's provider holds the lease for moments, at times that nobody chooses. So it is waited for. */
function afterAutoscaler(context: LeaseContext, seen: Anchor): Promise<Anchor> {
  return poll(context, { every: SECOND }, async ({ number }) => {
    const anchor = number === 0 ? seen : await readAnchor(context.os, seen);
    if (!anchor) throw raced(context.name);
    return !(isHeld(context, anchor) && isAutoscaler(anchor.lease?.holder ?? "")) && anchor;
  });
}

/** Throws if someone who may be alive holds the lease, and will not give it back in a moment. */
export function assertFree(context: LeaseContext, anchor: Anchor): void {
  const { lease, name } = anchor;
  if (!lease || !isHeld(context, anchor) || isAutoscaler(lease.holder)) return;
  const seconds = Math.ceil((lease.expires - context.clock.now()) / SECOND);
  throw failure("cluster-locked", `The cluster ${name} is being changed by ${describeHolder(lease.holder)}.`, {
    hint: `Wait for that run. If it has died, its lease expires in ${seconds} seconds.`,
  });
}

export function isHeld({ clock, options }: LeaseContext, { lease }: Anchor): boolean {
  return lease !== undefined && lease.expires > clock.now() && !holderHasExited(lease.holder, options.holder);
}

/** Its creator died before it knew whether it had won, so nothing else was made. */
function isAbandoned(context: LeaseContext, anchor: Anchor): boolean {
  return anchor.phase === "claimed" && !isHeld(context, anchor);
}

function hold(context: LeaseContext): string {
  const holder = beginHolding(context.options.holder);
  context.defer(() => endHolding(holder));
  return holder;
}

function term({ clock }: LeaseContext, holder: string): Marker["lease"] {
  return { holder, expires: clock.now() + TERM };
}

function unlessOutdated(thrown: unknown): undefined {
  if (!(thrown instanceof OpenStackError) || ![404, 409, 412].includes(thrown.status ?? 0)) throw thrown;
}

function unlessUncertain(thrown: unknown): undefined {
  if (!(thrown instanceof OpenStackError && isRetryable(thrown))) throw thrown;
}

/** A write whose reply was lost, or that met a conflict, is worth another look and another try. */
export function isRetryable(thrown: unknown): boolean {
  if (!(thrown instanceof OpenStackError) || thrown.overQuota) return false;
  const exhausted = /Exhausted|GenerationFailure/.test(thrown.type ?? "");
  return thrown.uncertain || (!exhausted && (thrown.status === 409 || thrown.status === 412));
}

function raced(name: string): DavitError {
  return failure("cluster-locked", `Another run is changing the cluster ${name} at this moment.`, {
    hint: "Let it finish, then run the command again.",
  });
}
