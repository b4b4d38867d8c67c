import { DavitError } from "../base/problems.ts";
import { autoscalerHolder } from "../cluster/holder.ts";
import { isHeld, Lease, type LeaseContext } from "../cluster/lease.ts";
import { listAnchors } from "../resources/anchor.ts";
import type { ProviderOptions } from "./options.ts";

/** Does the work under the cluster's lease. False, with nothing done, while someone else has that or a destroy has begun. */
export async function underLease(
  { os, clock, signal, settings }: ProviderOptions,
  work: (lease: Lease) => Promise<void>,
): Promise<boolean> {
  const { id, name } = settings.resolved;
  const cleanups: (() => unknown)[] = [];
  const defer = (cleanup: () => unknown): void => void cleanups.unshift(cleanup);
  const context: LeaseContext = {
    name,
    os,
    clock,
    signal,
    options: { holder: autoscalerHolder() },
    defer,
    onHeartbeat() {},
  };
  const anchor = (await listAnchors(os, name)).find((each) => each.id === id);
  if (!anchor || anchor.destroying || isHeld(context, anchor)) return false;
  try {
    const lease = await Lease.take(context, anchor).catch((thrown) => {
      if (!(thrown instanceof DavitError) || thrown.code !== "cluster-locked") throw thrown;
    });
    if (!lease || lease.marker?.destroying) return false;
    await work(lease);
    return true;
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}
