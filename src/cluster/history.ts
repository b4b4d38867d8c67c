// Who applied what and when, and what that says about a new plan.

import { basename, normalize } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { listed } from "../base/listed.ts";
import { note, type Problem, warning } from "../base/problems.ts";
import type { Cluster } from "../spec/cluster.ts";
import { withholdSecrets } from "../spec/secrets.ts";
import type { ClusterSource } from "../spec/source.ts";
import type { ClusterRecord, HistoryEntry } from "../store/record.ts";
import { listRecords, readRecord, writeRecord } from "../store/records.ts";
import type { Context } from "./context.ts";

const KEPT = 50;

/** In CI everyone is one OpenStack user, so `DAVIT_ACTOR` can name the person. */
export function actorOf({ env, os }: Pick<Context, "env" | "os">): string {
  return env.DAVIT_ACTOR ? `${env.DAVIT_ACTOR} (as ${os.user.name})` : os.user.name;
}

/** A run that goes on from where the same one stopped is one entry. The file is kept only where it differs from the one before. */
export function withEntry(
  { history = [], cluster }: ClusterRecord,
  run: Omit<HistoryEntry, "number" | "cluster">,
): HistoryEntry[] {
  const last = history.at(-1);
  const text = JSON.stringify(withholdSecrets(cluster).cluster);
  const isSameFile = text === fileAt(history, history.length - 1);
  if (last && !last.finished && isSameFile && last.by === run.by && last.plan === run.plan) return history;
  const all = [...history, { ...run, number: (last?.number ?? 0) + 1, ...(!isSameFile && { cluster: text }) }];
  const first = Math.max(0, all.length - KEPT);
  return all.slice(first).map((entry, index) => (index === 0 ? { ...entry, cluster: fileAt(all, first) } : entry));
}

/** It needs no new generation: a copy of the store that lacks the mark undoes nothing. */
export async function markFinished({ store }: Context, id: string, plan: string | undefined): Promise<void> {
  const record = await readRecord(store, id);
  const last = record?.history?.at(-1);
  if (!record || !last || last.finished || last.plan !== plan) return;
  await writeRecord(store, { ...record, history: record.history?.with(-1, { ...last, finished: true }) });
}

/** The file that was in force after an entry, as JSON with its secrets withheld. */
export function fileAt(history: readonly HistoryEntry[], index: number): string | undefined {
  return history.slice(0, index + 1).findLast(({ cluster }) => cluster)?.cluster;
}

/** The fields that an entry changed, with their values before it. */
export function editsAt(history: readonly HistoryEntry[], index: number): Map<string, unknown> {
  const [before, after] = [fileAt(history, index - 1), history[index]?.cluster];
  if (!before || !after) return new Map();
  const [old, now] = [settingsOf(JSON.parse(before)), settingsOf(JSON.parse(after))];
  const fields = [...new Set([...old.keys(), ...now.keys()])];
  return new Map(
    fields
      .filter((field) => !isDeepStrictEqual(old.get(field), now.get(field)))
      .map((field) => [field, old.get(field)]),
  );
}

/** Warns where a file puts a field back to what it was before someone else changed it, as an old checkout does. */
export function checkUndoing({ history = [] }: ClusterRecord, cluster: Cluster, actor: string): Problem[] {
  const wanted = settingsOf(JSON.parse(JSON.stringify(withholdSecrets(cluster).cluster)));
  const applied = settingsOf(JSON.parse(fileAt(history, history.length - 1) ?? "{}"));
  const open = new Set(
    [...wanted.keys(), ...applied.keys()].filter((field) => !isDeepStrictEqual(wanted.get(field), applied.get(field))),
  );
  const problems: Problem[] = [];
  for (const [index, { by, at, number }] of [...history.entries()].reverse()) {
    if (open.size === 0) break;
    // Each field is judged by the last entry that changed it.
    const edits = [...editsAt(history, index)].filter(([field]) => open.delete(field));
    const undone = edits.filter(([field, old]) => isDeepStrictEqual(wanted.get(field), old)).map(([field]) => field);
    if (by === actor || undone.length === 0) continue;
    const message = `This undoes what ${by} applied at ${at}: ${listed(topmost(undone))}.`;
    problems.push(
      warning("change-undone", message, {
        hint: `If your file is out of date, update it. \`davit history ${cluster.metadata.name} --show ${number}\` prints the file that they applied.`,
      }),
    );
  }
  return problems;
}

/** Each setting by its path, where a pool goes by its name and any other list counts as one value. */
function settingsOf({ spec }: { spec?: { workers?: { name: string }[] } }): Map<string, unknown> {
  const leaves = (value: unknown, at: string): [string, unknown][] =>
    typeof value === "object" && value !== null && !Array.isArray(value)
      ? Object.entries(value).flatMap(([key, inner]) => leaves(inner, at ? `${at}.${key}` : key))
      : [[at, value]];
  return new Map(
    leaves({ ...spec, workers: Object.fromEntries((spec?.workers ?? []).map((pool) => [pool.name, pool])) }, ""),
  );
}

/** A pool that came or went is named once, and not by each of its fields. */
export function topmost(fields: readonly string[]): string[] {
  const pools = fields.flatMap((field) => /^(workers\..+)\.name$/.exec(field)?.[1] ?? []);
  return [...pools, ...fields.filter((field) => !pools.some((pool) => field.startsWith(`${pool}.`)))];
}

/** For a file that would make a new cluster: the clusters that this same file made under another name or in another cloud. */
export async function findLeftRunning(
  { store }: Context,
  { directory, locate }: ClusterSource,
  ownID: string,
): Promise<Problem[]> {
  const { file } = locate([]);
  if (!file || directory === undefined) return [];
  // By the path as it was typed too, since each checkout has the file somewhere else.
  const madeByFile = (other: ClusterRecord): boolean => {
    const applied = other.history?.findLast((entry) => entry.file)?.file;
    if (other.id === ownID || !applied) return false;
    const isSamePlace = other.directory === directory && basename(applied) === basename(file);
    return isSamePlace || normalize(applied) === normalize(file);
  };
  const others = (await listRecords(store)).filter(madeByFile);
  return others.map(({ name, pinned }) =>
    note(
      "cluster-left-running",
      `${file} was last applied as the cluster ${name}, in the project ${pinned.projectID} of ${pinned.authURL}. That cluster keeps running, and this plan creates another.`,
      {
        hint: "A cluster cannot be renamed or moved. To change the existing cluster, revert `metadata.name` and `cloud`.",
        path: ["metadata", "name"],
      },
    ),
  );
}
