// One pass over one object, and what its end means for the status.
import { DavitError } from "../base/problems.ts";
import { removeCopy } from "./credentials.ts";
import { checkDeletedWithCRD } from "./deletion.ts";
import { finalize, orphan } from "./finalize.ts";
import { essentialsOf } from "./intent.ts";
import { clustersPath, FINALIZER, keyOf, type Named } from "./names.ts";
import type { Context, Pass } from "./pass.ts";
import type { Next } from "./scheduler.ts";
import { problemsStatus, type Reason, type Status } from "./status.ts";
import { ensureStore, moveIntoStore, storeNamespace } from "./store.ts";
import { type DavitCluster, Subject } from "./subject.ts";
import { restAfter, tend } from "./tend.ts";
import { hasCode, problemsOf, verdictOf } from "./verdict.ts";

/** `status` is not set once the object has gone. */
export async function reconcile(
  context: Context,
  named: Named,
  turn: { signal: AbortSignal; failures: number },
): Promise<Next & { status?: Status }> {
  const { api, log } = context;
  const { signal } = turn;
  // Read anew, since the watch may not have shown the last pass's own status yet.
  const object = await api.get<DavitCluster>(`${clustersPath(named.namespace)}/${named.name}`, { signal });
  if (!object || (object.metadata.deletionTimestamp && !object.metadata.finalizers?.includes(FINALIZER))) {
    // If someone took the finalizer off by hand, the copy's own would block the namespace for ever.
    await removeCopy(api, named);
    return {};
  }

  const subject = new Subject(api, object, log.child({ cluster: keyOf(named) }));
  let pass: Pass | undefined;
  let stage: Reason = "Failed";
  try {
    // Whatever the spec says: the keys of a suspended or mistyped cluster must outlive its namespace too.
    await prepareStore(subject);
    if (object.metadata.deletionTimestamp && (await checkDeletedWithCRD(api, object.metadata))) {
      await orphan(subject, "The object is deleted with its CRD.");
      return {};
    }
    stage = "InvalidSpec";
    const essentials = essentialsOf(object);
    pass = { context, subject, essentials, signal, failing: turn.failures > 0, stage: "Failed", due: Infinity };
    return { ...(await act(pass)), status: subject.status };
  } catch (thrown) {
    signal.throwIfAborted();
    if (!(thrown instanceof DavitError)) subject.log.error({ stack: (thrown as Error).stack }, "A pass met a bug.");
    const problems = problemsOf(thrown);
    subject.note(problemsStatus(problems));
    // The API server has let this change through, so it must let it be taken back.
    if (hasCode(thrown, "field-immutable")) subject.note({ established: false });
    const verdict = verdictOf(problems, pass?.stage ?? stage);
    await subject.conclude(verdict, { trouble: true });
    // An approval or a new spec wakes the object by itself. All else may mend unseen, and is tried again sooner.
    const failed = !["InvalidSpec", "AwaitingApproval", "Protected"].includes(verdict.reason);
    return { after: pass && restAfter(pass), failed, status: subject.status };
  }
}

async function prepareStore(subject: Subject): Promise<void> {
  await ensureStore(subject.api, subject.namespace);
  const moved = await moveIntoStore(subject.api, subject, subject.status.id);
  if (moved.length > 0)
    subject.tell("KeysMoved", `The keys and backups are now in kubernetes://${storeNamespace(subject.namespace)}.`);
}

async function act(pass: Pass): Promise<Next> {
  const { subject, essentials } = pass;
  const { suspend, deletionPolicy } = essentials.operator;
  const deleting = subject.object.metadata.deletionTimestamp !== undefined;
  const needsNoCloud = deleting && (deletionPolicy === "orphan" || !subject.status.cloud);
  if (suspend && !needsNoCloud) {
    const message = `The operator leaves the cluster alone${deleting ? ", and destroys it once it is resumed" : ""}.`;
    await subject.conclude({ reason: "Suspended", message });
  } else if (deleting) await finalize(pass);
  else return tend(pass);
  return {};
}
