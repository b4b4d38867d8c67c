// The texts that machines get: contents, commands and patches. A variable may put a secret into one, and nothing marks it.
import { type FieldPath, fieldName } from "../base/problems.ts";
import type { Cluster } from "./cluster.ts";
import { mapScalars } from "./marks.ts";

/** By the names of their fields. */
export function machineTexts({ spec: { machineDefaults, controlPlane, workers } }: Cluster): Map<string, string> {
  const texts = new Map<string, string>();
  mapScalars({ machineDefaults, controlPlane, workers }, (value, path) => {
    if (typeof value === "string" && isText(path)) texts.set(fieldName(path), value);
  });
  return texts;
}

function isText(path: FieldPath): boolean {
  return path.at(-1) === "content" || path.at(-1) === "patch" || /Commands$/.test(String(path.at(-2)));
}
