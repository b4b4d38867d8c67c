// Reconciles one object, and says what the result means for the status.
import { DavitError } from "../base/problems.ts";
import { removeCopy } from "./credentials.ts";
import { checkDeletedWithCRD } from "./deletion.ts";
import { finalize, orphan } from "./finalize.ts";
import { essentialsOf } from "./intent.ts";
import { clustersPath, FINALIZER, type Named, objectKey } from "./names.ts";
import { ClusterObject, type DavitCluster } from "./object.ts";
import { hasCode, problemsOf, readinessOf } from "./reasons.ts";
import { reconcileNormal, requeueAfter } from "./reconcile-normal.ts";
import type { Manager, Reconciliation } from "./reconciliation.ts";
import type { Requeue } from "./scheduler.ts";
import { type ObjectStatus, problemsStatus, type Reason } from "./status.ts";
import { ensureStore, moveIntoStore, storeNamespace } from "./store.ts";

/** `status` is not set once the object has gone. */
export async function reconcile(
  manager: Manager,
  named: Named,
  turn: { signal: AbortSignal; failures: number },
): Promise<Requeue & { status?: ObjectStatus }> {
  const { api, log } = manager;
  const { signal } = turn;
  // Read anew, since the watch may not have shown the last reconciliation's own status yet.
  const found = await api.get<DavitCluster>(`${clustersPath(named.namespace)}/${named.name}`, { signal });
  if (!found || (found.metadata.deletionTimestamp && !found.metadata.finalizers?.includes(FINALIZER))) {
    // If someone took the finalizer off by hand, the copy's own would block the namespace for ever.
    await removeCopy(api, named);
    return {};
  }

  const object = new ClusterObject(api, found, log.child({ cluster: objectKey(named) }));
  let reconciliation: Reconciliation | undefined;
  let stage: Reason = "Failed";
  try {
    // Whatever the spec says: the keys of a suspended or mistyped cluster must outlive its namespace too.
    await prepareStore(object);
    if (object.metadata.deletionTimestamp && (await checkDeletedWithCRD(api, object.metadata))) {
      await orphan(object, "The object is deleted with its CRD.");
      return {};
    }
    stage = "InvalidSpec";
    const essentials = essentialsOf(object);
    reconciliation = {
      manager,
      object,
      essentials,
      signal,
      failing: turn.failures > 0,
      stage: "Failed",
      due: Infinity,
    };
    return { ...(await act(reconciliation)), status: object.status };
  } catch (thrown) {
    signal.throwIfAborted();
    if (!(thrown instanceof DavitError))
      object.log.error({ stack: (thrown as Error).stack }, "A reconciliation hit a bug.");
    const problems = problemsOf(thrown);
    object.setStatus(problemsStatus(problems));
    // The API server has let this change through, so it must let it be taken back.
    if (hasCode(thrown, "field-immutable")) object.setStatus({ established: false });
    const readiness = readinessOf(problems, reconciliation?.stage ?? stage);
    await object.setConditions(readiness, { trouble: true });
    // An approval or a new spec wakes the object by itself. All else may be fixed unseen, and is tried again sooner.
    const failed = !["InvalidSpec", "ChangeFailed", "AwaitingApproval", "Protected"].includes(readiness.reason);
    return { after: reconciliation && requeueAfter(reconciliation), failed, status: object.status };
  }
}

async function prepareStore(object: ClusterObject): Promise<void> {
  await ensureStore(object.api, object.namespace);
  const moved = await moveIntoStore(object.api, object, object.status.id);
  if (moved.length > 0)
    object.recordEvent(
      "KeysMoved",
      `The keys and backups are now in kubernetes://${storeNamespace(object.namespace)}.`,
    );
}

async function act(reconciliation: Reconciliation): Promise<Requeue> {
  const { object, essentials } = reconciliation;
  const { suspend, deletionPolicy } = essentials.operator;
  const deleting = object.metadata.deletionTimestamp !== undefined;
  const needsNoCloud = deleting && (deletionPolicy === "orphan" || !object.status.cloud);
  if (suspend && !needsNoCloud) {
    const message = `Reconciliation is suspended${deleting ? ", and destroys it once it is resumed" : ""}.`;
    await object.setConditions({ reason: "Suspended", message });
  } else if (deleting) await finalize(reconciliation);
  else return reconcileNormal(reconciliation);
  return {};
}
