// A plan quotes a machine's text only if it is known to have stood in the file as it is, with no variable filled in.

import { sha256 } from "../base/sha256.ts";
import type { ClusterSource } from "../spec/source.ts";
import { machineTexts } from "../spec/texts.ts";
import type { Observed } from "./observe.ts";

export function isLiteral(text: string, { source, record }: Pick<Observed, "source" | "record">): boolean {
  return literalIn(source).includes(text) || record.literalTexts?.includes(digestOf(text)) === true;
}

/** For the record: those of the file, and those of earlier files that machines may still have. */
export function literalTexts({ source, record }: Observed): string[] | undefined {
  const applied = new Set([...machineTexts(record.cluster).values()].map(digestOf));
  const earlier = (record.literalTexts ?? []).filter((each) => record.hashed || applied.has(each));
  const all = [...new Set([...literalIn(source).map(digestOf), ...earlier])].sort();
  return all.length > 0 ? all : undefined;
}

function literalIn({ cluster, filled }: ClusterSource): string[] {
  return filled ? [...machineTexts(cluster)].flatMap(([field, text]) => (filled.includes(field) ? [] : [text])) : [];
}

function digestOf(text: string): string {
  return sha256(text).slice(0, 16);
}
