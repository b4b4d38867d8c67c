import { EventEmitter, once } from "node:events";
import { MINUTE, SECOND } from "../base/clock.ts";
import { poll, type Waiter } from "../base/poll.ts";
import { DavitError, failure } from "../base/problems.ts";
import { type Kind, type Read, type Resource, stateOf } from "./kind.ts";

const PATIENCE = 30 * MINUTE;

/** How far a listing may lag behind a write. */
export const LAG = 5 * SECOND;

/**
 * Polls thin out as a wait grows, and so add no more than an eighth to a long one. They also thin out while many
 * resources are pending, since a cloud ends those one after another and the listing costs it more. They are
 * rare in the first half of the time that the `quickest` such wait has taken.
 */
export function pollDelay(waited: number, pending = 1, quickest = 0): number {
  const least = Math.min(625 + 75 * pending, 3 * SECOND);
  return Math.min(Math.max(waited / 8, least, quickest / 2 - waited), 8 * SECOND);
}

export interface WaitOptions {
  signal?: AbortSignal;
  onWait?: (reason: string) => void;
}

/** What the cloud holds, as far as this run knows: one listing for each kind, shared by all who ask. */
export class ResourceCache<Context> {
  readonly context: Context;
  readonly #waiter: Waiter;
  readonly #listings = new Map<string, Promise<Resource[]>>();
  readonly #nextPolls = new Map<string, Promise<Resource[]>>();
  readonly #underWay = new Map<string, Promise<unknown>>();
  readonly #latestPoll = new Map<string, number>();
  readonly #listed = new EventEmitter();
  #polls = 0;
  /** Our own writes that no listing has shown yet. A stale listing must not undo them. */
  readonly #written = new Map<string, Map<string, Resource>>();
  readonly #deleted = new Set<string>();
  readonly #inspected = new WeakMap<Resource, Promise<Resource>>();
  readonly #indexes = new WeakMap<Resource[], Map<string, Resource>>();
  /** How many resources of a listing are still to be waited for. It is counted once for all who wait. */
  readonly #pending = new WeakMap<Resource[], number>();
  /** The shortest wait so far, by kind and reason. */
  readonly #quickest = new Map<string, number>();

  constructor(context: Context, waiter: Waiter) {
    this.context = context;
    this.#waiter = waiter;
  }

  /** For a cluster that is known to have nothing yet. */
  assumeEmpty(kinds: readonly Kind<Context>[]): void {
    for (const kind of kinds) this.#listings.set(kind.name, Promise.resolve([]));
  }

  /** The latest listing, with this run's writes laid over it. */
  async current<Live extends Resource>(kind: Kind<Context, unknown, Live>): Promise<Live[]> {
    const all = new Map(this.#indexOf(await this.#listing(kind)));
    for (const [id, live] of this.#writesTo(kind)) all.set(id, live);
    return [...all.values()].filter((live) => !this.hasDeleted(kind, live)) as Live[];
  }

  /** One of `current`. */
  async find<Live extends Resource>(kind: Kind<Context, unknown, Live>, id: string): Promise<Live | undefined> {
    const listed = this.#indexOf(await this.#listing(kind));
    const live = this.#writesTo(kind).get(id) ?? listed.get(id);
    return live && !this.hasDeleted(kind, live) ? (live as Live) : undefined;
  }

  /** Lists again after `delay`. All who ask before that listing starts share it. */
  poll<Live extends Resource>(kind: Kind<Context, unknown, Live>, delay = 0): Promise<Live[]> {
    const next = this.#nextPolls.get(kind.name) ?? this.#listAfter(kind, delay).then(() => this.current(kind));
    this.#nextPolls.set(kind.name, next);
    return next as Promise<Live[]>;
  }

  /** Waits for someone else to list the kind again. */
  async nextListing(kind: Kind<Context>): Promise<void> {
    await once(this.#listed, kind.name);
  }

  inspect<Live extends Resource>(kind: Kind<Context, unknown, Live>, live: Live): Promise<Live> {
    if (!kind.inspect) return Promise.resolve(live);
    if (!this.#inspected.has(live)) this.#inspected.set(live, kind.inspect(this, live));
    return this.#inspected.get(live) as Promise<Live>;
  }

  wrote(kind: Kind<Context>, live: Resource): void {
    this.#writesTo(kind).set(live.id, live);
    this.#deleted.delete(`${kind.name}/${live.id}`);
  }

  deleted(kind: Kind<Context>, live: Resource): void {
    this.#deleted.add(`${kind.name}/${live.id}`);
  }

  hasDeleted(kind: Kind<Context>, live: Resource): boolean {
    return this.#deleted.has(`${kind.name}/${live.id}`);
  }

  /** Waits until it is ready, and throws if it fails, or is missing from two listings. */
  async ready<Live extends Resource>(
    kind: Kind<Context, unknown, Live>,
    live: Live,
    options?: WaitOptions,
  ): Promise<Live> {
    let rested = await this.rested(kind, live, options);
    if (!rested) {
      const back = (await this.poll(kind, LAG)).find(({ id }) => id === live.id);
      rested = back && (await this.rested(kind, back, options));
    }
    const state = rested && stateOf(kind, rested);
    if (state && state !== "ready" && "failed" in state) throw new DavitError([state.failed]);
    if (rested) return rested;
    throw failure("resource-vanished", `The ${kind.name} ${live.name} was deleted by someone else.`, {
      hint: "Run the command again.",
    });
  }

  /** Waits until it is ready, failed or gone. */
  rested<Live extends Resource>(
    kind: Kind<Context, unknown, Live>,
    live: Live,
    options?: WaitOptions,
  ): Promise<Live | undefined> {
    return this.#wait(kind, live, options, (now) => {
      const state = stateOf(kind, now);
      return state !== "ready" && "waiting" in state ? state.waiting : undefined;
    });
  }

  async gone(kind: Kind<Context>, live: Resource, options?: WaitOptions): Promise<void> {
    this.#writesTo(kind).delete(live.id);
    await this.#wait(kind, live, options, () => "being deleted");
  }

  async #wait<Live extends Resource>(
    kind: Kind<Context, unknown, Live>,
    first: Live,
    { signal, onWait }: WaitOptions = {},
    reasonToWait: (live: Live) => string | undefined,
  ): Promise<Live | undefined> {
    let live: Live | undefined = first;
    let pending = 1;
    // The pause between two looks is the wait for the next listing, which all who wait share.
    const sleep = async (delay: number): Promise<void> => {
      const listed = await this.poll(kind, delay);
      live = this.#indexOf(listed).get(first.id) as Live | undefined;
      pending = this.#pending.get(listed) ?? listed.filter(reasonToWait).length;
      this.#pending.set(listed, pending);
    };
    const clock = { now: (): number => this.#waiter.clock.now(), sleep };
    const alike = `${kind.name} ${reasonToWait(first)}`;
    const quickest = this.#quickest.get(alike);
    await poll({ clock }, { every: ({ waited }) => pollDelay(waited, pending, quickest) }, async ({ waited }) => {
      const reason = live && reasonToWait(live);
      if (!live || !reason) {
        this.#quickest.set(alike, Math.min(waited, this.#quickest.get(alike) ?? waited));
        return true;
      }
      if (waited > PATIENCE) {
        const message = `The ${kind.name} ${live.name} (${live.id}) is still ${reason} after 30 minutes.`;
        throw failure("cloud-too-slow", message, {
          hint: "Ask the cloud's operator about it, then run the command again.",
        });
      }
      onWait?.(reason);
      signal?.throwIfAborted();
    });
    return live;
  }

  async #listAfter(kind: Kind<Context>, delay: number): Promise<void> {
    const { clock, signal, heartbeat } = this.#waiter;
    // A cloud that is slow to list is not helped by being asked again meanwhile.
    if (delay > 0) await this.#underWay.get(kind.name);
    await clock.sleep(delay, signal).finally(() => this.#nextPolls.delete(kind.name));
    const number = ++this.#polls;
    const writes = this.#writesTo(kind);
    const earlier = new Map(writes);
    const asked = kind.list(this, (other) => this.poll(other));
    this.#underWay.set(kind.name, Promise.allSettled([asked]));
    const listing = await asked;
    // A slow answer must not replace that to a later question.
    if (number > (this.#latestPoll.get(kind.name) ?? 0)) {
      this.#latestPoll.set(kind.name, number);
      for (const { id } of listing) if (earlier.get(id) === writes.get(id)) writes.delete(id);
      await this.#remember(kind, Promise.resolve(listing));
      this.#listed.emit(kind.name);
    }
    await heartbeat?.();
  }

  #listing(kind: Kind<Context>): Promise<Resource[]> {
    const read: Read<Context> = (other) => this.current(other);
    return this.#listings.get(kind.name) ?? this.#remember(kind, kind.list(this, read));
  }

  /** By id. Thousands may look for themselves in one listing. */
  #indexOf(listing: Resource[]): Map<string, Resource> {
    const index = this.#indexes.get(listing) ?? new Map(listing.map((live) => [live.id, live]));
    this.#indexes.set(listing, index);
    return index;
  }

  #remember(kind: Kind<Context>, listing: Promise<Resource[]>): Promise<Resource[]> {
    this.#listings.set(kind.name, listing);
    return listing;
  }

  #writesTo(kind: Kind<Context>): Map<string, Resource> {
    const writes = this.#written.get(kind.name) ?? new Map<string, Resource>();
    this.#written.set(kind.name, writes);
    return writes;
  }
}
