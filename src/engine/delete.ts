import { DavitError } from "../base/problems.ts";
import type { WaitOptions } from "./cache.ts";
import type { Found } from "./diff.ts";
import { addressOf } from "./graph.ts";
import { Turns } from "./turns.ts";
import { type Engine, inTurn, persist } from "./writes.ts";

/** Deletes one resource and waits until it is gone. It first looks once `first` has ended. */
export async function remove<Context>(
  engine: Engine<Context>,
  turns: Turns,
  { kind, live }: Found<Context>,
  { first, ...options }: WaitOptions & { first?: Promise<unknown> },
): Promise<void> {
  await persist(engine, async () => {
    if (kind.awaitDeletable && !(await kind.awaitDeletable(engine.cache, live))) return;
    await inTurn(engine, turns, kind, async () => kind.delete?.(engine.cache, live));
  });
  if (kind.deletesAsync) {
    await first;
    await turns.idle(kind.name);
    await engine.cache.gone(kind, live, options);
  }
  engine.cache.deleted(kind, live);
}

/**
 * Deletes each kind as soon as those that stand in its way are gone. A failure holds back only what depends on it.
 * While the kind `pollFirst` is being deleted, no other is polled; nothing may stand in its way.
 */
export async function deleteAll<Context>(
  engine: Engine<Context>,
  resources: readonly Found<Context>[],
  pollFirst?: string,
): Promise<void> {
  const ends = new Map<string, Promise<void>>();
  const turns = new Turns(engine.clock);
  /** By kind. What had to wait for a whole kind has waited for this one. */
  const lastGone = new Map<string, string>();

  async function removeKind(name: string): Promise<void> {
    const blockers = engine.kinds.find((kind) => kind.name === name)?.deleteAfter ?? [];
    await all(blockers.map(awaitKind));
    const after = blockers.flatMap((each) => lastGone.get(each) ?? []);
    const first = pollFirst && name !== pollFirst ? awaitKind(pollFirst).catch(() => {}) : undefined;
    const removals = resources
      .filter((each) => each.kind.name === name)
      .map((each) => {
        const span = { title: `delete ${name} ${each.live.name}`, subject: addressOf(each), after };
        const run = (): Promise<void> =>
          engine.timeline
            .span(span, (onWait) => remove(engine, turns, each, { onWait, first }))
            .finally(() => lastGone.set(name, span.subject));
        return engine.guardRemoval?.(each, run) ?? run();
      });
    await all(removals);
  }

  function awaitKind(name: string): Promise<void> {
    const end = ends.get(name) ?? removeKind(name);
    ends.set(name, end);
    return end;
  }

  await all(resources.map((each) => awaitKind(each.kind.name)));
}

/** Like `Promise.all`, but leaves nothing running behind a failure, and reports each distinct problem. */
export async function all<Value>(tasks: Iterable<Promise<Value>>): Promise<Value[]> {
  const results = await Promise.allSettled(tasks);
  const failures = [...new Set(results.flatMap((each) => (each.status === "rejected" ? [each.reason] : [])))];
  if (failures.length === 0) return results.flatMap((each) => (each.status === "fulfilled" ? [each.value] : []));
  if (failures.length === 1) throw failures[0];
  const unexpected = failures.find((each) => !(each instanceof DavitError));
  if (unexpected) throw unexpected;
  const problems = failures.flatMap((each: DavitError) => each.problems);
  throw new DavitError([...new Map(problems.map((each) => [each.message, each])).values()]);
}
