// Compares the add-ons that are wanted with the cluster. Plan and install both go by this.

import { failure } from "../../base/problems.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { hashKeyOf } from "../../store/record.ts";
import { digest } from "../catalog/digest.ts";
import { hasFailed } from "../catalog/health.ts";
import { CNI_VERSIONS } from "../catalog/releases.ts";
import type { AddonContext } from "../context.ts";
import { ADDONS_FIELD } from "../findings.ts";
import { hasGenerated, keepGenerated } from "../sources/generated.ts";
import type { Addon } from "../sources/load.ts";
import { type Drift, driftOf } from "./drift.ts";
import { type Entry, everything, type Inventory, type Reference } from "./inventory.ts";
import { asksToStay } from "./prune.ts";
import { keyOf, type Live, listLive, readObject, referenceTo, resolveScope } from "./references.ts";
import { readsAny } from "./restart.ts";

export interface Item extends Drift {
  reference: Reference;
  /** It was installed, and has been deleted by hand. */
  missing?: boolean;
}

export interface AddonDiff {
  addon: Addon;
  hash: string;
  items: Item[];
  entry: Entry | undefined;
  /** All of it if it has changed; else what has drifted, and Jobs that failed on the way to health. */
  todo: Item[];
}

export interface Comparison {
  diffs: AddonDiff[];
  live: Live;
  /** Workloads that may have started with a Secret or ConfigMap as it was edited. */
  restarts: Reference[];
}

type Listed = Pick<Item, "object" | "reference">;

interface Cluster {
  inventory: Inventory;
  live: Live;
  /** By key. Of two add-ons that list one object, the later has its way. */
  lastListed: ReadonlyMap<string, Listed>;
}

export async function compareAddons(
  addons: readonly Addon[],
  inventory: Inventory,
  context: AddonContext,
): Promise<Comparison> {
  const { kubernetes, spec } = context;
  refuseOtherCNI(spec.addons.cni, inventory);
  const live = await listLive(kubernetes, everything(inventory));
  const listed = await Promise.all(addons.map((addon) => resolveObjects(kubernetes, addon)));
  const cluster = { inventory, live, lastListed: new Map(listed.flat().map((each) => [keyOf(each.reference), each])) };
  const diffs = await Promise.all(addons.map((addon, at) => compareAddon(addon, listed[at] ?? [], cluster, context)));

  const items = diffs.flatMap((diff) => diff.items);
  const drifted = items.filter(({ edits, missing }) => missing || edits.length > 0).map(({ reference }) => reference);
  const pending = new Set(inventory.restarts?.map(keyOf));
  const restarts = items.filter(
    ({ object, reference }) =>
      live.has(keyOf(reference)) && (pending.has(keyOf(reference)) || readsAny(object, reference, drifted)),
  );
  return { diffs, live, restarts: restarts.map(({ reference }) => reference) };
}

async function compareAddon(
  addon: Addon,
  listed: readonly Listed[],
  { inventory, live, lastListed }: Cluster,
  { kubernetes, record, spec, clock }: AddonContext,
): Promise<AddonDiff> {
  const { name, namespace, objects, inputs, generated = new Map() } = addon;
  const content = inputs ? { inputs, registry: spec.kubernetes.registry } : { objects, namespace };
  const hash = digest(content, hashKeyOf(record));
  const entry = inventory.addons.find((each) => each.name === name);
  const updating = entry?.hash !== hash;
  const known = new Map(entry?.objects.map((each) => [keyOf(each), each]));

  const pairs = await Promise.all(
    listed.map(async (each) => {
      const key = keyOf(each.reference);
      const isRandom = hasGenerated(each.object, generated);
      // A chart may name a Job at random. What it renders now was then never installed, and is not missed.
      const missing = !live.has(key) && known.has(key) && !(each.reference.passing && entry?.healthy);
      // The values of a release that Helm installed, or of one that the inventory has forgotten, are kept too.
      const found = live.get(key) ?? (isRandom ? await readObject(kubernetes, each.reference) : undefined);
      return { ...each, key, isRandom, missing, live: found, overridden: lastListed.get(key) !== each };
    }),
  );
  // What is generated in place of a lost value may have to reach the other objects, as a webhook's authority does.
  const regenerating = pairs.some(({ isRandom, missing }) => isRandom && missing);
  const kept = keepGenerated(pairs, generated, updating || regenerating ? clock.now() : undefined);

  const compared = pairs.map(({ reference, key, isRandom, missing, overridden, ...pair }, at) => {
    const [object = pair.object, found] = [kept[at], live.get(key)];
    const circumstances = { updating, adopted: known.get(key)?.adopted ?? !known.has(key) };
    const drift = found && !overridden ? driftOf(object, found, circumstances) : { object, edits: [] };
    const failed = found !== undefined && !entry?.healthy && hasFailed(found);
    const due = updating || missing || failed || drift.edits.length > 0 || (regenerating && isRandom && known.has(key));
    return { item: { ...drift, reference, missing }, due };
  });
  const todo = compared.filter(({ due }) => due).map(({ item }) => item);
  return { addon, hash, entry, items: compared.map(({ item }) => item), todo };
}

function resolveObjects(kubernetes: Kubernetes, { objects, namespace }: Addon): Promise<Listed[]> {
  return Promise.all(
    objects.map(async (object) => {
      const keep = asksToStay(object);
      const passing = object.kind === "Job" && "ttlSecondsAfterFinished" in Object(object.spec);
      const reference = await resolveScope(kubernetes, referenceTo(object), namespace);
      return { object, reference: { ...reference, ...(keep && { keep }), ...(passing && { passing }) } };
    }),
  );
}

/** What an add-on consists of once this run is over. */
export function referencesOf({ entry, hash, items }: AddonDiff): Reference[] {
  return entry?.hash === hash ? entry.objects : items.map(({ reference }) => reference);
}

function refuseOtherCNI(wanted: string, { addons }: Inventory): void {
  const other = addons.find(({ name }) => Object.hasOwn(CNI_VERSIONS, name) && name !== wanted);
  if (wanted === "none" || !other) return;
  throw failure(
    "cni-immutable",
    `The cluster runs ${other.name}, and a change to ${wanted} would disconnect every pod.`,
    {
      hint: `Revert \`addons.cni\`. To migrate anyway: apply with none, then with ${wanted}, then replace every machine.`,
      path: [...ADDONS_FIELD, "cni"],
    },
  );
}
