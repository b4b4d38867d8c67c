import { type Clock, SECOND, systemClock } from "../base/clock.ts";
import { link } from "../base/node20.ts";
import { DavitError, type Problem } from "../base/problems.ts";
import { Timeline } from "../engine/timeline.ts";
import { type Environment, loadCloudConfig } from "../openstack/config.ts";
import { connect, type OpenStack } from "../openstack/connect.ts";
import type { Spec } from "../spec/cluster.ts";
import type { ClusterSource } from "../spec/source.ts";
import { openStore } from "../store/open.ts";
import { findRecords } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { ApplyOptions, Options } from "./options.ts";

/** A cluster file, or the name of a cluster that exists. */
export type Target = ClusterSource | string;

/** The handles of one call. It holds no facts about the cluster. */
export interface Context {
  /** The cluster's. Empty for a call about the whole project. */
  name: string;
  source?: ClusterSource;
  os: OpenStack;
  store: Store;
  clock: Clock;
  env: Environment;
  signal?: AbortSignal;
  options: ApplyOptions;
  timeline: Timeline;
  /** Runs when the call ends, however it ends. */
  defer(cleanup: () => unknown): void;
  /** Keeps the lease, once the call holds one. Throws if the lease is lost. */
  heartbeat(): Promise<void>;
  onHeartbeat(keep: () => Promise<void>): void;
}

/** After an interrupt, for requests under way to end and for the lease to be given back. */
const GRACE = 3 * SECOND;

export async function withContext<Value>(
  target: Target,
  options: Options,
  work: (context: Context) => Promise<Value>,
): Promise<Value> {
  const { clock = systemClock, env = process.env, state } = options;
  // The caller's own signal would warn of a leak at the eleventh listener.
  const { signal, release } = link([options.signal]);
  const source = typeof target === "string" ? undefined : target;
  const name = source?.cluster.metadata.name ?? String(target);
  const cleanups: (() => unknown)[] = [release];
  const defer = (cleanup: () => unknown): void => void cleanups.unshift(cleanup);
  let connection = options.connection;
  async function cloud(where = source?.cluster.spec): Promise<OpenStack> {
    connection ??= await logIn(where, { ...options, clock, env, signal }, defer);
    return connection;
  }

  try {
    signal?.throwIfAborted();
    const store = typeof state === "object" ? state : await openStore({ state, env, cloud, clock, signal });
    const os = connection ?? (await cloud(source?.cluster.spec ?? (await readLastSpec(store, name, options))));
    const timeline = new Timeline(clock, options.onProgress);
    let keep: (() => Promise<void>) | undefined;
    const heartbeat = async (): Promise<void> => keep?.();
    const onHeartbeat: Context["onHeartbeat"] = (given) => {
      keep = given;
    };
    return await work({
      name,
      source,
      os,
      store,
      clock,
      env,
      signal,
      options,
      timeline,
      defer,
      heartbeat,
      onHeartbeat,
    });
  } catch (thrown) {
    signal?.throwIfAborted();
    if (!(thrown instanceof DavitError) || !source || !thrown.problems.some(({ path }) => path)) throw thrown;
    throw new DavitError(located(thrown.problems, source), { cause: thrown });
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}

/** For a call that needs only the store. It logs in only if the store is in the cloud. */
export async function withStore<Value>(options: Options, work: (store: Store) => Promise<Value>): Promise<Value> {
  const { clock = systemClock, env = process.env, signal, state, connection } = options;
  const cleanups: (() => unknown)[] = [];
  const cloud = async (): Promise<OpenStack> =>
    connection ?? logIn(undefined, { ...options, clock, env }, (cleanup) => void cleanups.unshift(cleanup));
  try {
    return await work(typeof state === "object" ? state : await openStore({ state, env, cloud, clock, signal }));
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}

/** With file and line, errors first, and each only once: pools that share a default share its mistakes. */
export function located(problems: readonly Problem[], source: ClusterSource | undefined): Problem[] {
  const rank = ({ severity }: Problem): number => ["error", "warning", "note"].indexOf(severity);
  return [...new Map(problems.map((each) => [each.message, each])).values()]
    .map((each) => ({ ...(each.path && source?.locate(each.path)), ...each }))
    .sort((a, b) => rank(a) - rank(b) || (a.line ?? 0) - (b.line ?? 0));
}

/** A cluster given by name is on the cloud that its last file named. If that cannot be read, only a named cloud will do. */
async function readLastSpec(store: Store, name: string, { cloud }: Options): Promise<Spec | undefined> {
  if (!name) return undefined;
  const records = await findRecords(store, name).catch((thrown) => {
    if (!(thrown instanceof DavitError) || thrown.code !== "store-damaged") throw thrown;
    if (cloud) return [];
    const more = "status, logs and destroy work without the record if you pass --cloud.";
    throw new DavitError(thrown.problems.map((each) => ({ ...each, hint: `${each.hint} ${more}` })));
  });
  return records.length === 1 ? records[0]?.cluster.spec : undefined;
}

async function logIn(
  spec: Spec | undefined,
  { cloud, env, clock, signal, http }: Options & { env: Environment },
  defer: Context["defer"],
): Promise<OpenStack> {
  const config =
    typeof cloud === "object"
      ? { ...cloud, region: spec?.region ?? cloud.region }
      : await loadCloudConfig({ cloud: cloud ?? spec?.cloud, region: spec?.region, env });
  const late = new AbortController();
  const abortLate = (): void => {
    const timer = setTimeout(() => late.abort(signal?.reason), GRACE);
    defer(() => clearTimeout(timer));
  };
  signal?.addEventListener("abort", abortLate, { once: true });
  defer(() => signal?.removeEventListener("abort", abortLate));
  const os = await connect(config, { ...http, clock, env, signal: late.signal });
  defer(() => os.close());
  return os;
}
