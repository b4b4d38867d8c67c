import type { Problem } from "../base/problems.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { retire } from "../kubernetes/retired.ts";
import { mintProviderCredential } from "./autoscaler/credential.ts";
import { withAutoscaler } from "./autoscaler/objects.ts";
import type { AddonContext } from "./context.ts";
import { loginDigest, settleLogin } from "./credentials/installed-login.ts";
import { findDueCredential, mintCredential } from "./credentials/mint.ts";
import { retireCredentials } from "./credentials/retire.ts";
import { installHosted } from "./hosted/controller.ts";
import { applyItems, ensureNamespace } from "./install/apply.ts";
import { type AddonDiff, compareAddons } from "./install/compare.ts";
import {
  type Entry,
  everything,
  type Inventory,
  type Reference,
  readInventory,
  writeInventory,
} from "./install/inventory.ts";
import { planPruning } from "./install/prune.ts";
import { deleteObject, keyOf, LABEL, labelFor, listLive, readObject, resolveScope } from "./install/references.ts";
import { restartWorkload } from "./install/restart.ts";
import type { PreparedAddons } from "./prepared.ts";
import { wantedAddons } from "./wanted.ts";

/**
 * Applies what has changed, in order, and then prunes. It waits for a workload only when a later object cannot be
 * applied without it, so it may run while nodes are still joining. `awaitAddons` does the rest.
 */
export async function installAddons(given: PreparedAddons, context: AddonContext): Promise<Problem[]> {
  const { kubernetes } = context;
  const inventory = await readInventory(kubernetes);
  const settled = await settleLogin(given, inventory, context);
  const due = await findDueCredential(settled.login, context);
  const problems = await retireCredentials(settled, context, "before");
  if (due) problems.push(...(await mintCredential(due.name, context)));
  problems.push(...(await mintProviderCredential(settled, context)));
  const prepared = await withAutoscaler(settled, context);
  if (prepared.autoscaler) await retire(kubernetes, context.record.retired);

  const { diffs, restarts } = await compareAddons(wantedAddons(prepared, context), inventory, context);
  // Both are saved before any object is applied.
  inventory.login = loginDigest(prepared, context);
  inventory.restarts = restarts.length > 0 ? restarts : undefined;
  const own = diffs.length - prepared.manifests.length;
  for (const diff of diffs.slice(0, own)) await install(diff, inventory, context);
  // Before the file's manifests, which may need nodes that a cloud controller has initialised.
  problems.push(...(await installHosted(prepared, context, inventory)));
  for (const diff of diffs.slice(own)) await install(diff, inventory, context);
  await restart(inventory, context);
  if (!prepared.leavesOthers) await prune(diffs, inventory, kubernetes);
  return problems;
}

async function install(diff: AddonDiff, inventory: Inventory, context: AddonContext): Promise<void> {
  const { addon, hash, items, todo } = diff;
  const { kubernetes } = context;
  const changed = diff.entry?.hash !== hash;
  if (!changed && todo.length === 0) return;

  const entry: Entry = diff.entry ?? { name: addon.name, healthy: false, objects: [], former: [] };
  if (!diff.entry) inventory.addons.push(entry);
  if (changed) {
    const known = new Map(everything(inventory).map((each) => [keyOf(each), each]));
    const objects = await Promise.all(items.map(({ reference }) => findOrigin(kubernetes, reference, known)));
    const keys = new Set(objects.map(keyOf));
    const former = [...entry.former, ...entry.objects].filter((each) => !keys.has(keyOf(each)));
    Object.assign(entry, { objects, former, hash: undefined });
  }
  // Fields that Davit has taken over no longer show as drift, so a run that is cut off must leave all to apply.
  if (todo.some(({ takeover }) => takeover)) entry.hash = undefined;
  // Written ahead, so that a run which is cut off leaves no object that the next one does not know of.
  entry.healthy = false;
  await writeInventory(kubernetes, inventory);

  if (addon.namespace) await ensureNamespace(kubernetes, addon.namespace);
  const recorded = new Map(entry.objects.map((each) => [keyOf(each), each]));
  const work = todo.map((item) => ({ ...item, reference: recorded.get(keyOf(item.reference)) ?? item.reference }));
  await applyItems(addon, work, context);
  // Its CRDs have now told which of their kinds have namespaces.
  entry.objects = await Promise.all(entry.objects.map((each) => resolveScope(kubernetes, each)));
  entry.hash = hash;
  await writeInventory(kubernetes, inventory);
}

/** A manifest may adjust what was there before, such as CoreDNS's ConfigMap. Dropping it must not delete that. */
async function findOrigin(
  kubernetes: Kubernetes,
  reference: Reference,
  known: Map<string, Reference>,
): Promise<Reference> {
  const before = known.get(keyOf(reference));
  const found = before ? undefined : await readObject(kubernetes, reference);
  const adopted = before ? before.adopted : found && found.metadata.labels?.[LABEL] !== labelFor({});
  return { ...reference, ...(adopted && { adopted }) };
}

async function restart(inventory: Inventory, { kubernetes, clock }: AddonContext): Promise<void> {
  if (!inventory.restarts) return;
  for (const reference of inventory.restarts) {
    await restartWorkload(kubernetes, reference, clock);
    for (const entry of inventory.addons) entry.healthy &&= !entry.objects.map(keyOf).includes(keyOf(reference));
  }
  inventory.restarts = undefined;
  await writeInventory(kubernetes, inventory);
}

async function prune(diffs: readonly AddonDiff[], inventory: Inventory, kubernetes: Kubernetes): Promise<void> {
  const current = diffs.flatMap(({ addon }) => inventory.addons.filter(({ name }) => name === addon.name));
  const dropped = inventory.addons.filter((entry) => !current.includes(entry));
  if (dropped.length === 0 && current.every(({ former }) => former.length === 0)) return;

  const wanted = current.flatMap(({ objects }) => objects);
  const leftover = [...current.flatMap(({ former }) => former), ...everything({ addons: dropped })];
  const candidates = await Promise.all(leftover.map((each) => resolveScope(kubernetes, each)));
  const leaving = await planPruning(kubernetes, candidates, wanted, await listLive(kubernetes, candidates));
  for (const { reference, released } of leaving) if (!released) await deleteObject(kubernetes, reference);
  inventory.addons = current.map((entry) => ({ ...entry, former: [] }));
  await writeInventory(kubernetes, inventory);
}
