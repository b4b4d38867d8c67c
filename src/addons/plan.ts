import { listed } from "../base/listed.ts";
import type { Change } from "../cluster/results.ts";
import { findDueProviderCredential, unusedProviderCredentials } from "./autoscaler/credential.ts";
import { withAutoscaler } from "./autoscaler/objects.ts";
import { CONTROLLER } from "./catalog/cloud-controller.ts";
import type { AddonContext } from "./context.ts";
import { settleLogin } from "./credentials/installed-login.ts";
import { findDueCredential } from "./credentials/mint.ts";
import { retiring } from "./credentials/retire.ts";
import { planHosted } from "./hosted/controller.ts";
import { type AddonDiff, compareAddons, referencesOf } from "./install/compare.ts";
import { type Entry, everything, type Reference, readInventory } from "./install/inventory.ts";
import { type Pruned, planPruning } from "./install/prune.ts";
import { describe, editRows, keyOf } from "./install/references.ts";
import type { PreparedAddons } from "./prepared.ts";
import { builtIns, wantedAddons } from "./wanted.ts";

const CREDENTIAL = { kind: "applicationCredential", purpose: "addons" } as const;
const ADDON = { kind: "addon", purpose: "addons", destructive: false } as const;
const HOLD_DATA_OR_ADDRESS = [
  "Namespace",
  "CustomResourceDefinition",
  "PersistentVolumeClaim",
  "PersistentVolume",
  "StatefulSet",
  "Service",
];

/** Only reads. Without a context, the cluster does not exist yet. */
export async function planAddons(given: PreparedAddons, context: AddonContext | undefined): Promise<Change[]> {
  if (!context) return forNewCluster(given);
  const { kubernetes, record, os } = context;
  const [due, inventory] = await Promise.all([findDueCredential(given.login, context), readInventory(kubernetes)]);
  const dueToProvider = await findDueProviderCredential(given, context);
  const credentials = record.credentials.concat(due ?? []);
  const autoscalerCredentials = (record.autoscalerCredentials ?? []).concat(dueToProvider ?? []);
  const view = { ...context, record: { ...record, credentials, autoscalerCredentials } };
  const prepared = await withAutoscaler(await settleLogin(given, inventory, context), view);
  const { diffs, live, restarts } = await compareAddons(wantedAddons(prepared, view), inventory, context);
  const prunable = prepared.leavesOthers ? [] : inventory.addons;
  const leaving = await planPruning(kubernetes, everything({ addons: prunable }), diffs.flatMap(referencesOf), live);
  const leavingOf = (entry: Entry | undefined): Pruned[] =>
    leaving.filter(({ reference }) => entry && everything({ addons: [entry] }).includes(reference));
  const dropped = prunable.filter(({ name }) => !diffs.some(({ addon }) => addon.name === name));

  return [
    ...(due ? [newCredential(prepared.name, due.reason)] : []),
    ...(dueToProvider ? [newCredential(providersName(prepared.name), dueToProvider.reason)] : []),
    ...diffs.flatMap((diff) => addonChange(diff, leavingOf(diff.entry), restarts)),
    ...(await planHosted(prepared, view, inventory)),
    ...dropped.map((entry) => removalOf(entry, leavingOf(entry))),
    // Only a credential that the user's own controller may still hold is a loss.
    ...retiring(prepared, context, "before").map(({ name }) => oldCredential(name, true)),
    ...retiring(prepared, { os, record: view.record }, "after").map(({ name }) => oldCredential(name, false)),
    ...unusedProviderCredentials(prepared, view.record).map(({ name }) => oldCredential(name, false)),
  ];
}

const providersName = (cluster: string): string => `${cluster}-autoscaler`;

function newCredential(name: string, reason?: string): Change {
  return { ...CREDENTIAL, action: "create", name, destructive: false, reason };
}

function oldCredential(name: string, destructive: boolean): Change {
  return { ...CREDENTIAL, action: "delete", name, destructive, reason: "the cluster no longer uses it" };
}

function forNewCluster({ name, spec, login, providerLogin, manifests, management }: PreparedAddons): Change[] {
  const hosted = spec.addons.cloudController === "hosted" && management;
  return [
    ...(login?.minted ? [newCredential(name)] : []),
    ...(providerLogin?.minted ? [newCredential(providersName(name))] : []),
    ...[...builtIns(spec), ...manifests].map(
      ({ name, summary }): Change => ({ ...ADDON, action: "create", name, summary }),
    ),
    ...(hosted ? [{ ...ADDON, kind: "hostedController", action: "create", name: CONTROLLER } as const] : []),
  ];
}

export function addonChange(diff: AddonDiff, leaving: readonly Pruned[], restarts: readonly Reference[]): Change[] {
  const { addon, entry, items } = diff;
  const { name, summary } = addon;
  if (!entry) return [{ ...ADDON, action: "create", name, summary }];
  const restarted = restarts.filter((each) => items.some(({ reference }) => keyOf(reference) === keyOf(each)));
  const reason =
    whyUpdate(entry, diff) ?? (restarted.length > 0 ? "it reads settings that are being reverted" : undefined);
  if (!reason) return [];
  const fields = [
    ...items.flatMap(({ reference, edits }) => editRows(reference, edits)),
    ...restarted.map((reference) => ({ field: describe(reference), from: "running", to: "restarted" })),
    ...leavingRows(leaving),
  ];
  // An entry that has been emptied is as good as removed.
  const destructive = leaving.some(
    ({ reference, released }) => !released && (items.length === 0 || HOLD_DATA_OR_ADDRESS.includes(reference.kind)),
  );
  return [{ ...ADDON, action: "update", name, summary, reason, destructive, ...(fields.length > 0 && { fields }) }];
}

function whyUpdate(entry: Entry, { hash, todo }: AddonDiff): string | undefined {
  if (!entry.hash || entry.former.length > 0) return "its last apply did not finish";
  if (entry.hash !== hash) return "its content has changed";
  if (!entry.healthy) return "it has not been seen healthy";
  const missing = todo.filter((item) => item.missing).map(({ reference }) => describe(reference));
  if (missing.length > 0) return `missing: ${listed(missing, 3)}`;
  return todo.length > 0 ? "it has been edited by hand" : undefined;
}

export function removalOf({ name }: Entry, leaving: readonly Pruned[]): Change {
  const [reason, fields] = ["the file no longer lists it", leavingRows(leaving)];
  const destructive = leaving.some(({ released }) => !released);
  return { ...ADDON, action: "delete", name, destructive, reason, ...(fields.length > 0 && { fields }) };
}

function leavingRows(leaving: readonly Pruned[]): NonNullable<Change["fields"]> {
  return leaving.map(({ reference, released }) => ({
    field: describe(reference),
    from: "present",
    to: released ? `released, not deleted: ${released}` : "deleted",
  }));
}
