// Machines come by the hundred, and differ only in their number.
import { groupBy } from "../base/node20.ts";
import { splitName } from "../blueprint/names.ts";
import type { Change } from "../cluster/results.ts";

/** Up to so many alike things are listed one by one. */
export const FEW = 8;
const EXAMPLES = 3;

/** `dev-general-*` for `dev-general-7`. */
export function patternOf(name: string): string {
  const stem = splitName(name)?.stem;
  return stem ? `${stem}-*` : name;
}

/** Of each long series of alike changes, the first few, and then one that names the rest. */
export function folded(changes: readonly Change[]): Change[] {
  const series = groupBy(changes, ({ action, kind, name, reason, fields, destructive }) =>
    JSON.stringify([action, kind, patternOf(name), reason, fields, destructive]),
  );
  const rests = [...series.values()].filter(({ length }) => length > FEW).map((alike) => alike.slice(EXAMPLES));
  return changes.flatMap((change) => {
    const rest = rests.find((each) => each.includes(change));
    if (!rest) return [change];
    if (change !== rest[0]) return [];
    const numbers = rest.map(({ name }) => splitName(name)?.number ?? 0);
    return [{ ...change, name: patternOf(change.name), summary: `${rest.length} more: ${ranges(numbers)}` }];
  });
}

/** Such as `4 to 20, 22`. */
function ranges(numbers: readonly number[]): string {
  const sorted = numbers.toSorted((a, b) => a - b);
  const firsts = sorted.filter((number, index) => sorted[index - 1] !== number - 1);
  const lasts = sorted.filter((number, index) => sorted[index + 1] !== number + 1);
  return firsts.map((first, index) => (first === lasts[index] ? first : `${first} to ${lasts[index]}`)).join(", ");
}
