// What Davit has installed, kept in the cluster itself: without it, nothing could be pruned.
import { z } from "zod";
import { parseJSON } from "../../base/data.ts";
import { failure } from "../../base/problems.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { SYSTEM } from "../catalog/objects.ts";

const NAME = "davit-addons";
const KEY = "inventory.json";

const reference = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  /** It was there before Davit, and is never pruned. */
  adopted: z.boolean().optional(),
  /** It asks not to be pruned. */
  keep: z.boolean().optional(),
  /** A Job that deletes itself, and so is not missed. */
  passing: z.boolean().optional(),
});

const progress = {
  /** Of what was last applied in full. Not set while an apply is under way. */
  hash: z.string().optional(),
  /** Whether it has been seen healthy since. */
  healthy: z.boolean(),
};

const entry = z.object({
  name: z.string(),
  ...progress,
  objects: z.array(reference),
  /** What it no longer has, until that is pruned. */
  former: z.array(reference),
});

const inventory = z.object({
  format: z.literal(1),
  addons: z.array(entry),
  /** The controller in the management cluster. */
  hosted: z.object({ namespace: z.string(), ...progress }).optional(),
  /** A digest of the login in cloud-config, unless that is a credential which Davit made. */
  login: z.string().optional(),
  /** Workloads that are yet to restart, since what they read has been put back. */
  restarts: z.array(reference).optional(),
});

export type Reference = z.output<typeof reference>;
export type Entry = z.output<typeof entry>;
export type Inventory = z.output<typeof inventory>;

export async function readInventory(kubernetes: Kubernetes): Promise<Inventory> {
  const found = await kubernetes.get<{ data?: Record<string, string> }>(
    `/api/v1/namespaces/${SYSTEM}/configmaps/${NAME}`,
  );
  if (!found) return { format: 1, addons: [] };
  const parsed = inventory.safeParse(parseJSON(found.data?.[KEY] ?? ""));
  if (parsed.success) return parsed.data;
  throw failure("inventory-unreadable", `The ConfigMap ${SYSTEM}/${NAME} is damaged, or a newer Davit wrote it.`, {
    hint: "Upgrade Davit, or delete the ConfigMap. After a delete, apply takes over the add-ons again, but cannot prune objects that only the old ConfigMap listed.",
  });
}

export function everything({ addons }: Pick<Inventory, "addons">): Reference[] {
  return addons.flatMap(({ objects, former }) => [...former, ...objects]);
}

export async function writeInventory(kubernetes: Kubernetes, content: Inventory): Promise<void> {
  const metadata = { name: NAME, namespace: SYSTEM };
  await kubernetes.apply({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { [KEY]: JSON.stringify(content) } });
}
