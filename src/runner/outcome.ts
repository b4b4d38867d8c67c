// A command may take several plans, one after the other. Its outcome sums them up. Pure.
import type { Change, Outcome, Plan } from "../cluster/results.ts";

export type Phases = Omit<Outcome, "timeline">;

export function withPhase(before: Phases | undefined, plan: Plan, applied: boolean): Phases {
  if (!before) return { ...plan, applied };
  const changes = mergeChanges(before.changes, plan.changes);
  const declined = !applied && plan.changes.length > 0;
  return {
    ...plan,
    changes,
    // A plan that waits for approval is approved by its own hash.
    hash: declined ? plan.hash : before.hash,
    quota: before.quota,
    problems: [...before.problems, ...plan.problems],
    applied: applied || (before.applied && !declined),
  };
}

/** What two phases both touch is listed once, unless the second undoes the first. */
export function mergeChanges(earlier: readonly Change[], later: readonly Change[]): Change[] {
  const merged = [...earlier];
  const keyOf = ({ kind, name }: Change): string => `${kind} ${name}`;
  const places = new Map(earlier.map((change, index) => [keyOf(change), index] as const).reverse());
  for (const change of later) {
    const index = places.get(keyOf(change)) ?? -1;
    const first = merged[index];
    const both = first && asOne(first, change);
    if (both) merged[index] = both;
    else merged.push(change);
  }
  return merged;
}

function asOne(first: Change, second: Change): Change | undefined {
  // A restore deletes the servers first, and their Nodes once Kubernetes is back.
  if (first.action === "delete") return second.destructive ? { ...second, reason: first.reason } : undefined;
  // Its first plan also lists the workers that its second replaces.
  if (first.action === "replace" && second.action === "replace" && first.kind === "machine") return second;
  if (second.action !== "update") return undefined;
  if (first.action !== "update" || !second.fields) return first;
  return { ...first, fields: [...(first.fields ?? []), ...second.fields] };
}
