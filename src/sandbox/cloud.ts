import type { Guests } from "./guests.ts";
import { type Delays, GENEROUS_QUOTAS, type Profile } from "./profiles.ts";
import type { Job, Quotas, State } from "./state.ts";

/** Everything that the simulated services work on. */
export interface Cloud {
  state: State;
  profile: Profile;
  delays: Delays;
  /** Not set: each service's own default. */
  pageSize: number | undefined;
  guests: Guests;
  mishaps: Mishaps;
  now(): number;
}

/** Asked when work is accepted, to learn whether it is to go wrong. */
export interface Mishaps {
  serverFailure(name: string): { message: string; detachPorts: boolean } | undefined;
  balancerFails(name: string): boolean;
  balancerDeleteTime(name: string): number | undefined;
}

export function schedule(cloud: Cloud, delay: number, job: Omit<Job, "at">): void {
  const at = cloud.now() + delay;
  const { pending } = cloud.state;
  pending.splice(pending.findLastIndex((other) => other.at <= at) + 1, 0, { ...job, at });
}

export const cancelJobs = (cloud: Cloud, id: string): void => discard(cloud.state.pending, (job) => job.id === id);

/** Removes in place, so that whoever holds the list sees it. */
export function discard<T>(list: T[], unwanted: (item: T) => boolean): void {
  let kept = 0;
  for (const item of list) if (!unwanted(item)) list[kept++] = item;
  list.length = kept;
}

export const byId = <T extends { id: string }>(list: T[], id: string | null | undefined): T | undefined =>
  list.find((item) => item.id === id);

export function count<T>(list: T[], counts: (item: T) => boolean): number {
  return list.reduce((total, item) => total + Number(counts(item)), 0);
}

export const sum = (numbers: number[]): number => numbers.reduce((total, each) => total + each, 0);

export const quotasOf = (cloud: Cloud, project: string): Quotas => cloud.state.quotas[project] ?? GENEROUS_QUOTAS;

export const exceeds = (limit: number, wanted: number): boolean => limit >= 0 && wanted > limit;

/** A record without what only the sandbox knows. */
export function shown<T extends object>(record: T): Omit<T, "hidden"> {
  const { hidden: _, ...rest } = record as T & { hidden?: unknown };
  return rest;
}

/** The services write times in three ways. */
export const zuluTime = (time: number): string => `${plainTime(time)}Z`;
export const plainTime = (time: number): string => new Date(time).toISOString().slice(0, 19);
export const microTime = (time: number): string => `${plainTime(time)}.000000`;
