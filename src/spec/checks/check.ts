import type { Code } from "../../base/codes/table.ts";
import { error, type FieldPath, fieldName, type Problem, warning } from "../../base/problems.ts";
import type { Spec } from "../cluster.ts";
import { printable } from "../explain.ts";
import type { MachineSettings, WorkerPool } from "../machine.ts";

export type CheckProblems = Iterable<Problem>;
export type SpecCheck = (spec: Spec, now?: number) => CheckProblems;

const about =
  (make: typeof error) =>
  (code: Code, field: FieldPath, complaint: string, hint: string): Problem => {
    const path = ["spec", ...field];
    return make(code, `${printable(fieldName(path))} ${printable(complaint)}.`, { hint, path });
  };

/** An error about a field below `spec`, whose name starts the message. */
export const refuse = about(error);
export const warn = about(warning);

/** Whether a field says anything: an empty list is the same as none. */
export function isSet(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : value !== undefined;
}

/** The indexes of the values that came before. */
export function repeats(values: readonly unknown[]): number[] {
  const seen = new Set<unknown>();
  return [...values.keys()].filter((index) => seen.size === seen.add(values[index]).size);
}

/** The control plane, and then the workers' pools. */
export function* pools(
  spec: Spec,
): Iterable<[MachineSettings & Partial<Pick<WorkerPool, "name" | "autoscaling">>, FieldPath]> {
  yield [spec.controlPlane, ["controlPlane"]];
  for (const [index, pool] of spec.workers.entries()) yield [pool, ["workers", index]];
}
