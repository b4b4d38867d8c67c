// A pass over an object that is not being deleted: apply, repair if need be, and the chores.
import { SECOND } from "../base/clock.ts";
import type { ApplyOptions } from "../cluster/options.ts";
import type { Outcome, Plan } from "../cluster/results.ts";
import { apply } from "../lifecycle/apply.ts";
import { repair } from "../lifecycle/repair.ts";
import type { ClusterSource } from "../spec/source.ts";
import { milliseconds } from "../spec/units.ts";
import { endApproval, requireApproval } from "./approval.ts";
import { backUp, carryOn, renewKubeconfig } from "./chores.ts";
import { keepCopy, readCredentials } from "./credentials.ts";
import { ensureHosting, hostingNamespace, removeHosting } from "./hosting.ts";
import { sourceOf } from "./intent.ts";
import { publishOutputs } from "./outputs.ts";
import { type Connected, type Pass, withCloud } from "./pass.ts";
import type { Next } from "./scheduler.ts";
import { problemsStatus, type Reason, topologyStatus } from "./status.ts";
import { hasCode } from "./verdict.ts";

const SHORTEST_WAIT = 5 * SECOND;

export async function tend(pass: Pass): Promise<Next> {
  const { subject, essentials, context } = pass;
  const source = (): ClusterSource => {
    pass.stage = "InvalidSpec";
    return sourceOf(subject.object, context.settings, context.api.clock.now());
  };
  // A cluster that is up has its chores done whatever its spec says. A new one's mistakes are told without a login.
  if (!subject.status.version) source();
  await subject.setFinalizer(true);
  if (!subject.status.conditions)
    await subject.conclude({ reason: "Progressing", message: "The cluster is being planned." });

  pass.stage = "PreflightFailed";
  return withCloud(pass, await readCredentials(subject, essentials), async (connected) => {
    try {
      const outcome = await converge(connected, source());
      await publishOutputs(subject, outcome);
      await renewKubeconfig(connected);
      const unsaved = await backUp(connected);
      subject.note(problemsStatus([...outcome.problems, ...unsaved]));
      await subject.conclude({ reason: "Ready", message: "The cluster is as its spec describes it." });
      return { after: restAfter(pass), failed: unsaved.length > 0 };
    } catch (thrown) {
      if (subject.status.id && !pass.signal.aborted) await carryOn(connected, thrown);
      throw thrown;
    }
  });
}

/** The interval, or the time to the next chore if that is shorter. */
export function restAfter({ essentials, due, context }: Pass): number {
  return Math.max(SHORTEST_WAIT, Math.min(milliseconds(essentials.operator.interval), due - context.api.clock.now()));
}

async function converge(pass: Connected, source: ClusterSource): Promise<Outcome> {
  const { subject, essentials, context } = pass;
  const { kubernetes, addons } = source.cluster.spec;
  const hosted = addons.cloudController === "hosted";
  pass.stage = "PreflightFailed";
  if (hosted) {
    subject.note({ hostedNamespace: hostingNamespace(subject) });
    await subject.save();
    await ensureHosting(context.api, subject, context.settings.hosted);
  }

  const outcome = await apply(source, writing(pass, "Progressing")).catch(async (thrown) => {
    // Stopped servers, which repair starts, may be why a cluster that was up does not answer.
    const sick =
      hasCode(thrown, "machine-unhealthy") || (subject.status.version && hasCode(thrown, "kubernetes-unreachable"));
    if (!sick || !essentials.operator.repair) throw thrown;
    await repair(subject.name, writing(pass, "Repairing")).catch((refusal) => {
      // Before a cluster is up there is nothing to repair, and what went wrong is the news.
      throw hasCode(refusal, "cluster-not-initialised") ? thrown : refusal;
    });
    return apply(source, writing(pass, "Progressing"));
  });

  pass.stage = "Failed";
  await adopt(pass);
  subject.note({ ...topologyStatus(outcome), established: true, version: kubernetes.version });
  endApproval(subject);
  if (!hosted && subject.status.hostedNamespace) {
    if (context.settings.hosted !== "none") await removeHosting(context.api, subject);
    subject.note({ hostedNamespace: undefined });
  }
  return outcome;
}

/** Options for a call that may write. Only a plan with changes touches the conditions, so an idle pass writes nothing. */
function writing(pass: Connected, reason: Reason): ApplyOptions {
  const { subject, essentials } = pass;
  async function approve(plan: Plan): Promise<boolean> {
    subject.note({ ...topologyStatus(plan), ...problemsStatus(plan.problems) });
    if (essentials.operator.requireApproval) requireApproval(subject, plan);
    pass.stage = "Failed";
    await adopt(pass);
    await subject.conclude({ reason, message: `Changes under way: ${plan.changes.length}.` });
    return true;
  }
  return { ...pass.options, approve };
}

/** From here on, deleting the object destroys the cluster. */
async function adopt({ subject, credentials, options: { connection }, id }: Connected): Promise<void> {
  await keepCopy(subject, credentials);
  subject.note({ id: id ?? subject.status.id, cloud: { projectID: connection.project.id, region: connection.region } });
}
