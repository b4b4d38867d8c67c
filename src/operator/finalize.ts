// Reconciles an object that is being deleted.
import { type DavitError, failure } from "../base/problems.ts";
import type { Plan } from "../cluster/results.ts";
import { destroy } from "../lifecycle/destroy.ts";
import { list } from "../lifecycle/list.ts";
import { listStoredBackups } from "../store/backup.ts";
import { requireApproval } from "./approval.ts";
import { readCopy, readCredentials, removeCopy } from "./credentials.ts";
import { checkForController, removeHosting } from "./hosting.ts";
import type { ClusterObject } from "./object.ts";
import { removeOutputs } from "./outputs.ts";
import { liftProtection } from "./protection.ts";
import { type Connected, type Reconciliation, withLogin } from "./reconciliation.ts";
import { storeNamespace } from "./store.ts";

export async function finalize(reconciliation: Reconciliation): Promise<void> {
  const { object, essentials, manager } = reconciliation;
  const { cloud, hostedNamespace } = object.status;
  reconciliation.stage = "Failed";
  if (essentials.operator.deletionPolicy === "orphan") return orphan(object, "The deletion policy is orphan.");
  // Without `cloud` the operator has neither made nor adopted anything, whatever goes by this name.
  if (cloud && essentials.protect) throw isProtected(object.name);
  const destroyed = cloud && (await withAnyCredentials(reconciliation, tearDown));
  const hosting = hostedNamespace && manager.settings.hosted !== "none";
  // Any other controller there serves a cluster that an earlier object of this name left running.
  if (hosting && (destroyed || !(await checkForController(manager.api, object))))
    await removeHosting(manager.api, object);
  await release(object);
}

/** Lets the object go and leaves its cluster running, for a new object of the same name to adopt. */
export function orphan(object: ClusterObject, why: string): Promise<void> {
  const store = `kubernetes://${storeNamespace(object.namespace)}`;
  object.recordEvent("Orphaned", `${why} The cluster keeps running, and its keys stay in ${store}.`);
  return release(object);
}

async function release(object: ClusterObject): Promise<void> {
  // Should this replica die now, the next needs no credentials to finish.
  object.setStatus({ cloud: undefined, hostedNamespace: undefined });
  await object.saveStatus();
  await removeOutputs(object.api, object);
  await removeCopy(object.api, object);
  await object.setFinalizer(false);
}

/** The Secret's, or if those do not lead to the cluster's project, the last that did. */
async function withAnyCredentials<T>(
  reconciliation: Reconciliation,
  work: (connected: Connected) => Promise<T>,
): Promise<T> {
  let tried: string | undefined;
  let loggedIn = false;
  try {
    const credentials = await readCredentials(reconciliation.object, reconciliation.essentials);
    tried = credentials.key;
    return await withLogin(reconciliation, credentials, (connected) => {
      loggedIn = true;
      return work(connected);
    });
  } catch (thrown) {
    const copy = loggedIn ? undefined : await readCopy(reconciliation.object);
    if (!copy || copy.key === tried) throw thrown;
    return withLogin(reconciliation, copy, work);
  }
}

/** False if the cluster of this name is another's. */
async function tearDown({ object, essentials, options }: Connected): Promise<boolean> {
  const { name, status } = object;
  const found = (await list(options)).clusters.find((each) => each.name === name);
  if (found && found.id !== status.id) {
    object.recordEvent(
      "Orphaned",
      `The cluster ${name} in the cloud does not belong to this object, and is left alone.`,
      {
        trouble: true,
      },
    );
    return false;
  }
  async function approve(plan: Plan): Promise<boolean> {
    if (essentials.operator.requireApproval) requireApproval(object, plan);
    await object.setConditions({ reason: "Destroying", message: `Changes under way: ${plan.changes.length}.` });
    return true;
  }
  if (found?.protect) await liftProtection(name, options);
  const { problems } = await destroy(name, { ...options, approve });
  const backups = status.id ? await listStoredBackups(options.state, status.id) : [];
  const kept = backups.length > 0 ? [`Its backups stay in ${options.state.location}, under the id ${status.id}.`] : [];
  object.recordEvent(
    "Destroyed",
    ["The cluster is destroyed.", ...kept, ...problems.map(({ message }) => message)].join(" "),
  );
  return true;
}

function isProtected(name: string): DavitError {
  return failure("cluster-protected", `The cluster ${name} is protected.`, {
    hint: "Set spec.protect to false to destroy it, or spec.operator.deletionPolicy to orphan to keep it.",
    path: ["spec", "protect"],
  });
}
