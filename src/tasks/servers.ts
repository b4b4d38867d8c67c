// Keeps the metadata of standing servers in line: the file's own keys, and Davit's hashes.

import { type Problem, warning } from "../base/problems.ts";
import type { ResolvedPool } from "../blueprint/resolved.ts";
import { hashOf, isGuessable } from "../blueprint/shape.ts";
import { addedEntries } from "../cluster/added.ts";
import { plainChange } from "../cluster/changes.ts";
import { type Desired, staying } from "../cluster/desired.ts";
import { hasherOf, type Setting } from "../cluster/drift.ts";
import { writeMetadata } from "../cluster/hashes.ts";
import type { LockedCluster } from "../cluster/locked.ts";
import { observeMachines } from "../cluster/machine-state.ts";
import type { ObservedMachine } from "../cluster/machines.ts";
import type { Observed } from "../cluster/observe.ts";
import { describeEdit, shownValue } from "../cluster/outdated.ts";
import type { FieldChange } from "../cluster/results.ts";
import type { Planner } from "../cluster/task.ts";
import { inTurns } from "../engine/turns.ts";
import { OpenStackError } from "../openstack/errors.ts";
import { META } from "../resources/marker.ts";
import { type Instance, server as serverKind } from "../resources/server.ts";

/** Nova takes metadata in no other state. A server that builds is waited for. */
const EDITABLE = ["ACTIVE", "SHUTOFF", "PAUSED", "SUSPENDED"];

interface Edit {
  server: Instance;
  metadata: Record<string, string | undefined>;
  /** Without any, the edit only gives hashes their usual form, and is made when there is other work. */
  fields: FieldChange[];
}

/** It follows `convergeCloud`, which changes the ports. */
export const updateServers: Planner = (desired, observed) => {
  const edits = staying(desired, observed).flatMap((seen) => {
    const pool = desired.resolved.pools.find(({ name }) => name === seen.machine.pool);
    const server = seen.standing?.server;
    return pool && server?.metadata[META.pool] ? [editOf({ ...seen, server }, pool, desired, observed)] : [];
  });
  const isEditable = ({ server, fields }: Edit): boolean =>
    !server.deleting && (EDITABLE.includes(server.status) || (server.status === "BUILD" && fields.length > 0));
  const shown = edits.filter(({ fields }) => fields.length > 0);
  async function run(cluster: LockedCluster): Promise<Problem[]> {
    const due = edits.filter((edit) => isEditable(edit) && Object.keys(edit.metadata).length > 0);
    const problems: Problem[] = [];
    await inTurns(due, async (edit) => problems.push(...(await write(cluster, edit))));
    await forgetRemoved(cluster);
    return problems;
  }
  const changes = shown
    .filter(isEditable)
    .map(({ server, fields }) => plainChange("update", "server", server.name, "machines", { fields }));
  const problems = shown
    .filter((edit) => !isEditable(edit))
    .map(({ server }) => leftAsItIs(server, `It is ${server.status}.`));
  return [{ changes, problems, run }];
};

function editOf(
  { machine, server, settings }: ObservedMachine & { server: Instance },
  pool: ResolvedPool,
  desired: Desired,
  observed: Observed,
): Edit {
  const followsFile = machine.inPlace || machine.outdated.length === 0;
  const wanted = {
    ...Object.fromEntries((pool.former?.metadata ?? []).map((key) => [key, undefined])),
    ...pool.metadata,
  };
  const own = followsFile ? Object.entries(wanted).filter(([key, value]) => server.metadata[key] !== value) : [];
  // A run that leaves the machines' settings in the record as they were must leave the hashes that go with them.
  const isRecorded = desired.record.cluster === observed.source.cluster;
  const isMade = ({ changed, method }: Setting): boolean => !changed || (followsFile && method === "cloud");
  const guessable = settings.filter(({ hash, field, had }) => had && isGuessable(hash, field, had.value));
  const hashes = [
    ...guessable.map(({ field, had }) => [META.shape + field, hashOf(hasherOf(observed), field, had?.value)]),
    ...(isRecorded ? settings.filter(isMade) : []).map(({ field }) => [
      META.shape + field,
      pool.shape[META.shape + field],
    ]),
  ];
  // With no store, all that is known of an entry that goes is that the hash differs.
  const unexplained = settings.filter((each) => each.changed && isMade(each) && !each.had);
  const fields = [
    ...own.map(([key, value]) => ({
      field: `metadata.${key}`,
      from: shownValue(key, server.metadata[key]),
      to: shownValue(key, value),
    })),
    ...unexplained
      .filter(({ field }) => field !== "metadata" || own.length === 0)
      .flatMap((each) => describeEdit(each, observed)),
    ...guessable.map(({ field }) => ({ field: `hash of ${field}`, from: "open to guessing", to: "keyed" })),
  ];
  return { server, metadata: Object.fromEntries([...own, ...hashes]), fields };
}

/** A server that is locked, or has just become busy, does not hold up the others. */
async function write(cluster: LockedCluster, { server, metadata, fields }: Edit): Promise<Problem[]> {
  try {
    const work = async (): Promise<void> => {
      if (await cluster.observed.cache.rested(serverKind, server)) await writeMetadata(cluster, server, metadata);
    };
    await (fields.length > 0 ? cluster.context.timeline.span({ title: `update server ${server.name}` }, work) : work());
    return [];
  } catch (thrown) {
    if (!(thrown instanceof OpenStackError) || (thrown.status !== 409 && thrown.status !== 404)) throw thrown;
    return fields.length > 0 ? [leftAsItIs(server, thrown.message)] : [];
  }
}

function leftAsItIs({ name }: Instance, why: string): Problem {
  return warning("server-busy", `The metadata of ${name} cannot be changed now. ${why}`, {
    hint: "Unlock the server or wait until it is ACTIVE, and apply again.",
  });
}

/** An entry that Davit has taken off is no longer its own, should someone put it back. */
async function forgetRemoved(cluster: LockedCluster): Promise<void> {
  const { desired, observed } = cluster;
  if (!desired.resolved.pools.some(({ former }) => former)) return;
  desired.record.added = addedEntries(desired.resolved, await observeMachines(observed.cache, observed.expected));
  await cluster.saveRecord();
}
