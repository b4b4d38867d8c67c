import type { Problem } from "../base/problems.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { applyItems, ensureNamespace } from "./applying.ts";
import type { AddonContext } from "./context.ts";
import { dueCredential, mintCredential, retireCredentials } from "./credentials.ts";
import { installHosted } from "./hosted.ts";
import { type Entry, everything, type Inventory, type Reference, readInventory, writeInventory } from "./inventory.ts";
import type { PreparedAddons } from "./prepare.ts";
import { deleteObject, keyOf, LABEL, labelFor, observe, pathTo, scoped } from "./references.ts";
import { prunable, type Standing, survey } from "./survey.ts";
import { wantedAddons } from "./wanted.ts";

/**
 * Applies what has changed, in order, and then prunes. It waits for a workload only when a later object cannot be
 * applied without it, so it may run while nodes are still joining. `awaitAddons` does the rest.
 */
export async function installAddons(prepared: PreparedAddons, context: AddonContext): Promise<Problem[]> {
  const inventory = await readInventory(context.kubernetes);
  const due = prepared.login?.minted ? await dueCredential(context) : undefined;
  const problems = await retireCredentials(prepared, context, "before");
  if (due) await mintCredential(due.name, context);

  const { standings } = await survey(wantedAddons(prepared, context), inventory, context);
  const own = standings.length - prepared.manifests.length;
  for (const standing of standings.slice(0, own)) await install(standing, inventory, context);
  // Before the file's manifests, which may need nodes that a cloud controller has initialised.
  problems.push(...(await installHosted(prepared, context, inventory)));
  for (const standing of standings.slice(own)) await install(standing, inventory, context);
  await prune(standings, inventory, context.kubernetes);
  return problems;
}

async function install(standing: Standing, inventory: Inventory, context: AddonContext): Promise<void> {
  const { addon, hash, items, todo } = standing;
  const { kubernetes } = context;
  const changed = standing.entry?.hash !== hash;
  if (!changed && todo.length === 0) return;

  const entry: Entry = standing.entry ?? { name: addon.name, healthy: false, objects: [], former: [] };
  if (!standing.entry) inventory.addons.push(entry);
  if (changed) {
    const known = new Map(everything(inventory).map((each) => [keyOf(each), each]));
    const objects = await Promise.all(items.map(({ reference }) => withOrigin(kubernetes, reference, known)));
    const keys = new Set(objects.map(keyOf));
    const former = [...entry.former, ...entry.objects].filter((each) => !keys.has(keyOf(each)));
    Object.assign(entry, { objects, former, hash: undefined });
  }
  // Written ahead, so that a run which is cut off leaves no object that the next one does not know of.
  entry.healthy = false;
  await writeInventory(kubernetes, inventory);

  if (addon.namespace) await ensureNamespace(kubernetes, addon.namespace);
  const recorded = new Map(entry.objects.map((each) => [keyOf(each), each]));
  const work = todo.map(({ object, reference }) => ({
    object,
    reference: recorded.get(keyOf(reference)) ?? reference,
  }));
  await applyItems(addon, work, context);
  // Its CRDs have now told which of their kinds have namespaces.
  entry.objects = await Promise.all(entry.objects.map((each) => scoped(kubernetes, each)));
  entry.hash = hash;
  await writeInventory(kubernetes, inventory);
}

/** A manifest may adjust what was there before, such as CoreDNS's ConfigMap. Dropping it must not delete that. */
async function withOrigin(
  kubernetes: Kubernetes,
  reference: Reference,
  known: Map<string, Reference>,
): Promise<Reference> {
  const before = known.get(keyOf(reference));
  const path = before ? undefined : await pathTo(kubernetes, reference);
  const found = path ? await kubernetes.get(path) : undefined;
  const adopted = before ? before.adopted : found && found.metadata.labels?.[LABEL] !== labelFor({});
  return { ...reference, ...(adopted && { adopted }) };
}

async function prune(standings: readonly Standing[], inventory: Inventory, kubernetes: Kubernetes): Promise<void> {
  const current = standings.flatMap(({ addon }) => inventory.addons.filter(({ name }) => name === addon.name));
  const dropped = inventory.addons.filter((entry) => !current.includes(entry));
  if (dropped.length === 0 && current.every(({ former }) => former.length === 0)) return;

  const wanted = current.flatMap(({ objects }) => objects);
  const leftover = [...current.flatMap(({ former }) => former), ...everything({ addons: dropped })];
  const candidates = await Promise.all(leftover.map((each) => scoped(kubernetes, each)));
  for (const reference of prunable(candidates, wanted, await observe(kubernetes, candidates))) {
    await deleteObject(kubernetes, reference);
  }
  inventory.addons = current.map((entry) => ({ ...entry, former: [] }));
  await writeInventory(kubernetes, inventory);
}
