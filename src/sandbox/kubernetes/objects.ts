// What a cluster's etcd holds.

import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { groupBy as groupByKey } from "../../base/node20.ts";
import { type KubeObject, type Metadata, timestamp } from "./shapes.ts";
import type { Cluster } from "./world.ts";

type Name = Pick<Metadata, "name" | "namespace">;

export const keyOf = ({ namespace = "", name }: Name): string => `${namespace}/${name}`;

export const inSystem = (name: string): Name => ({ namespace: "kube-system", name });

/** Of each resource's table, until an object comes or goes. Going through a large table costs more than a request. */
const views = new WeakMap<object, { oldestFirst?: KubeObject[]; byKey?: [string, KubeObject][] }>();

function viewOf(cluster: Cluster, resource: string) {
  const table = cluster.objects[resource] ?? {};
  const view = views.get(table) ?? {};
  views.set(table, view);
  return { table, view };
}

export function all<T extends KubeObject>(cluster: Cluster, resource: string): T[] {
  const { table, view } = viewOf(cluster, resource);
  view.oldestFirst ??= Object.values(table);
  return view.oldestFirst.slice() as T[];
}

/** As etcd lists them. */
export function byKey(cluster: Cluster, resource: string): readonly [string, KubeObject][] {
  const { table, view } = viewOf(cluster, resource);
  view.byKey ??= Object.entries(table).sort(([a], [b]) => (a < b ? -1 : 1));
  return view.byKey;
}

export const find = <T extends KubeObject>(cluster: Cluster, resource: string, name: Name): T | undefined =>
  cluster.objects[resource]?.[keyOf(name)] as T | undefined;

/** Stores a new object, or a changed one, under a new resource version. */
export function save<T extends KubeObject>(cluster: Cluster, resource: string, object: T): T {
  const { metadata } = object;
  metadata.uid ??= randomUUID();
  metadata.creationTimestamp ??= timestamp(cluster.time);
  metadata.resourceVersion = String(++cluster.revision);
  cluster.objects[resource] ??= {};
  cluster.objects[resource][keyOf(metadata)] = object;
  views.delete(cluster.objects[resource]);
  return object;
}

/** Sets fields of a stored object. What changes nothing is no write. */
export function amend<T extends KubeObject>(cluster: Cluster, object: T, fields: Partial<T>): void {
  if (Object.entries(fields).every(([name, value]) => isDeepStrictEqual(object[name], value))) return;
  Object.assign(object, fields).metadata.resourceVersion = String(++cluster.revision);
}

export function drop(cluster: Cluster, resource: string, name: Name): void {
  if (!find(cluster, resource, name)) return;
  const table = cluster.objects[resource] ?? {};
  delete table[keyOf(name)];
  views.delete(table);
  cluster.revision++;
}

/** Marks an object for deletion. A pod then stays until its kubelet confirms. */
export function terminate(cluster: Cluster, object: KubeObject): void {
  const { metadata } = object;
  amend(cluster, object, { metadata: { deletionTimestamp: timestamp(cluster.time), ...metadata } });
}

export function groupBy<T>(items: T[], keyFor: (item: T) => string | null | undefined): Map<string, T[]> {
  return groupByKey(items, (item) => keyFor(item) ?? "");
}

/** An address in this /16 for the object that is about to be written. */
export const nextAddress = ({ revision }: Cluster, prefix: string): string =>
  `${prefix}.${(revision >> 8) & 255}.${revision & 255}`;
