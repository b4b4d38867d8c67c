// Machines run without Octavia's and Cinder's APIs, so an outage of those stops only the work that needs them.

import { isDeepStrictEqual } from "node:util";
import { error, type Problem, warning } from "../base/problems.ts";
import { type Found, type ResourceStep, survey } from "../engine/diff.ts";
import { OpenStackError, titleOf } from "../openstack/errors.ts";
import type { Cloud, CloudKind, Scope } from "../resources/scope.ts";
import type { Intents } from "../rollout/intents.ts";
import { poolsOf } from "../spec/pools.ts";
import type { Observed } from "./observe.ts";

const DISPENSABLE = ["load-balancer", "block-storage"];

/** A kind that cannot be listed is noted in the scope's `unlisted`, and has no resources in the cache. */
export async function surveyDespiteOutages(
  cache: Cloud,
  kinds: readonly CloudKind[],
  options?: { details: boolean },
): Promise<Found<Scope>[]> {
  const ofKind = (kind: CloudKind): Promise<Found<Scope>[]> =>
    survey(cache, [kind], options).catch((thrown) => {
      const isOutage =
        thrown instanceof OpenStackError && ["cloud-unavailable", "cloud-unreachable"].includes(thrown.code);
      if (!isOutage || !DISPENSABLE.includes(thrown.service)) throw thrown;
      cache.assumeEmpty([kind]);
      cache.context.unlisted = new Map(cache.context.unlisted).set(kind.name, thrown);
      return [];
    });
  return (await Promise.all(kinds.map(ofKind))).flat();
}

/** One for each service that is down. */
export function outagesOf({ unlisted }: Scope): OpenStackError[] {
  return [...new Map([...(unlisted?.values() ?? [])].map((each) => [each.service, each])).values()];
}

/** `consequence` follows "so". */
export function describeOutage(outage: OpenStackError, consequence: string, severity: "error" | "warning"): Problem {
  const message = `${titleOf(outage.service)} is down, so ${consequence}. ${outage.message}`;
  return (severity === "error" ? error : warning)(outage.code, message, {
    hint: "Run the command again when the service is back.",
  });
}

/** Refuses a change that needs a service that is down. */
export function checkOutages(observed: Observed, intents: Intents, steps: ResourceStep<Scope>[]): Problem[] {
  const { context } = observed.cache;
  return outagesOf(context).flatMap((outage) => {
    const waiting =
      editedSection(observed) ??
      steps.find(({ kind }) => context.unlisted?.get(kind.name)?.service === outage.service)?.name ??
      machineThatNeeds(outage.service, observed, intents);
    return waiting ? [describeOutage(outage, `${waiting} cannot change`, "error")] : [];
  });
}

/** The balancer and the add-ons follow these, and are left as they are. */
function editedSection({ source, record }: Observed): string | undefined {
  const [applied, wanted] = [record, source].map(({ cluster }) => JSON.parse(JSON.stringify(cluster.spec)));
  const edited = ["endpoint", "kubernetes", "addons"].find((key) => !isDeepStrictEqual(applied[key], wanted[key]));
  return edited && `spec.${edited}`;
}

function machineThatNeeds(service: string, { source, machines }: Observed, intents: Intents): string | undefined {
  const { spec } = source.cluster;
  const leaving = machines.filter(({ machine }) => intents.leaving.some(({ name }) => name === machine.name));
  const moving = [...leaving.map(({ machine }) => machine), ...intents.adding];
  if (service === "load-balancer")
    return spec.endpoint.type === "loadBalancer" ? moving.find(({ role }) => role === "controlPlane")?.name : undefined;
  const withVolumes = poolsOf(spec).filter(({ rootVolume, volumes }) => rootVolume || volumes?.length);
  const ofPool = moving.find(({ pool }) => withVolumes.some(({ name }) => name === pool));
  return (leaving.find(({ standing }) => standing?.server.hasVolumes)?.machine ?? ofPool)?.name;
}

/** With nothing else to do, a run could only say that the cluster is as the file says, and it does not know that. */
export function reportOutages({ cache }: Observed, hasChanges: boolean): Problem[] {
  const consequence = "the add-ons and the cluster's resources in that service are left unchanged";
  return outagesOf(cache.context).map((each) => describeOutage(each, consequence, hasChanges ? "warning" : "error"));
}
