// What a destroy would delete.

import { planAddonRemoval } from "../../addons/remove.ts";
import { error, note, type Problem } from "../../base/problems.ts";
import { listed } from "../../base/suggest.ts";
import { splitName } from "../../blueprint/names.ts";
import { changeOf, hashOf, plainChange } from "../../cluster/changes.ts";
import { type Context, located } from "../../cluster/context.ts";
import { cacheOf, type Identity } from "../../cluster/identity.ts";
import type { DestroyOptions } from "../../cluster/options.ts";
import type { Change, Plan } from "../../cluster/results.ts";
import { topologyOf } from "../../cluster/topology.ts";
import { diff, type Found, survey } from "../../engine/diff.ts";
import {
  persistentVolume,
  serviceFloatingIP,
  serviceLoadBalancer,
  serviceSecurityGroup,
} from "../../resources/cluster-made.ts";
import { KINDS } from "../../resources/kinds.ts";
import { machineOf } from "../../resources/marker.ts";
import type { Cloud, CloudKind, Scope } from "../../resources/scope.ts";
import { server } from "../../resources/server.ts";
import { lensFor } from "../observe/inspect.ts";
import { observe } from "../observe/observe.ts";

const SERVICE_KINDS: CloudKind[] = [serviceLoadBalancer, serviceFloatingIP, serviceSecurityGroup];

export interface Teardown {
  plan: Plan;
  cache: Cloud;
  kinds: CloudKind[];
}

export async function assessTeardown(
  context: Context,
  identity: Identity,
  options: DestroyOptions,
  heartbeat?: () => Promise<void>,
): Promise<Teardown> {
  const { os, env, name, source } = context;
  const { anchor, record, claims, unreadable = [] } = identity;
  const id = anchor?.id ?? record?.id ?? "";
  const cache = cacheOf(context, id, [], heartbeat);
  cache.context.hasBalancer = record?.cluster.spec.endpoint.type === "loadBalancer";
  // Whatever the file says today, the user may have run a cloud controller under the cluster's name.
  const kinds = [...KINDS, ...SERVICE_KINDS, ...(options.deleteVolumes ? [persistentVolume] : [])];
  if (!id) cache.assumeEmpty([...kinds, persistentVolume]);
  const [found, volumes] = await Promise.all([survey(cache, kinds), cache.current(persistentVolume)]);
  const observation = await observe(cache, lensFor(name, record));

  const deleted = deletions(found, name);
  const protect = (anchor ?? record?.cluster.spec)?.protect || source?.cluster.spec.protect;
  const last = { destructive: true, summary: record && "and the keys in the store" };
  const changes = [
    ...deleted,
    ...(id ? await planAddonRemoval({ os, name, id, record, options, env }) : []),
    ...(id || claims.length > 0 ? [plainChange("delete", "anchor", name, "cluster", last)] : []),
  ];
  const problems = [
    ...unreadable.map(forDestroy),
    ...(protect && (anchor || deleted.length > 0) ? [isProtected(name)] : []),
    ...(volumes.length > 0 && !options.deleteVolumes ? [volumesKept(volumes)] : []),
    ...(changes.length === 0 ? [nothingThere(context)] : []),
  ];
  const network = { cidrs: observation.cloud.subnets.map(({ cidr }) => cidr) };
  const topology = topologyOf({ id, name, record, network }, observation);
  const plan = {
    name,
    problems: located(problems, source),
    changes,
    quota: [],
    hash: hashOf(id, changes),
    ...topology,
  };
  return { cache, kinds, plan };
}

/** A machine is one change, which stands for its server, ports and volumes. */
function deletions(found: Found<Scope>[], clusterName: string): Change[] {
  const machines = new Set(found.filter(({ kind, key }) => kind === server && splitName(key)).map(({ key }) => key));
  const kinds = [...new Set(found.map(({ kind }) => kind))];
  const steps = diff([], found).sort(
    (a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind) || a.name.localeCompare(b.name, "en", { numeric: true }),
  );
  return steps.flatMap((step) => {
    const change = changeOf(step, clusterName);
    if (!machines.has(machineOf(step.key))) return [change];
    return step.kind === server ? [{ ...change, kind: "machine" }] : [];
  });
}

/** A later release may have made what this one would not find. Any other record is not needed. */
function forDestroy(problem: Problem): Problem {
  if (problem.code === "store-too-new") return problem;
  const hint = "Destroy goes on without it, and leaves it in the store. Remove it before you use the name again.";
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
  const hint = "`davit list` shows those that there are.";
  return note("cluster-not-found", `There is no cluster ${name} in the project ${os.project.name}.`, { hint });
}
