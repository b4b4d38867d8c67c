import type { Topology } from "../../../cluster/results.ts";
import type { Cluster, Spec } from "../../../spec/cluster.ts";
import type { Ref } from "../../../spec/fields.ts";
import type { Pool } from "../../../spec/pools.ts";
import type { Mapping } from "../../data.ts";
import { type APIVersion, type ClusterAPIKind, GROUPS, isUUID } from "../names.ts";
import type { Endpoint } from "./endpoint.ts";

/** Gives the value itself, or in a catalog a placeholder that Flux fills with it. */
export type Variable = <Value extends string | number | undefined>(name: string, value: Value) => Value | string;

export const literal: Variable = (_, value) => value;

/** What every part of an export works from. */
export interface ExportContext {
  cluster: Cluster;
  spec: Spec;
  apiVersion: APIVersion;
  /** The entry of clouds.yaml. */
  cloud: string;
  endpoint: Endpoint;
  prerequisites?: Topology;
  variable: Variable;
}

/** Chooses between the two API versions' ways to say one thing. */
export function inVersion<Value>({ apiVersion }: ExportContext, ways: Record<APIVersion, Value>): Value {
  return ways[apiVersion];
}

export function clusterName({ cluster, variable }: ExportContext): string {
  return variable("cluster_name", cluster.metadata.name);
}

export function reference(context: ExportContext, kind: ClusterAPIKind, name: string): Mapping {
  const group = inVersion<Mapping>(context, {
    v1beta1: { apiVersion: `${GROUPS[kind]}/v1beta1` },
    v1beta2: { apiGroup: GROUPS[kind] },
  });
  return { ...group, kind, name };
}

/** A ref as an `{ id }` or a `{ filter }`. With a `label`, the name or id is a variable. */
export function parameter({ variable }: ExportContext, ref: Ref, label?: string): Mapping {
  const { id, name, tags }: Exclude<Ref, string> =
    typeof ref !== "string" ? ref : isUUID(ref) ? { id: ref } : { name: ref };
  const named = (suffix: string, value?: string): unknown => (label && value ? variable(label + suffix, value) : value);
  return id ? { id: named("_id", id) } : { filter: { name: named("", name), tags } };
}

/** The name of one of a pool's variables. */
export function ofPool(pool: Pick<Pool, "name" | "role">, what: string): string {
  return `${pool.role === "workers" ? "pool_" : ""}${pool.name.replace(/\W/g, "_")}_${what}`;
}

/** `dns`, `dns_2` and so on: a variable holds one scalar. */
export function numbered(name: string, index: number): string {
  return index === 0 ? name : `${name}_${index + 1}`;
}

export function extraArgsOf(context: ExportContext, flags: Record<string, string | undefined>): unknown {
  const set = Object.entries(flags).filter(([, value]) => value !== undefined);
  return inVersion<unknown>(context, {
    v1beta1: Object.fromEntries(set),
    v1beta2: set.map(([name, value]) => ({ name, value })),
  });
}
