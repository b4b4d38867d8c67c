// For each pool, the highest machine number that has been removed. The record has these too, but the autoscaler's
// provider has no store. So that no name is used twice, both keep them here, under the lease.
import type { Kubernetes } from "./connect.ts";

export const RETIRED = "davit-retired";
const PATH = `/api/v1/namespaces/kube-system/configmaps/${RETIRED}`;

type Numbers = Record<string, number>;

export async function readRetired(k: Kubernetes): Promise<Numbers> {
  const { data = {} } = (await k.get<{ data?: Record<string, string> }>(PATH)) ?? {};
  const entries = Object.entries(data).filter(([, text]) => /^\d{1,5}$/.test(text));
  return Object.fromEntries(entries.map(([pool, text]) => [pool, Number(text)]));
}

export function highest(one: Numbers, other: Numbers): Numbers {
  const lowestFirst = [...Object.entries(one), ...Object.entries(other)].sort(([, a], [, b]) => a - b);
  return { ...one, ...Object.fromEntries(lowestFirst) };
}

export async function retire(k: Kubernetes, numbers: Numbers): Promise<void> {
  const known = await readRetired(k);
  const entries = Object.entries(highest(known, numbers));
  if (entries.every(([pool, number]) => known[pool] === number)) return;
  const data = Object.fromEntries(entries.map(([pool, number]) => [pool, String(number)]));
  const body = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: RETIRED }, data };
  const query = { fieldManager: "davit", force: "true" };
  await k.request({ method: "PATCH", path: PATH, query, body, contentType: "application/apply-patch+yaml" });
}
