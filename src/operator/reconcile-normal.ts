// Reconciles an object that is not being deleted: apply, repair if need be, and maintenance.
import { SECOND } from "../base/clock.ts";
import { failure } from "../base/problems.ts";
import type { ApplyOptions } from "../cluster/options.ts";
import type { Outcome, Plan } from "../cluster/results.ts";
import { apply } from "../lifecycle/apply.ts";
import { repair } from "../lifecycle/repair.ts";
import type { ClusterSource } from "../spec/source.ts";
import { milliseconds } from "../spec/units.ts";
import { endApproval, requireApproval } from "./approval.ts";
import { keepCopy, readCredentials } from "./credentials.ts";
import { ensureHosting, hostingNamespace, removeHosting } from "./hosting.ts";
import { sourceOf } from "./intent.ts";
import { backUpIfDue, maintainAfterFailure, renewKubeconfig } from "./maintenance.ts";
import type { ClusterObject } from "./object.ts";
import { publishOutputs } from "./outputs.ts";
import { hasCode } from "./reasons.ts";
import { type Connected, type Reconciliation, withLogin } from "./reconciliation.ts";
import { rotateIfDue } from "./rotation.ts";
import type { Requeue } from "./scheduler.ts";
import { changesStatus, problemsStatus, type Reason, topologyStatus } from "./status.ts";

const SHORTEST_WAIT = 5 * SECOND;

export async function reconcileNormal(reconciliation: Reconciliation): Promise<Requeue> {
  const { object, essentials, manager } = reconciliation;
  const source = (): ClusterSource => {
    reconciliation.stage = "InvalidSpec";
    return sourceOf(object, manager.settings, manager.api.clock.now());
  };
  // A cluster that is up is maintained whatever its spec says. A new one's mistakes are told without a login.
  if (!object.status.version) source();
  await object.setFinalizer(true);
  if (!object.status.conditions)
    await object.setConditions({ reason: "Progressing", message: "The cluster is being planned." });

  reconciliation.stage = "PreflightFailed";
  return withLogin(reconciliation, await readCredentials(object, essentials), async (connected) => {
    try {
      const outcome = await converge(connected, source());
      await publishOutputs(object, outcome);
      await renewKubeconfig(connected);
      const unsaved = await backUpIfDue(connected);
      object.setStatus(problemsStatus([...outcome.problems, ...unsaved]));
      await object.setConditions({ reason: "Ready", message: "The cluster matches its spec." });
      return { after: requeueAfter(reconciliation), failed: unsaved.length > 0 };
    } catch (thrown) {
      if (object.status.id && !reconciliation.signal.aborted) await maintainAfterFailure(connected, thrown);
      throw thrown;
    }
  });
}

/** The interval, or the time to the next maintenance if that is shorter. */
export function requeueAfter({ essentials, due, manager }: Reconciliation): number {
  return Math.max(SHORTEST_WAIT, Math.min(milliseconds(essentials.operator.interval), due - manager.api.clock.now()));
}

async function converge(reconciliation: Connected, source: ClusterSource): Promise<Outcome> {
  const { object, essentials, manager } = reconciliation;
  const { kubernetes, addons } = source.cluster.spec;
  const hosted = addons.cloudController === "hosted";
  reconciliation.stage = "PreflightFailed";
  if (hosted) {
    object.setStatus({ hostedNamespace: hostingNamespace(object) });
    await object.saveStatus();
    await ensureHosting(manager.api, object, manager.settings.hosted);
  }

  const outcome = await apply(source, applyOptions(reconciliation, "Progressing")).catch(async (thrown) => {
    // Stopped servers, which repair starts, may be why a cluster that was up does not answer.
    const sick =
      hasCode(thrown, "machine-unhealthy") || (object.status.version && hasCode(thrown, "kubernetes-unreachable"));
    if (!sick || !essentials.operator.repair) throw thrown;
    await repair(object.name, applyOptions(reconciliation, "Repairing")).catch((refusal) => {
      // Before a cluster is up there is nothing to repair, and what went wrong is the news.
      throw hasCode(refusal, "cluster-not-initialised") ? thrown : refusal;
    });
    return apply(source, applyOptions(reconciliation, "Progressing"));
  });

  reconciliation.stage = "Failed";
  await adopt(reconciliation);
  object.setStatus({ ...topologyStatus(outcome), established: true, version: kubernetes.version });
  // Before the approval ends, since that would give a rotation that waits for one another hash.
  const unreached = await rotateIfDue(reconciliation, applyOptions(reconciliation, "Progressing"));
  object.setStatus({ changes: undefined });
  endApproval(object);
  if (!hosted && object.status.hostedNamespace) {
    if (manager.settings.hosted !== "none") await removeHosting(manager.api, object);
    object.setStatus({ hostedNamespace: undefined });
  }
  return { ...outcome, problems: [...outcome.problems, ...unreached] };
}

/** Options for a call that may write. Only a plan with changes touches the conditions. */
function applyOptions(reconciliation: Connected, reason: Reason): ApplyOptions {
  const { object, essentials } = reconciliation;
  async function approve(plan: Plan): Promise<boolean> {
    refuseSecondTry(object);
    object.setStatus({ ...topologyStatus(plan), ...problemsStatus(plan.problems), ...changesStatus(plan.changes) });
    if (essentials.operator.requireApproval) requireApproval(object, plan);
    reconciliation.stage = "Failed";
    await adopt(reconciliation);
    await object.setConditions({ reason, message: `Changes under way: ${plan.changes.length}.` });
    return true;
  }
  return { ...reconciliation.options, approve };
}

/** Each try of a change that breaks a machine would restart it twice, and with one control-plane machine stop the API. */
function refuseSecondTry({ status, metadata }: ClusterObject): void {
  const stalled = status.conditions?.find(({ type, reason }) => type === "Stalled" && reason === "ChangeFailed");
  if (!stalled || stalled.observedGeneration !== metadata.generation) return;
  const { message = stalled.message, hint = "" } = status.problems?.find(({ code }) => code === "change-failed") ?? {};
  throw failure("change-failed", message, { hint });
}

/** From here on, deleting the object destroys the cluster. */
async function adopt({ object, credentials, options: { connection }, id }: Connected): Promise<void> {
  await keepCopy(object, credentials);
  object.setStatus({
    id: id ?? object.status.id,
    cloud: { projectID: connection.project.id, region: connection.region },
  });
}
