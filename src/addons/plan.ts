import { listed } from "../base/suggest.ts";
import type { Change } from "../cluster/results.ts";
import { CONTROLLER } from "./catalog/cloud-controller.ts";
import type { AddonContext } from "./context.ts";
import { dueCredential, retiring } from "./credentials.ts";
import { hostedChanges } from "./hosted.ts";
import { type Entry, everything, type Reference, readInventory } from "./inventory.ts";
import type { PreparedAddons } from "./prepare.ts";
import { describe } from "./references.ts";
import { prunable, referencesOf, type Standing, survey } from "./survey.ts";
import { builtIns, wantedAddons } from "./wanted.ts";

const CREDENTIAL = { kind: "applicationCredential", purpose: "addons" } as const;
const ADDON = { kind: "addon", purpose: "addons", destructive: false } as const;
const HOLD_DATA = [
  "Namespace",
  "CustomResourceDefinition",
  "PersistentVolumeClaim",
  "PersistentVolume",
  "StatefulSet",
  "Service",
];

/** Only reads. Without a context, the cluster does not exist yet. */
export async function planAddons(prepared: PreparedAddons, context: AddonContext | undefined): Promise<Change[]> {
  if (!context) return forNewCluster(prepared);
  const [due, inventory] = await Promise.all([
    prepared.login?.minted ? dueCredential(context) : undefined,
    readInventory(context.kubernetes),
  ]);
  const view = due
    ? { ...context, record: { ...context.record, credentials: [...context.record.credentials, due] } }
    : context;
  const { standings, live } = await survey(wantedAddons(prepared, view), inventory, context);
  const wanted = standings.flatMap(referencesOf);
  const pruned = (entry: Entry | undefined): Reference[] =>
    entry ? prunable(everything({ addons: [entry] }), wanted, live) : [];
  const dropped = inventory.addons.filter(({ name }) => !standings.some(({ addon }) => addon.name === name));

  return [
    ...(due ? [newCredential(prepared.name, due.reason)] : []),
    ...standings.flatMap((standing) => changeOf(standing, pruned(standing.entry))),
    ...(await hostedChanges(prepared, view, inventory)),
    ...dropped.map((entry) => removalOf(entry, pruned(entry))),
    // Only a credential that the user's own controller may still hold is a loss.
    ...retiring(prepared, context.record, "before").map(({ name }) => oldCredential(name, true)),
    ...retiring(prepared, view.record, "after").map(({ name }) => oldCredential(name, false)),
  ];
}

function newCredential(name: string, reason?: string): Change {
  return { ...CREDENTIAL, action: "create", name, destructive: false, reason };
}

function oldCredential(name: string, destructive: boolean): Change {
  return { ...CREDENTIAL, action: "delete", name, destructive, reason: "the cluster no longer uses it" };
}

function forNewCluster({ name, spec, login, manifests, management }: PreparedAddons): Change[] {
  const hosted = spec.addons.cloudController === "hosted" && management;
  return [
    ...(login?.minted ? [newCredential(name)] : []),
    ...[...builtIns(spec), ...manifests].map(
      ({ name, summary }): Change => ({ ...ADDON, action: "create", name, summary }),
    ),
    ...(hosted ? [{ ...ADDON, kind: "hostedController", action: "create", name: CONTROLLER } as const] : []),
  ];
}

function changeOf(standing: Standing, going: Reference[]): Change[] {
  const { name, summary } = standing.addon;
  if (!standing.entry) return [{ ...ADDON, action: "create", name, summary }];
  const reason = whyUpdate(standing.entry, standing);
  const destructive = going.some(({ kind }) => HOLD_DATA.includes(kind));
  return reason ? [{ ...ADDON, action: "update", name, summary, reason, destructive, ...removals(going) }] : [];
}

function whyUpdate(entry: Entry, { hash, todo }: Standing): string | undefined {
  if (!entry.hash || entry.former.length > 0) return "its last apply did not finish";
  if (entry.hash !== hash) return "its content has changed";
  if (!entry.healthy) return "it has not been seen healthy";
  const missing = todo.map(({ reference }) => describe(reference));
  return missing.length > 0 ? `missing: ${listed(missing, 3)}` : undefined;
}

function removalOf({ name }: Entry, going: Reference[]): Change {
  const reason = "the file no longer lists it";
  return { ...ADDON, action: "delete", name, destructive: going.length > 0, reason, ...removals(going) };
}

function removals(going: readonly Reference[]): Pick<Change, "fields"> {
  const fields = going.map((reference) => ({ field: describe(reference), from: "present", to: "deleted" }));
  return fields.length > 0 ? { fields } : {};
}
