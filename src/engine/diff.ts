import type { ResourceCache } from "./cache.ts";
import { addressOf, specOf, type Wanted } from "./graph.ts";
import { type Difference, failureOf, type Kind, type Resource } from "./kind.ts";

export interface Found<Context> {
  kind: Kind<Context>;
  key: string;
  live: Resource;
}

export interface ResourceStep<Context> {
  action: "create" | "update" | "replace" | "delete";
  kind: Kind<Context>;
  key: string;
  name: string;
  summary?: string;
  reason?: string;
  differences: Difference[];
  /** Not set for a create. */
  live?: Resource;
}

type Verdict = Pick<ResourceStep<unknown>, "action" | "reason" | "differences">;

/** Everything of these kinds that is ours. With `details`, it is ready for `diff`. */
export async function survey<Context>(
  cache: ResourceCache<Context>,
  kinds: readonly Kind<Context>[],
  { details = false } = {},
): Promise<Found<Context>[]> {
  const ofKind = async (kind: Kind<Context>): Promise<Found<Context>[]> => {
    const listed = await cache.current(kind);
    const lives = details ? await Promise.all(listed.map((live) => cache.inspect(kind, live))) : listed;
    return lives.map((live) => ({ kind, key: kind.key(live), live }));
  };
  return (await Promise.all(kinds.map(ofKind))).flat();
}

/** The resource that counts for each address. */
export function byAddress<Context>(found: readonly Found<Context>[]): Map<string, Resource> {
  return new Map(found.toReversed().map((each) => [addressOf(each), each.live]));
}

/** What is not wanted, or stands twice. */
export function straysOf<Context>(
  wanted: readonly Wanted<Context>[],
  found: readonly Found<Context>[],
  chosen: ReadonlyMap<string, Resource> = byAddress(found),
): Found<Context>[] {
  const addresses = new Set(wanted.map(addressOf));
  const counts = (each: Found<Context>): boolean =>
    addresses.has(addressOf(each)) && chosen.get(addressOf(each))?.id === each.live.id;
  return found.filter((each) => each.kind.delete && !counts(each));
}

/** What it takes to bring one resource that exists in line, if anything. */
export function judge<Context>(kind: Kind<Context>, spec: unknown, live: Resource): Verdict | undefined {
  const differences = kind.diff?.(spec, live) ?? [];
  const failed = failureOf(kind, live);
  if (failed) return { action: "replace", reason: failed.message, differences };
  if (differences.length === 0) return undefined;
  const cause = differences.find((each) => each.replace);
  return cause
    ? { action: "replace", reason: `${cause.field} changed`, differences }
    : { action: "update", differences };
}

/** The steps that `converge` would take. `wanted` lists inputs before what needs them. */
export function diff<Context>(
  wanted: readonly Wanted<Context>[],
  found: readonly Found<Context>[],
): ResourceStep<Context>[] {
  const lives = byAddress(found);
  const steps = wanted.flatMap((each): ResourceStep<Context>[] => {
    if (!each.spec) return [];
    const { kind, key, name, summary } = each;
    const [spec, live] = [specOf(each, lives), lives.get(addressOf(each))];
    const verdict: Verdict | undefined = live ? judge(kind, spec, live) : { action: "create", differences: [] };
    if (!verdict) return [];
    // What depends on it is judged against a stand-in, so that every other field of theirs still shows.
    const unknown = { id: `(new ${name})`, name };
    if (verdict.action !== "update") lives.set(addressOf(each), { ...unknown, ...kind.standIn?.(spec, unknown) });
    return [{ kind, key, name, summary, live, ...verdict }];
  });
  const deletions = straysOf(wanted, found).map(
    ({ kind, key, live }): ResourceStep<Context> => ({
      action: "delete",
      kind,
      key,
      name: live.name,
      live,
      differences: [],
    }),
  );
  return [...steps, ...deletions];
}
