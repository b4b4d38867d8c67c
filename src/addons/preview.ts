// What would become of the add-ons, as far as a viewer can tell. The inventory's hashes are keyed and Secrets are
// closed to a viewer, so the other objects are compared with what the cluster holds.

import type { Change } from "../cluster/results.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { ignoring } from "../kubernetes/errors.ts";
import { cniObjects } from "./catalog/cni.ts";
import type { ClusterView } from "./context.ts";
import { type AddonDiff, type Item, referencesOf } from "./install/compare.ts";
import { type Entry, everything, type Reference, readInventory } from "./install/inventory.ts";
import { planPruning } from "./install/prune.ts";
import { keyOf, type Live, listLive, referenceTo, resolveScope } from "./install/references.ts";
import { addonChange, removalOf } from "./plan.ts";
import { hasGenerated } from "./sources/generated.ts";
import type { Addon, Sources } from "./sources/load.ts";
import { builtIns } from "./wanted.ts";

const UNITS: Record<string, number> = {
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
};

interface Preview {
  changes: Change[];
  /** The kinds that the viewer may not list. Their objects are neither compared nor missed. */
  forbidden: string[];
}

/** Without `kubernetes`, the cluster does not exist yet. */
export async function previewAddons(sources: Sources, view: ClusterView, kubernetes?: Kubernetes): Promise<Preview> {
  const { spec, network, endpoint } = view;
  const cni =
    sources.cni && cniObjects(spec, sources.cni.objects, { mtu: network.mtu, endpointHost: endpoint.privateHost });
  const own = builtIns(spec).map((each) => ({
    ...each,
    ...(each.name === spec.addons.cni && { ...sources.cni, objects: cni }),
  }));
  const wanted: (Omit<Addon, "objects"> & Partial<Addon>)[] = [...own, ...sources.manifests];
  const inventory = kubernetes ? await readInventory(kubernetes) : { addons: [] };
  const { live, forbidden } = await listVisible(kubernetes, everything(inventory));
  const isMissing = (reference: Reference): boolean =>
    !reference.passing && !["Secret", ...forbidden].includes(reference.kind) && !live.has(keyOf(reference));

  const diffs = await Promise.all(
    wanted.map(async ({ objects, ...addon }): Promise<AddonDiff> => {
      const entry = inventory.addons.find(({ name }) => name === addon.name);
      const todo = (entry?.objects ?? []).filter(isMissing).map(missingItem);
      const unchanged = { addon: { ...addon, objects: [] }, entry, hash: entry?.hash ?? "", items: [], todo };
      if (!entry || !objects || !kubernetes) return unchanged;
      const items = await Promise.all(
        objects.map(async (object) => ({
          object,
          edits: [],
          reference: await resolveScope(kubernetes, referenceTo(object), addon.namespace),
        })),
      );
      const known = new Set(entry.objects.map(keyOf));
      const differs = items.some(({ object, reference }) => {
        const found = live.get(keyOf(reference));
        const isComparable = found && !hasGenerated(object, addon.generated ?? new Map());
        return !known.has(keyOf(reference)) || (isComparable && !holds(found, object));
      });
      return { ...unchanged, items, hash: differs || items.length < known.size ? "" : unchanged.hash };
    }),
  );
  const leaving = kubernetes
    ? await planPruning(kubernetes, everything(inventory), diffs.flatMap(referencesOf), live)
    : [];
  const leavingOf = (entry?: Entry): typeof leaving =>
    leaving.filter(({ reference }) => entry && everything({ addons: [entry] }).includes(reference));
  const dropped = inventory.addons.filter(({ name }) => !wanted.some((addon) => addon.name === name));
  const changes = [
    ...diffs.flatMap((diff) => addonChange(diff, leavingOf(diff.entry), [])),
    ...dropped.map((entry) => removalOf(entry, leavingOf(entry))),
  ];
  return { changes, forbidden };
}

async function listVisible(
  kubernetes: Kubernetes | undefined,
  references: readonly Reference[],
): Promise<{ live: Live; forbidden: string[] }> {
  const kinds = [...new Set(references.map(({ kind }) => kind))].filter((kind) => kind !== "Secret").sort();
  const ofKind = (kind: string): Reference[] => references.filter((each) => each.kind === kind);
  const lists = await Promise.all(
    kinds.map((kind) => kubernetes && listLive(kubernetes, ofKind(kind)).catch(ignoring(403))),
  );
  return { live: new Map(lists.flatMap((list) => [...(list ?? [])])), forbidden: kinds.filter((_, at) => !lists[at]) };
}

function missingItem(reference: Reference): Item {
  const { apiVersion, kind, name, namespace } = reference;
  return { reference, missing: true, edits: [], object: { apiVersion, kind, metadata: { name, namespace } } };
}

/** Whether the cluster has all that is wanted. It adds defaults, drops what is blank, and respells quantities. */
function holds(live: unknown, wanted: unknown): boolean {
  if (!wanted) return !live || typeof live === "object" || wanted === null || wanted === undefined || wanted === "";
  if (typeof wanted !== "object") return quantity(live) === quantity(wanted);
  return Object.entries(wanted).every(([key, value]) => key === "status" || holds(Object(live)[key], value));
}

function quantity(value: unknown): unknown {
  const [, amount, unit = ""] = /^([\d.]+)(m|k|[MGT]i?|Ki)?$/.exec(String(value)) ?? [];
  return amount && !Number.isNaN(Number(amount)) ? (Number(amount) * (UNITS[unit] ?? 1)).toPrecision(12) : value;
}
