import PQueue from "p-queue";
import { SECOND } from "../../base/clock.ts";
import { poll } from "../../base/poll.ts";
import { DavitError, error } from "../../base/problems.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { hasStatus, ignoring, KubernetesError } from "../../kubernetes/errors.ts";
import { path } from "../../openstack/service.ts";
import { milliseconds } from "../../spec/units.ts";
import { hasFailed } from "../catalog/health.ts";
import { inStages } from "../catalog/manifests.ts";
import type { AddonContext } from "../context.ts";
import type { Addon } from "../sources/load.ts";
import type { Item } from "./compare.ts";
import { findUnhealthyAddons } from "./diagnosis.ts";
import { deleteObject, describe, findPath, LABEL, labelFor } from "./references.ts";

/** Kinds that cannot be changed in place, and that hold nothing which making them again would lose. */
const DISPOSABLE = ["Job", "StorageClass", "RoleBinding", "ClusterRoleBinding", "PriorityClass"];

export async function applyItems(addon: Addon, items: readonly Item[], context: AddonContext): Promise<void> {
  const deadline = context.clock.now() + milliseconds(context.spec.addons.timeout);
  const queue = new PQueue({ concurrency: 4 });
  for (const stage of inStages(items, ({ object }) => object.kind)) {
    const results = await Promise.allSettled(
      stage.map((item) => queue.add(() => applyPatiently(addon, item, deadline, context))),
    );
    const failures = results.flatMap((result) => (result.status === "rejected" ? [result.reason] : []));
    if (failures.length === 0) continue;
    if (!failures.every((each) => each instanceof AddonRefused))
      throw failures.find((each) => !(each instanceof AddonRefused));
    // What it waited for in vain is most likely an earlier add-on's doing.
    const earlier = failures.some(({ cause }) => isRetryable(cause))
      ? await findUnhealthyAddons(context.kubernetes)
      : [];
    throw new DavitError([...failures.flatMap(({ problems }) => problems), ...earlier]);
  }
}

class AddonRefused extends DavitError {}

async function applyPatiently(addon: Addon, item: Item, deadline: number, context: AddonContext): Promise<void> {
  await poll(context, { every: 2 * SECOND, timeout: deadline - context.clock.now() }, async ({ isLast }) => {
    try {
      await applyItem(context.kubernetes, item);
      return true;
    } catch (cause) {
      if (!(cause instanceof KubernetesError) || cause.status === undefined) throw cause;
      const what = describe(item.reference);
      if (!isRetryable(cause) || isLast) {
        const hint = `${cause.problems[0]?.hint} The next apply resumes here.`;
        const message = `The add-on ${addon.name} cannot apply ${what}. ${cause.message}`;
        throw new AddonRefused([error("addon-refused", message, { hint })], { cause });
      }
      await context.onBlocked?.();
      context.onWait(
        `${addon.name}: ${what} needs ${cause.status === 500 ? "a webhook to answer" : "its kind to be served"}`,
      );
      return false;
    }
  });
}

/** An earlier add-on's webhook, or the operator that brings a CRD, may just not be running yet. */
function isRetryable(thrown: unknown): boolean {
  if (!(thrown instanceof KubernetesError)) return false;
  return (
    thrown.code === "kubernetes-kind-not-found" ||
    thrown.status === 503 ||
    /failed calling webhook/.test(thrown.message)
  );
}

async function applyItem(kubernetes: Kubernetes, { object, reference, takeover }: Item): Promise<void> {
  const { status: _, ...rest } = object;
  const metadata = {
    ...object.metadata,
    namespace: reference.namespace,
    labels: { ...object.metadata.labels, [LABEL]: labelFor(reference) },
  };
  const labelled: KubeObject = { ...rest, metadata: withoutServerFields(metadata) };
  await takeOver(kubernetes, { reference, takeover });
  try {
    if (!hasFailed(await kubernetes.apply(labelled))) return;
  } catch (thrown) {
    if (!onlyImmutable(thrown) || !DISPOSABLE.includes(object.kind) || reference.keep || reference.adopted)
      throw thrown;
  }
  await deleteObject(kubernetes, reference);
  await kubernetes.apply(labelled);
}

/** Makes the fields that were added by hand Davit's, so that its next apply removes them. */
export async function takeOver(
  kubernetes: Kubernetes,
  { reference, takeover }: Pick<Item, "reference" | "takeover">,
): Promise<void> {
  const path = takeover && (await findPath(kubernetes, reference));
  if (path) await kubernetes.patch(path, { metadata: { managedFields: takeover } }).catch(ignoring(404));
}

/** With any other fault as well, the object would be deleted and then not made again. */
function onlyImmutable(thrown: unknown): boolean {
  const fixed = /immutable|updates? to .* forbidden|cannot change|may not be changed/;
  return (
    hasStatus(thrown, 422) && thrown.causes.length > 0 && thrown.causes.every(({ message = "" }) => fixed.test(message))
  );
}

/** Manifests are often saved from `kubectl get`, with fields that would make the apply fail. */
function withoutServerFields(metadata: KubeObject["metadata"]): KubeObject["metadata"] {
  const { uid, resourceVersion, generation, creationTimestamp, managedFields, ...rest } = metadata;
  return rest;
}

/** It is never pruned, since others may come to use it. */
export async function ensureNamespace(kubernetes: Kubernetes, name: string): Promise<void> {
  if (await kubernetes.get(path`/api/v1/namespaces/${name}`)) return;
  await kubernetes.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
}
