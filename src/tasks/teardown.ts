// The tasks of a destroy. They need neither the store nor Kubernetes.

import { planAddonRemoval, removeAddons } from "../addons/remove.ts";
import { listed } from "../base/listed.ts";
import { DavitError, error, note, type Problem } from "../base/problems.ts";
import { splitName } from "../blueprint/names.ts";
import { unfinishedAdoption } from "../cluster/adoption-status.ts";
import { changeOf, plainChange } from "../cluster/changes.ts";
import type { Context } from "../cluster/context.ts";
import { withDataVolumes } from "../cluster/data-volumes.ts";
import { cacheOf, type Identity } from "../cluster/identity.ts";
import { isRetryable } from "../cluster/lease.ts";
import { engineOf } from "../cluster/locked.ts";
import type { DestroyOptions } from "../cluster/options.ts";
import { describeOutage, outagesOf, surveyDespiteOutages } from "../cluster/outages.ts";
import type { Change } from "../cluster/results.ts";
import type { Locked, Task } from "../cluster/task.ts";
import { removeUnusedKeys } from "../cluster/unused-keys.ts";
import { deleteAll } from "../engine/delete.ts";
import { diff, type Found, straysOf, survey } from "../engine/diff.ts";
import { OpenStackError } from "../openstack/errors.ts";
import { deleteAnchor } from "../resources/anchor.ts";
import {
  persistentVolume,
  serviceFloatingIP,
  serviceLoadBalancer,
  serviceSecurityGroup,
} from "../resources/cluster-made.ts";
import { floatingIP } from "../resources/floating-ip.ts";
import { KINDS } from "../resources/kinds.ts";
import { loadBalancer } from "../resources/load-balancer.ts";
import { isAdopted, machineOf } from "../resources/marker.ts";
import type { Cloud, CloudKind, Scope } from "../resources/scope.ts";
import { securityGroup } from "../resources/security-group.ts";
import { type Instance, server } from "../resources/server.ts";
import { volume } from "../resources/volume.ts";
import { removeRecord } from "../store/records.ts";
import { findClaims } from "./inherited.ts";
import { clearing, explainRefusal, isLock, Leftovers } from "./leftovers.ts";

/** Whatever the file says today, the user may have run a cloud controller under the cluster's name. */
const SERVICE_KINDS: CloudKind[] = [serviceLoadBalancer, serviceFloatingIP, serviceSecurityGroup];
/** The slow kinds go side by side. */
const FIRST: CloudKind[] = [server, loadBalancer, floatingIP];

/** All that is left of a cluster. `id` is empty if nothing is. */
export interface Remains extends Identity {
  id: string;
  cache: Cloud;
  kinds: CloudKind[];
  found: Found<Scope>[];
  /** What could not be found out. */
  doubts: Problem[];
}

export type DestroyPlanner = (remains: Remains, context: Context) => Task<Locked>[] | Promise<Task<Locked>[]>;

export async function observeRemains(
  context: Context,
  identity: Identity,
  { deleteVolumes }: DestroyOptions,
): Promise<Remains> {
  const id = identity.anchor?.id ?? identity.record?.id ?? "";
  const cache = cacheOf(context, id, []);
  cache.context.hasBalancer = identity.record?.cluster.spec.endpoint.type === "loadBalancer";
  cache.context.givenName = identity.record?.cluster.spec.addons.controller.extraArgs?.["cluster-name"];
  cache.context.inherited = new Set();
  const kinds = [...KINDS, ...SERVICE_KINDS, ...(deleteVolumes ? [persistentVolume] : [])];
  if (!id) cache.assumeEmpty([...kinds, persistentVolume]);
  await surveyDespiteOutages(cache, [...new Set([...kinds, persistentVolume])]);
  const doubts = await findClaims(context, identity, cache);
  return { ...identity, id, cache, kinds, doubts, found: await survey(cache, kinds) };
}

/** Before anything is deleted, so that `status` does not take a run that was cut short for a disaster. */
export const markDestroying: DestroyPlanner = ({ anchor }) =>
  anchor && !anchor.destroying ? [{ changes: [], run: ({ lease }) => lease.mark({ destroying: true }) }] : [];

/** It comes first, since a hosted controller outlives the servers and would go on making balancers. */
export const deleteAddons: DestroyPlanner = async ({ id, record }, { os, name, options, env }) => {
  const inputs = { os, name, id, record, options, env };
  return id ? [{ changes: await planAddonRemoval(inputs), run: () => removeAddons(inputs) }] : [];
};

export const deleteResources: DestroyPlanner = async (remains, { name, source }) => {
  const { anchor, record, cache, kinds, found, doubts } = remains;
  const volumes = await cache.current(volume);
  const changes = withDataVolumes(deletions(found, name), volumes);
  // What the cluster's own controllers make while the plan waits is as much part of it.
  const ofServices = found.filter(({ kind }) => SERVICE_KINDS.includes(kind));
  const protect = (anchor ?? record?.cluster.spec)?.protect || source?.cluster.spec.protect;
  const kept = kinds.includes(persistentVolume) ? [] : await cache.current(persistentVolume);
  const problems = [
    ...(protect && (anchor || changes.length > 0) ? [isProtected(name)] : []),
    ...(record?.adoption ? [unfinishedAdoption(name)] : []),
    ...(kept.length > 0 ? [volumesKept(kept)] : []),
    ...doubts,
    ...outagesOf(cache.context).map((each) =>
      describeOutage(each, "this plan omits the cluster's resources in that service", "warning"),
    ),
  ];
  return [{ changes, implied: deletions(ofServices, name), problems, run: (locked) => tearDown(remains, locked) }];
};

export const deleteAnchorAndKeys: DestroyPlanner = (
  { id, anchor, record, claims, cache, unreadable = [] },
  context,
) => {
  const { os, store, name, timeline } = context;
  if (!id && claims.length === 0)
    return [{ changes: [], problems: [...unreadable.map(forDestroy), nothingThere(context)], run: async () => {} }];
  const summary = record && "and the keys in the store";
  async function run({ lease }: Locked): Promise<void> {
    await removeUnusedKeys(context, id);
    for (const claim of claims) await deleteAnchor(os, claim);
    await timeline.span({ title: `delete anchor ${name}` }, () =>
      lease.dissolve().catch(async (thrown) => {
        if (!anchor || !(thrown instanceof OpenStackError)) throw thrown;
        const found = { kind: securityGroup, live: { id: anchor.groupID, name: `of the anchor ${name}` } };
        throw new DavitError([await explainRefusal(cache.context, found, thrown)], { cause: thrown });
      }),
    );
    if (record) await removeRecord(store, record.id).catch((thrown) => onlyKeysLeft(name, thrown));
  }
  const changes = [plainChange("delete", "anchor", name, "cluster", { destructive: true, summary })];
  return [{ changes, problems: unreadable.map(forDestroy), run }];
};

async function tearDown({ cache, kinds: all }: Remains, { context, lease }: Locked): Promise<Problem[]> {
  const leftovers = new Leftovers(cache.context);
  const kinds = all.filter(({ name }) => !cache.context.unlisted?.has(name));
  const engine = {
    ...engineOf(context, cache, () => true),
    kinds: all,
    guardRemoval: leftovers.attempt,
    isRetryable: (thrown: unknown): boolean => isRetryable(thrown) && !isLock(thrown),
  };
  async function deleteRemaining(of: CloudKind[], pollFirst?: string): Promise<void> {
    await deleteAll(engine, straysOf([], await survey(cache, of)).map(clearing), pollFirst);
  }
  // Nothing follows before all are gone, so one shared poll at a time is enough.
  await deleteRemaining(FIRST, server.name);
  // The controllers make things until the moment their servers die.
  await Promise.all(kinds.filter((kind) => !KINDS.includes(kind)).map((kind) => cache.poll(kind)));
  await deleteRemaining(kinds);
  // A create that a killed run had sent may have landed after we listed.
  if (lease.contested) {
    await Promise.all(kinds.map((kind) => cache.poll(kind)));
    await deleteRemaining(kinds);
  }
  return leftovers.conclude();
}

function onlyKeysLeft(name: string, thrown: unknown): never {
  if (!(thrown instanceof DavitError)) throw thrown;
  const outcome = `The cluster ${name} is gone from the cloud, but its keys are still in the store.`;
  const problems = thrown.problems.map((each) => ({ ...each, message: `${outcome} ${each.message}` }));
  throw new DavitError(problems, { cause: thrown });
}

/** A machine is one change, which stands for its server, ports and volumes. */
function deletions(found: Found<Scope>[], clusterName: string): Change[] {
  const machines = new Set(
    found
      .filter(({ kind, key, live }) => kind === server && (splitName(key) || isAdopted(live as Instance)))
      .map(({ key }) => key),
  );
  const kinds = [...new Set(found.map(({ kind }) => kind))];
  const { compare: byName } = new Intl.Collator("en", { numeric: true });
  const steps = diff([], found).sort((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind) || byName(a.name, b.name));
  return steps.flatMap((step) => {
    const change = changeOf(step, clusterName);
    if (!machines.has(machineOf(step.key))) return [change];
    return step.kind === server ? [{ ...change, kind: "machine" }] : [];
  });
}

/** A later release may have made what this one would not find. Any other record is not needed. */
function forDestroy(problem: Problem): Problem {
  if (problem.code === "store-too-new") return problem;
  const hint =
    "Destroy continues without the record, and leaves it in the store. Remove the record before you reuse the name.";
  return { ...problem, severity: "warning", hint };
}

function isProtected(name: string): Problem {
  const hint = "Set spec.protect to false and apply, then destroy.";
  return error("cluster-protected", `The cluster ${name} is protected.`, { hint, path: ["spec", "protect"] });
}

function volumesKept(volumes: { id: string; name: string }[]): Problem {
  const names = volumes.map(({ name, id }) => `${name} (${id})`);
  return note("volumes-kept", `These volumes hold data of the cluster's claims, and are kept: ${listed(names, 50)}.`, {
    hint: "Destroy with --delete-volumes to delete them too, or delete them by hand later.",
  });
}

function nothingThere({ name, os }: Context): Problem {
  const hint = "`davit list` shows the project's clusters.";
  return note("cluster-not-found", `There is no cluster ${name} in the project ${os.project.name}.`, { hint });
}
