import { type DavitError, failure, hasErrors } from "../base/problems.ts";
import { losses } from "../cluster/changes.ts";
import { type Context, withContext } from "../cluster/context.ts";
import { type Identity, identify } from "../cluster/identity.ts";
import { INPUTS, type InputDigests, type InputName } from "../cluster/input-digest.ts";
import type { ApplyOptions, RepairOptions } from "../cluster/options.ts";
import type { Outcome } from "../cluster/results.ts";
import { findNewRow } from "../runner/approval.ts";
import { type Draft, proposer } from "../runner/propose.ts";
import { Runner } from "../runner/run.ts";
import type { ClusterSource } from "../spec/source.ts";
import { applying } from "./commands.ts";
import { basisOf, decodeSavedPlan, type SavedPlan, sourceOfPlan } from "./plan-format.ts";
import { draftReadOnly } from "./read-only.ts";

export interface ApplyPlanOptions extends RepairOptions {
  /** The file that the plan was made from, for secrets that the plan does not hold. */
  source?: ClusterSource;
}

/** Does what a saved plan says, or nothing if the cluster or the inputs have changed. It goes on from its own unfinished run. */
export async function applyPlan(text: string, options: ApplyPlanOptions = {}): Promise<Outcome> {
  const saved = decodeSavedPlan(text);
  const target = { cluster: saved.cluster, problems: [], locate: () => ({}) };
  const [planned, named] = [saved.cluster.metadata.name, options.source?.cluster.metadata.name];
  if (named && named !== planned) throw outdated(`it is for the cluster ${planned}, and the file is for ${named}`);
  const { until, rotateCredential, forceDrain = options.forceDrain } = saved;
  const given: ApplyOptions = { ...options, until, rotateCredential, forceDrain };
  return withContext(options.source ?? target, given, async (context) => {
    const first = await identify(context);
    const { place } = basisOf(context, first);
    if (place !== saved.place) throw outdated(`it is for ${saved.place}, and these credentials are for ${place}`);
    if (saved.state && !saved.state.startsWith(`${first.anchor?.id} `)) throw outdated("the cluster is gone");
    const source = options.source ?? sourceOfPlan(saved, context.env, first.record?.cluster);
    const withoutClusterKey = saved.readOnly || !saved.state;
    const propose = proposer(context, source, { ...applying(until), savedPlan: saved.hash, withoutClusterKey });
    return new Runner(context, first).run(async (identity) => {
      const proposal = await propose(identity);
      if (!hasErrors(proposal.plan.problems)) await assertAsSaved(context, saved, identity, { ...proposal, source });
      return proposal;
    });
  });
}

async function assertAsSaved(
  context: Context,
  saved: SavedPlan,
  identity: Identity,
  { plan, inputs, source }: Pick<Draft, "plan" | "inputs"> & { source: ClusterSource },
): Promise<void> {
  // Halfway, a run has rows that its plan had not, such as a machine to wait for. Nobody else has applied since.
  const last = identity.record?.history?.at(-1);
  const isResumed = last?.plan === saved.hash && (!last.finished || plan.changes.length === 0);
  const hasMoved = !isResumed && basisOf(context, identity).state !== saved.state;
  // Which machines are yet to be launched changes as a run goes on. Another's run may have changed the digests' key.
  const { launches, ...lasting } = saved.inputs;
  if (!hasMoved) assertSameInputs(lasting, inputs);
  const approved = new Set(losses(saved.changes));
  const loss = losses(plan.changes).find((each) => !approved.has(each));
  if (loss) throw outdated(`the ${loss} would be replaced or deleted too`);
  if (hasMoved)
    throw outdated(last ? `${last.by} ran ${last.command} at ${last.at}` : "another run has changed the cluster");
  if (isResumed) return;

  // A read-only plan is compared with its like, since a full one has more rows.
  const now = saved.readOnly ? await draftReadOnly(context, source, identity.anchor, saved) : { plan, inputs };
  const extra = findNewRow(now.plan.changes, saved.changes);
  if (extra) throw outdated(`it would now also ${extra.action} the ${extra.kind} ${extra.name}`);
  assertSameInputs({ launches }, now.inputs);
}

function assertSameInputs(saved: InputDigests, now: InputDigests): void {
  const changed = (Object.keys(saved) as InputName[]).find((name) => saved[name] !== now[name]);
  if (changed) throw outdated(`${INPUTS[changed]} ${now[changed] ? "has changed" : "cannot be read here"}`);
}

function outdated(why: string): DavitError {
  return failure("plan-outdated", `The saved plan is out of date: ${why}.`, {
    hint: "Save a new plan, and review it. If it changes a secret, a file's content, a command or a chart's value, give the cluster's file as well as --plan.",
  });
}
