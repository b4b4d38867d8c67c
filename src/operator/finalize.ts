// A pass over an object that is being deleted.
import { type DavitError, failure } from "../base/problems.ts";
import type { Plan } from "../cluster/results.ts";
import { destroy } from "../lifecycle/destroy.ts";
import { list } from "../lifecycle/list.ts";
import { listBackups } from "../store/backup.ts";
import { requireApproval } from "./approval.ts";
import { readCopy, readCredentials, removeCopy } from "./credentials.ts";
import { hostsController, removeHosting } from "./hosting.ts";
import { removeOutputs } from "./outputs.ts";
import { type Connected, type Pass, withCloud } from "./pass.ts";
import { liftProtection } from "./protection.ts";
import { storeNamespace } from "./store.ts";
import type { Subject } from "./subject.ts";

export async function finalize(pass: Pass): Promise<void> {
  const { subject, essentials, context } = pass;
  const { cloud, hostedNamespace } = subject.status;
  pass.stage = "Failed";
  if (essentials.operator.deletionPolicy === "orphan") return orphan(subject, "The deletion policy is orphan.");
  // Without `cloud` the operator has neither made nor adopted anything, whatever goes by this name.
  if (cloud && essentials.protect) throw isProtected(subject.name);
  const destroyed = cloud && (await withAnyCredentials(pass, tearDown));
  const hosting = hostedNamespace && context.settings.hosted !== "none";
  // Any other controller there serves a cluster that an earlier object of this name left running.
  if (hosting && (destroyed || !(await hostsController(context.api, subject))))
    await removeHosting(context.api, subject);
  await release(subject);
}

/** Lets the object go and leaves its cluster running, for a new object of the same name to adopt. */
export function orphan(subject: Subject, why: string): Promise<void> {
  const store = `kubernetes://${storeNamespace(subject.namespace)}`;
  subject.tell("Orphaned", `${why} The cluster goes on running, and its keys stay in ${store}.`);
  return release(subject);
}

async function release(subject: Subject): Promise<void> {
  // Should this replica die now, the next needs no credentials to finish.
  subject.note({ cloud: undefined, hostedNamespace: undefined });
  await subject.save();
  await removeOutputs(subject.api, subject);
  await removeCopy(subject.api, subject);
  await subject.setFinalizer(false);
}

/** The Secret's, or if those do not lead to the cluster's project, the last that did. */
async function withAnyCredentials<T>(pass: Pass, work: (connected: Connected) => Promise<T>): Promise<T> {
  let tried: string | undefined;
  let loggedIn = false;
  try {
    const credentials = await readCredentials(pass.subject, pass.essentials);
    tried = credentials.key;
    return await withCloud(pass, credentials, (connected) => {
      loggedIn = true;
      return work(connected);
    });
  } catch (thrown) {
    const copy = loggedIn ? undefined : await readCopy(pass.subject);
    if (!copy || copy.key === tried) throw thrown;
    return withCloud(pass, copy, work);
  }
}

/** False if the cluster of this name is another's. */
async function tearDown({ subject, essentials, options }: Connected): Promise<boolean> {
  const { name, status } = subject;
  const found = (await list(options)).clusters.find((each) => each.name === name);
  if (found && found.id !== status.id) {
    subject.tell("Orphaned", `The cluster ${name} in the cloud is not this object's, and is left alone.`, {
      trouble: true,
    });
    return false;
  }
  async function approve(plan: Plan): Promise<boolean> {
    if (essentials.operator.requireApproval) requireApproval(subject, plan);
    await subject.conclude({ reason: "Destroying", message: `Changes under way: ${plan.changes.length}.` });
    return true;
  }
  if (found?.protect) await liftProtection(name, options);
  const { problems } = await destroy(name, { ...options, approve });
  const backups = status.id ? await listBackups(options.state, status.id) : [];
  const kept = backups.length > 0 ? [`Its backups stay in ${options.state.location}, under the id ${status.id}.`] : [];
  subject.tell(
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
