import type { WaitOptions } from "./cache.ts";
import { all, deleteAll, remove } from "./delete.ts";
import { byAddress, judge, straysOf, survey } from "./diff.ts";
import { addressOf, specOf, type Wanted } from "./graph.ts";
import { type Resource, stateOf } from "./kind.ts";
import { Turns } from "./turns.ts";
import { Creator, type Engine, inTurn, persist } from "./writes.ts";

/**
 * Makes the cloud hold exactly what is wanted. Each resource starts the moment its own inputs exist, and strays
 * go last, but for those whose key is `spared`. After a failure nothing new starts.
 */
export async function converge<Context>(
  engine: Engine<Context>,
  wanted: readonly Wanted<Context>[],
  spared: (key: string) => boolean = () => false,
): Promise<void> {
  const { cache, kinds } = engine;
  const lives = byAddress(await survey(cache, kinds));
  const scheduler = new Scheduler(engine, lives);
  await all(wanted.map((each) => scheduler.start(each)));

  const { doubted } = scheduler.creator;
  await all([...doubted].map((kind) => cache.poll(kind)));
  const strays = straysOf(wanted, await survey(cache, kinds), lives).filter(({ key }) => !spared(key));
  for (const { kind, key } of strays) {
    if (kind.holdsData && !doubted.has(kind)) engine.beforeDestroying(kind, key);
  }
  await deleteAll(engine, strays);
}

class Scheduler<Context> {
  readonly creator: Creator<Context>;
  readonly #engine: Engine<Context>;
  readonly #lives: Map<string, Resource>;
  readonly #jobs = new Map<string, { exists: Promise<void>; ready: Promise<void> }>();
  readonly #failure = new AbortController();
  readonly #turns: Turns;

  constructor(engine: Engine<Context>, lives: Map<string, Resource>) {
    this.#turns = new Turns(engine.clock);
    this.creator = new Creator(engine, this.#turns);
    this.#engine = engine;
    this.#lives = lives;
  }

  /** Resolves once the resource is ready. Its inputs must have been started. */
  start(wanted: Wanted<Context>): Promise<void> {
    let announce = (): void => {};
    const announced = new Promise<void>((resolve) => {
      announce = resolve;
    });
    const ready = this.#run(wanted, announce).catch((thrown) => {
      this.#failure.abort(thrown);
      throw thrown;
    });
    const exists = Promise.race([announced, ready]);
    exists.catch(() => {}); // The failure is reported through `ready`.
    this.#jobs.set(addressOf(wanted), { exists, ready });
    return ready;
  }

  async #run(wanted: Wanted<Context>, announce: () => void): Promise<void> {
    if (!wanted.spec) return;
    await Promise.all([
      ...wanted.needs.map((input) => this.#jobs.get(addressOf(input))?.exists),
      ...wanted.awaits.map((input) => this.#jobs.get(addressOf(input))?.ready),
    ]);
    const { cache, timeline } = this.#engine;
    const { kind, name } = wanted;
    const subject = addressOf(wanted);
    const after = [...wanted.needs, ...wanted.awaits].map(addressOf);
    const { signal } = this.#failure;
    const span = <Value>(verb: string, work: (options: WaitOptions) => Promise<Value>): Promise<Value> => {
      signal.throwIfAborted();
      return timeline.span({ title: `${verb} ${kind.name} ${name}`, subject, after }, (onWait) =>
        work({ signal, onWait }),
      );
    };

    // It may have gone with an input that was replaced.
    const surveyed = this.#lives.get(subject);
    const listed = surveyed && !cache.hasDeleted(kind, surveyed) ? surveyed : undefined;
    const state = listed && stateOf(kind, listed);
    const busy = listed && state !== "ready" && state && "waiting" in state;
    const rested = busy ? await span("await", (options) => cache.rested(kind, listed, options)) : listed;
    const old = rested && (await cache.inspect(kind, rested));
    const spec = specOf(wanted, this.#lives);
    const action = old ? judge(kind, spec, old)?.action : "create";
    if (!action) return;

    await span(action, async (options) => {
      if (old && action === "replace") {
        if (kind.holdsData) this.#engine.beforeDestroying(kind, wanted.key);
        await remove(this.#engine, this.#turns, { kind, key: wanted.key, live: old }, options);
      }
      const live =
        old && action === "update" ? await this.#update(wanted, spec, old) : await this.#create(wanted, spec);
      this.#lives.set(subject, live);
      announce();
      if (stateOf(kind, live) !== "ready") await this.#turns.idle(kind.name);
      this.#lives.set(subject, await cache.ready(kind, live, options));
    });
  }

  /** A create that was found after a lost reply, or that takes a second call, is finished as an update. */
  async #create(wanted: Wanted<Context>, spec: unknown): Promise<Resource> {
    const { kind, key } = wanted;
    const made = await this.creator.create(kind, { key, spec });
    if (kind.inspect && stateOf(kind, made) !== "ready") return made;
    const live = await this.#engine.cache.inspect(kind, made);
    return judge(kind, spec, live)?.action === "update" ? this.#update(wanted, spec, live) : live;
  }

  #update({ kind }: Wanted<Context>, spec: unknown, old: Resource): Promise<Resource> {
    const { cache } = this.#engine;
    return persist(this.#engine, async (attempt) => {
      const again = attempt > 0 ? (await cache.poll(kind)).find((each) => each.id === old.id) : undefined;
      const from = again ? await cache.inspect(kind, again) : old;
      const live = (await inTurn(this.#engine, this.#turns, kind, async () => kind.update?.(cache, spec, from))) ?? old;
      cache.wrote(kind, live);
      return live;
    });
  }
}
