import type { Spec } from "../cluster.ts";
import { hasAutoscaling } from "../pools.ts";
import { minorOf } from "../units.ts";
import { type CheckProblems, refuse, repeats, type SpecCheck } from "./check.ts";

/** From here on, Kubernetes has the admission policies that confine the provider. */
export const FIRST_MINOR = 30;

function* bounds({ workers }: Spec): CheckProblems {
  for (const [index, pool] of workers.entries()) {
    if (!pool.autoscaling) continue;
    const at = ["workers", index];
    const { min, max, flavors = [] } = pool.autoscaling;
    if (pool.replicas !== undefined)
      yield refuse(
        "field-conflict",
        [...at, "replicas"],
        "cannot be used with autoscaling",
        "Remove it. The pool starts at `autoscaling.min`.",
      );
    if (min > max)
      yield refuse(
        "field-invalid",
        [...at, "autoscaling", "min"],
        `(${min}) is above max (${max})`,
        "Lower it, or raise max.",
      );
    for (const repeat of repeats(flavors))
      yield refuse(
        "entry-duplicated",
        [...at, "autoscaling", "flavors", repeat],
        `is "${flavors[repeat]}" again`,
        "List each flavor once.",
      );
  }
}

function* version(spec: Spec): CheckProblems {
  if (!hasAutoscaling(spec) || minorOf(spec.kubernetes.version) >= FIRST_MINOR) return;
  const index = spec.workers.findIndex(({ autoscaling }) => autoscaling);
  const complaint = `needs Kubernetes 1.${FIRST_MINOR} or later, and the cluster has ${spec.kubernetes.version}`;
  yield refuse("field-conflict", ["workers", index, "autoscaling"], complaint, "Upgrade the cluster first.");
}

export const autoscalingChecks: SpecCheck[] = [bounds, version];
