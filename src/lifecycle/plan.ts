import { hasErrors } from "../base/problems.ts";
import { withContext } from "../cluster/context.ts";
import { identify } from "../cluster/identity.ts";
import type { PlanOptions } from "../cluster/options.ts";
import type { Plan } from "../cluster/results.ts";
import { type Draft, proposer } from "../runner/propose.ts";
import type { ClusterSource } from "../spec/source.ts";
import { applying } from "./commands.ts";
import { type Basis, basisOf, encodeSavedPlan } from "./plan-format.ts";
import { draftReadOnly, type ReadOnlyOptions, withoutStore } from "./read-only.ts";

export interface ReviewOptions extends PlanOptions, ReadOnlyOptions {
  /** Needs no store, and a login that may only read. The plan names what it leaves out. */
  readOnly?: boolean;
}

/** What `apply` would change, and whether the cloud can take it. It writes nothing; preflight's errors are in `problems`. */
export async function plan(source: ClusterSource, options: ReviewOptions = {}): Promise<Plan> {
  return (await review(source, options)).plan;
}

/** The plan, and a document from which `applyPlan` does exactly that. A plan with errors has none. */
export async function savePlan(source: ClusterSource, options: ReviewOptions = {}): Promise<Plan & { saved?: string }> {
  const { plan, inputs, ...basis } = await review(source, options);
  if (hasErrors(plan.problems)) return plan;
  const { until, rotateCredential, forceDrain, readOnly } = options;
  const { hash, changes } = plan;
  return {
    ...plan,
    saved: encodeSavedPlan(source, { ...basis, inputs, hash, changes, until, rotateCredential, forceDrain, readOnly }),
  };
}

function review(source: ClusterSource, options: ReviewOptions): Promise<Pick<Draft, "plan" | "inputs"> & Basis> {
  return withContext(source, options.readOnly ? withoutStore(options) : options, async (context) => {
    const identity = await identify(context);
    const { plan, inputs } = options.readOnly
      ? await draftReadOnly(context, source, identity.anchor, options)
      : await proposer(context, source, { ...applying(options.until), thorough: true })(identity);
    return { plan, inputs, ...basisOf(context, identity) };
  });
}
