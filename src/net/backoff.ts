/** The pause after attempt 0, 1, 2 and so on. It is partly random, so that what failed together does not return together. */
export function doubling(first: number, longest: number, leastShare: number): (attempt: number) => number {
  return (attempt) => Math.round(Math.min(first * 2 ** attempt, longest) * (leastShare + Math.random() / 2));
}
