import { distance } from "fastest-levenshtein";
import { listed } from "./listed.ts";

/** The candidates that a misspelt word most likely stands for, nearest first. */
export function nearest(word: string, candidates: Iterable<string>, most = 3): string[] {
  const typed = word.toLowerCase();
  const tolerance = Math.max(2, Math.floor(typed.length / 3));
  return [...new Set(candidates)]
    .map((name) => ({ name, edits: distance(typed, name.toLowerCase()) }))
    .filter(({ name, edits }) => edits <= tolerance || (typed.length > 2 && name.toLowerCase().includes(typed)))
    .sort((a, b) => a.edits - b.edits)
    .slice(0, most)
    .map(({ name }) => name);
}

/** A hint for a word that matched nothing: the nearest candidates, or else what there is to choose from. */
export function didYouMean(word: string, candidates: readonly string[]): string {
  const near = nearest(word, candidates);
  if (near.length > 0) return `Did you mean ${near.map((name) => `"${name}"`).join(" or ")}?`;
  return candidates.length > 0 ? `Choose from: ${listed(candidates)}.` : "There is none to choose from.";
}
