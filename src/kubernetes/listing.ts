import { MINUTE, SECOND } from "../base/clock.ts";
import { parseJSON } from "../base/data.ts";
import { link } from "../base/node20.ts";
import { DavitError } from "../base/problems.ts";
import { lines } from "../base/stream.ts";
import type { Metadata } from "./api.ts";
import { backoff, type CallOptions, type KubernetesClient, search } from "./client.ts";
import { hasStatus } from "./errors.ts";

export interface ListOptions extends CallOptions {
  labelSelector?: string;
  fieldSelector?: string;
}

/** `LISTED` comes first, and again whenever changes may have been missed. It replaces all that was known. */
export type WatchEvent<T> = { type: "LISTED"; objects: T[] } | { type: "ADDED" | "MODIFIED" | "DELETED"; object: T };

interface Page<T> {
  items?: T[];
  metadata?: { continue?: string; resourceVersion?: string };
}

const PAGE_SIZE = 500;
const MAX_PAGES = 400;
const WATCH_LIFE = 4 * MINUTE;

/** `keep` takes what is needed of each object, so that only one page of whole ones is in memory. */
export async function listAll<T, Kept = T>(
  client: KubernetesClient,
  path: string,
  { labelSelector, fieldSelector, ...call }: ListOptions,
  keep = (object: T): Kept => object as unknown as Kept,
): Promise<{ objects: Kept[]; version: string | undefined }> {
  let objects: Kept[] = [];
  for (let next: string | undefined, limit: number | undefined = PAGE_SIZE, pages = 0; ; pages++) {
    if (pages === MAX_PAGES) throw client.notKubernetes("sends a listing that does not end");
    const query = { labelSelector, fieldSelector, limit, continue: next };
    try {
      const { items, metadata }: Page<T> = await client.request({ ...call, method: "GET", path, query });
      objects = objects.concat((items ?? []).map(keep));
      next = metadata?.continue;
      if (!next) return { objects, version: metadata?.resourceVersion };
    } catch (thrown) {
      if (!next || !hasStatus(thrown, 410)) throw thrown;
      // etcd has forgotten the moment that the first page showed. One whole list cannot expire.
      [objects, next, limit] = [[], undefined, undefined];
    }
  }
}

/** Lists, then follows changes until its signal aborts. It throws only what a list would. */
export async function* watchAll<T>(
  client: KubernetesClient,
  path: string,
  options: ListOptions,
): AsyncGenerator<WatchEvent<T>> {
  const { signal, release } = link([client.signal, options.signal]);
  try {
    for (let setbacks = 0; ; setbacks++) {
      const { objects, version } = await listAll<T>(client, path, options);
      yield { type: "LISTED", objects };
      const began = client.clock.now();
      yield* follow<T>(client, path, { ...options, signal }, version);
      if (client.clock.now() - began > MINUTE) setbacks = 0;
      await client.clock.sleep(backoff(setbacks), signal);
    }
  } catch (thrown) {
    if (!signal.aborted) throw thrown;
  } finally {
    release();
  }
}

/** Resumes each watch that ends cleanly, and returns when one does not. */
export async function* follow<T>(
  client: KubernetesClient,
  path: string,
  { labelSelector, fieldSelector, signal }: ListOptions,
  resourceVersion: string | undefined,
): AsyncGenerator<WatchEvent<T>> {
  const terms = { watch: "true", allowWatchBookmarks: "true", timeoutSeconds: WATCH_LIFE / SECOND };
  try {
    for (;;) {
      const { statusCode, body } = await client.transport.send({
        method: "GET",
        path: path + search({ ...terms, labelSelector, fieldSelector, resourceVersion }),
        headersTimeout: 20 * SECOND,
        // Bookmarks come every minute, so a longer silence is a machine that has gone.
        bodyTimeout: 2.5 * MINUTE,
        signal,
      });
      if (statusCode !== 200) return await body.dump();
      for await (const line of lines(body)) {
        const event = parseJSON<{ type: string; object: { metadata: Metadata } }>(line);
        if (!event || event.type === "ERROR") return;
        resourceVersion = event.object.metadata.resourceVersion;
        if (event.type !== "BOOKMARK") yield event as WatchEvent<T>;
      }
      await client.clock.sleep(backoff(0), signal);
    }
  } catch (thrown) {
    if (thrown instanceof DavitError) throw thrown;
    if (!signal?.aborted) client.transport.refresh();
  }
}
