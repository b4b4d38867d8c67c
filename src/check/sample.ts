import { groupBy } from "../base/node20.ts";

interface Candidate {
  name: string;
  ready: boolean;
  unschedulable: boolean;
  /** Its pool and zone. */
  kind: string;
}

/** Ready nodes, taken from each pool and zone in turn. Cordoned ones may be about to go, so they are the last resort. */
export function sampleNodes(nodes: readonly Candidate[], most: number): string[] {
  const ready = nodes.filter((node) => node.ready);
  const open = ready.filter((node) => !node.unschedulable);
  const kinds = groupBy(open.length > 0 ? open : ready, ({ kind }) => kind);
  return [...kinds.values()]
    .flatMap((members) => members.map(({ name }, turn) => ({ name, turn })))
    .sort((a, b) => a.turn - b.turn)
    .slice(0, most)
    .map(({ name }) => name);
}

/** Each with the next, and the last with the first. */
export function ring<Item>(items: readonly Item[]): [Item, Item][] {
  return items.map((item, index) => [item, items[(index + 1) % items.length] ?? item]);
}

export function ringBothWays<Item>(items: readonly Item[]): [Item, Item][] {
  return items.length > 2 ? [...ring(items), ...ring(items.toReversed())] : ring(items);
}
