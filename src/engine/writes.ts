import { setImmediate } from "node:timers/promises";
import { type Clock, SECOND } from "../base/clock.ts";
import { poll, type Round } from "../base/poll.ts";
import { LAG, type ResourceCache } from "./cache.ts";
import type { Found } from "./diff.ts";
import type { Kind, Resource } from "./kind.ts";
import type { Timeline } from "./timeline.ts";
import type { Turns } from "./turns.ts";

const ATTEMPTS = 8;
export const BATCH = 50;

/** What the engine needs in order to write. */
export interface Engine<Context> {
  cache: ResourceCache<Context>;
  kinds: readonly Kind<Context>[];
  clock: Clock;
  timeline: Timeline;
  signal?: AbortSignal;
  /** Throws if this run may write no more. */
  beforeWrite(): Promise<void>;
  /** Throws unless a resource that holds data may be deleted. */
  beforeDestroying(kind: Kind<Context>, key: string): void;
  /** Goes round each deletion of `deleteAll`, and may leave it out or let it fail without stopping others. */
  guardRemoval?(found: Found<Context>, remove: () => Promise<void>): Promise<void>;
  /** Whether a failed write is worth another look and another try. */
  isRetryable(thrown: unknown): boolean;
}

/** Tries a write until it succeeds or fails for good. `attempt` counts from 0. */
export async function persist<Context, Value>(
  engine: Engine<Context>,
  write: (attempt: number) => Promise<Value>,
): Promise<Value> {
  const every = ({ number }: Round): number => Math.min(2 ** number, 30) * SECOND;
  const { value } = await poll(engine, { every }, async ({ number }) => {
    try {
      await engine.beforeWrite();
      return { value: await write(number) };
    } catch (thrown) {
      if (number === ATTEMPTS || !engine.isRetryable(thrown)) throw thrown;
    }
  });
  return value;
}

/** The turn may come long after `persist` has asked whether the run may write, so it asks again. */
export function inTurn<Context, Value>(
  engine: Engine<Context>,
  turns: Turns,
  kind: Kind<Context>,
  write: () => Promise<Value>,
): Promise<Value> {
  return turns.take(kind.name, () => engine.beforeWrite().then(write));
}

interface Order {
  key: string;
  spec: unknown;
}

/** Creates resources, in bulk where the kind allows it. A create that failed is looked for before it is repeated. */
export class Creator<Context> {
  /** The kinds in which a create was repeated, so that the first one may yet turn up as a twin. */
  readonly doubted = new Set<Kind<Context>>();
  readonly #engine: Engine<Context>;
  readonly #turns: Turns;
  readonly #batches = new Map<Kind<Context>, { orders: Order[]; made: Promise<Map<string, Resource>> }>();

  constructor(engine: Engine<Context>, turns: Turns) {
    this.#engine = engine;
    this.#turns = turns;
  }

  async create(kind: Kind<Context>, order: Order): Promise<Resource> {
    const made = await (kind.createMany ? this.#inBatch(kind, order) : this.#make(kind, [order]));
    const live = made.get(order.key);
    if (!live) throw new Error(`The cloud's reply lacks the ${kind.name} ${order.key}`);
    return live;
  }

  /** Orders that arrive in the same turn of the event loop share a request. */
  #inBatch(kind: Kind<Context>, order: Order): Promise<Map<string, Resource>> {
    const open = this.#batches.get(kind);
    if (open && open.orders.length < BATCH) {
      open.orders.push(order);
      return open.made;
    }
    const orders = [order];
    const made = setImmediate().then(() => {
      if (this.#batches.get(kind)?.orders === orders) this.#batches.delete(kind);
      return this.#make(kind, orders);
    });
    this.#batches.set(kind, { orders, made });
    return made;
  }

  #make(kind: Kind<Context>, orders: Order[]): Promise<Map<string, Resource>> {
    const { cache } = this.#engine;
    return persist(this.#engine, async (attempt) => {
      const made = attempt > 0 ? await this.#lookFor(kind, orders) : new Map<string, Resource>();
      const specs = orders.filter(({ key }) => !made.has(key)).map(({ spec }) => spec);
      if (specs.length === 0) return made;
      if (attempt > 0) this.doubted.add(kind);
      const lives: (Resource | undefined)[] = await inTurn(this.#engine, this.#turns, kind, async () =>
        kind.createMany ? kind.createMany(cache, specs) : [await kind.create?.(cache, specs[0])],
      );
      for (const live of lives.filter((each) => each !== undefined)) {
        cache.wrote(kind, live);
        made.set(kind.key(live), live);
      }
      return made;
    });
  }

  /** Looks twice, since a listing can lag behind a write. */
  async #lookFor(kind: Kind<Context>, orders: Order[]): Promise<Map<string, Resource>> {
    const look = async (delay: number): Promise<Map<string, Resource>> => {
      const listed = await this.#engine.cache.poll(kind, delay);
      return new Map(listed.toReversed().map((live) => [kind.key(live), live]));
    };
    const first = await look(0);
    return orders.every(({ key }) => first.has(key)) ? first : look(LAG);
  }
}
