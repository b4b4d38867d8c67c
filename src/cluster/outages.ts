// Machines run without Octavia's and Cinder's APIs, so an outage of those stops only the work that needs them.

import { error, type Problem, warning } from "../base/problems.ts";
import { type Found, survey } from "../engine/diff.ts";
import { OpenStackError, titleOf } from "../openstack/errors.ts";
import type { Cloud, CloudKind, Scope } from "../resources/scope.ts";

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
    hint: "Run the command again once it is back.",
  });
}
