import type { Span } from "../cluster/results.ts";

/** The chain that decided how long a run took: from its last span back, each time to the one it waited for longest. */
export function criticalPath(spans: readonly Span[]): Set<Span> {
  const byID = new Map(spans.map((span) => [span.id, span]));
  const last = (among: readonly Span[]): Span | undefined => among.toSorted((a, b) => a.end - b.end).at(-1);
  const path = new Set<Span>();
  for (let span = last(spans); span && !path.has(span); span = last(span.after.flatMap((id) => byID.get(id) ?? []))) {
    path.add(span);
  }
  return path;
}
