import type { Problem } from "../base/problems.ts";
import type { ResourceCache } from "./cache.ts";

/** Something that exists in the cloud. */
export interface Resource {
  id: string;
  name: string;
}

export interface Difference {
  field: string;
  from?: string;
  to?: string;
  /** The field cannot change in place. */
  replace?: boolean;
}

export type State = "ready" | { waiting: string } | { failed: Problem };

/** Another kind's listing, as fresh as the one being made. */
export type Read<Context> = <Live extends Resource>(kind: Kind<Context, unknown, Live>) => Promise<Live[]>;

/** What is special about one kind of resource. Order, polling, retries and progress belong to the engine. */
export interface Kind<Context, Spec = unknown, Live extends Resource = Resource> {
  name: string;
  /** It holds data or an address, so it is deleted only if the approved plan says so. */
  holdsData?: boolean;
  /** The kinds that must be gone before this one can go. */
  deleteAfter?: readonly string[];
  /** Its deletion ends only when it is no longer listed. */
  deletesAsync?: boolean;
  /** All that are ours. Of several with one key the first counts, and the others are deleted. */
  list(cache: ResourceCache<Context>, read: Read<Context>): Promise<Live[]>;
  key(live: Live): string;
  /** Adds what `diff` needs and polling does not. */
  inspect?(cache: ResourceCache<Context>, live: Live): Promise<Live>;
  /** Default: ready as soon as it exists. */
  state?(live: Live): State;
  diff?(spec: Spec, live: Live): Difference[];
  /** What a plan knows of one that is yet to be made, where others read more than its id and name. */
  standIn?(spec: Spec, unknown: Resource): Partial<Live>;
  /** Must mark it as ours in the same call, so that `list` finds it whenever the run dies. */
  create?(cache: ResourceCache<Context>, spec: Spec): Promise<Live>;
  /** Instead of `create`, where the API takes many at once. Answers in the same order. */
  createMany?(cache: ResourceCache<Context>, specs: Spec[]): Promise<Live[]>;
  update?(cache: ResourceCache<Context>, spec: Spec, live: Live): Promise<Live>;
  /** Comes before each try of `delete`, for all of the kind at once. False if there is nothing left to delete. */
  awaitDeletable?(cache: ResourceCache<Context>, live: Live): Promise<boolean>;
  /** Not set for what goes with its parent. */
  delete?(cache: ResourceCache<Context>, live: Live): Promise<void>;
}

export function stateOf<Context>(kind: Kind<Context>, live: Resource): State {
  return kind.state?.(live) ?? "ready";
}

export function failureOf<Context>(kind: Kind<Context>, live: Resource): Problem | undefined {
  const state = stateOf(kind, live);
  return state !== "ready" && "failed" in state ? state.failed : undefined;
}

/** A difference if the two values differ, and else none. */
export function compare(field: string, from: unknown, to: unknown, replace = false): Difference[] {
  const show = (value: unknown): string | undefined => [value ?? []].flat().join(", ") || undefined;
  return show(from) === show(to) ? [] : [{ field, from: show(from), to: show(to), ...(replace && { replace }) }];
}
