// Compares the add-ons that are wanted with the cluster. Plan and install both go by this.

import { failure } from "../base/problems.ts";
import type { KubeObject } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { digest } from "./catalog/digest.ts";
import { hasFailed } from "./catalog/health.ts";
import { inStages } from "./catalog/manifests.ts";
import { CNI_VERSIONS } from "./catalog/releases.ts";
import type { AddonContext } from "./context.ts";
import { ADDONS } from "./findings.ts";
import { type Entry, everything, type Inventory, type Reference } from "./inventory.ts";
import { groupOf, keyOf, type Live, observe, referenceTo, scoped } from "./references.ts";
import type { Addon } from "./sources.ts";

export interface Item {
  object: KubeObject;
  reference: Reference;
}

export interface Standing {
  addon: Addon;
  hash: string;
  items: Item[];
  entry: Entry | undefined;
  /** All of it if it has changed; else what has been deleted by hand, and Jobs that failed on the way to health. */
  todo: Item[];
}

export async function survey(
  addons: readonly Addon[],
  inventory: Inventory,
  { kubernetes, record, spec }: AddonContext,
): Promise<{ standings: Standing[]; live: Live }> {
  refuseOtherCNI(spec.addons.cni, inventory);
  const live = await observe(kubernetes, everything(inventory));
  const standings = addons.map(async (addon): Promise<Standing> => {
    const { name, namespace, objects, inputs } = addon;
    const content = inputs ? { inputs, registry: spec.kubernetes.registry } : { objects, namespace };
    const hash = digest(content, record.keys.tokenSeed);
    const entry = inventory.addons.find((each) => each.name === name);
    const items = await itemsOf(kubernetes, addon);
    const known = new Set(entry?.objects.map(keyOf));
    const needsApplying = ({ reference }: Item): boolean => {
      const found = live.get(keyOf(reference));
      // A chart may name a Job at random. What it renders now was then never installed, and is not missed.
      if (!found) return known.has(keyOf(reference)) && !(reference.passing && entry?.healthy);
      return !entry?.healthy && hasFailed(found);
    };
    return { addon, hash, items, entry, todo: entry?.hash === hash ? items.filter(needsApplying) : items };
  });
  return { standings: await Promise.all(standings), live };
}

function itemsOf(kubernetes: Kubernetes, { objects, namespace }: Addon): Promise<Item[]> {
  return Promise.all(
    objects.map(async (object) => {
      const { annotations } = object.metadata;
      const keep = annotations?.["davit.dev/prune"] === "false" || annotations?.["helm.sh/resource-policy"] === "keep";
      const passing = object.kind === "Job" && "ttlSecondsAfterFinished" in Object(object.spec);
      const reference = await scoped(kubernetes, referenceTo(object), namespace);
      return { object, reference: { ...reference, ...(keep && { keep }), ...(passing && { passing }) } };
    }),
  );
}

/** What an add-on consists of once this run is over. */
export function referencesOf({ entry, hash, items }: Standing): Reference[] {
  return entry?.hash === hash ? entry.objects : items.map(({ reference }) => reference);
}

/** What to delete, users first: objects still there that nothing wants, nor needs as its namespace or its CRD. */
export function prunable(candidates: readonly Reference[], wanted: readonly Reference[], live: Live): Reference[] {
  const keys = new Set(wanted.map(keyOf));
  const holdsWanted = (reference: Reference): boolean => {
    if (reference.kind === "Namespace") return wanted.some(({ namespace }) => namespace === reference.name);
    const { group, names } = (live.get(keyOf(reference))?.spec ?? {}) as { group?: string; names?: { kind: string } };
    return wanted.some((each) => each.kind === names?.kind && groupOf(each) === group);
  };
  const going = candidates.filter(
    (each) => !each.keep && !each.adopted && !keys.has(keyOf(each)) && live.has(keyOf(each)) && !holdsWanted(each),
  );
  return inStages(going, ({ kind }) => kind)
    .flat()
    .reverse();
}

function refuseOtherCNI(wanted: string, { addons }: Inventory): void {
  const other = addons.find(({ name }) => Object.hasOwn(CNI_VERSIONS, name) && name !== wanted);
  if (wanted === "none" || !other) return;
  throw failure("cni-immutable", `The cluster runs ${other.name}, and a change to ${wanted} would cut every pod off.`, {
    hint: `Set \`addons.cni\` back. To migrate all the same: apply with none, then with ${wanted}, then replace every machine.`,
    path: [...ADDONS, "cni"],
  });
}
