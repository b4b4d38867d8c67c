import { MINUTE } from "../base/clock.ts";
import { path } from "../openstack/service.ts";
import type { Metadata } from "./api.ts";
import type { Kubernetes } from "./connect.ts";

export interface PodWarning {
  namespace: string;
  pod: string;
  reason: string;
  message: string;
  at: number;
}

interface Event {
  metadata: Metadata;
  involvedObject: { name: string; namespace?: string };
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
  eventTime?: string | null;
  series?: { lastObservedTime?: string };
}

/** The latest warning of each reason for each pod, newest first. By default, those of the last quarter of an hour. */
export async function listPodWarnings(
  k: Kubernetes,
  { namespace, since = k.clock.now() - 15 * MINUTE }: { namespace?: string; since?: number } = {},
): Promise<PodWarning[]> {
  const collection = namespace ? path`/api/v1/namespaces/${namespace}/events` : "/api/v1/events";
  const events = await k.list<Event>(collection, { fieldSelector: "type=Warning,involvedObject.kind=Pod" });
  const recent = events.map(toWarning).filter(({ at }) => at >= since);
  const latest = new Map<string, PodWarning>();
  for (const warning of recent.sort((a, b) => b.at - a.at)) {
    const key = `${warning.namespace}/${warning.pod} ${warning.reason}`;
    if (!latest.has(key)) latest.set(key, warning);
  }
  return [...latest.values()];
}

function toWarning(event: Event): PodWarning {
  const { involvedObject, reason = "", message = "" } = event;
  const time = event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime;
  const at = Date.parse(time ?? event.metadata.creationTimestamp);
  return { namespace: involvedObject.namespace ?? "default", pod: involvedObject.name, reason, message, at };
}

/** The latest warning about the object of this name, whatever its kind. */
export async function findLatestWarning(k: Kubernetes, namespace: string, name: string): Promise<string | undefined> {
  const fieldSelector = `type=Warning,involvedObject.name=${name}`;
  const events = await k.list<Event>(path`/api/v1/namespaces/${namespace}/events`, { fieldSelector });
  return events.map(toWarning).sort((a, b) => b.at - a.at)[0]?.message;
}
