// Removes Cluster API's objects for an adopted cluster, as `clusterctl move` does on its source. Each is paused when it
// is deleted and then loses its finalizers, so no controller ever acts on the deletion.

import { groupBy } from "../base/node20.ts";
import { DavitError, failure, hasErrors, type Problem, warning } from "../base/problems.ts";
import { plainChange } from "../cluster/changes.ts";
import { type Context, withContext } from "../cluster/context.ts";
import { isStale, saveRecord, staleStore } from "../cluster/generation.ts";
import { explainNotFound, halfAdopted, type Identity, identify, keysMissing } from "../cluster/identity.ts";
import type { Outcome } from "../cluster/results.ts";
import type { Locked, Task, Unlocked } from "../cluster/task.ts";
import { all } from "../engine/delete.ts";
import { askApproval } from "../runner/approval.ts";
import { type Proposal, Runner } from "../runner/run.ts";
import type { ClusterRecord } from "../store/record.ts";
import { checkAppliers } from "./gitops.ts";
import { keepImages } from "./images.ts";
import { assertSameCluster } from "./keys.ts";
import {
  type ClusterObjects,
  findObjects,
  inManagement,
  isAmong,
  type LiveObject,
  listOwnSecrets,
  type Management,
  type ManagementOptions,
  objectPath,
  patchObject,
} from "./management.ts";
import { type Adopter, adopterOf, checkAdopter, checkFinalizers, noteOn, pause } from "./pause.ts";
import { plainPlan, remarks } from "./plan.ts";

/** Other providers' webhooks take it as leave to delete an object that is in use. */
const FOR_MOVE = "clusterctl.cluster.x-k8s.io/delete-for-move";

/** Removes an adopted cluster's objects from the management cluster, and nothing from the cloud. After that there is no undo. */
export function finishAdoption(name: string, options: ManagementOptions = {}): Promise<Outcome> {
  return inManagement(options, (given) =>
    withContext(name, options, async (context) => {
      const identity = await identify(context);
      const { anchor, record } = identity;
      if (anchor && !record) throw keysMissing(context);
      const management = { ...given, namespace: options.namespace ?? record?.adoption?.namespace ?? given.namespace };
      if (!anchor || !record?.adoption) return finishDestroyed(context, management, identity);
      await assertSameCluster(management, record);
      return new Runner(context, identity).run((now) => propose(context, management, now));
    }),
  );
}

async function propose(
  context: Context,
  management: Management,
  { anchor, record }: Identity,
): Promise<Proposal<Locked>> {
  if (!record?.adoption) throw keysMissing(context);
  const { name, adoption } = record;
  if (adoption.stage === "undoing") throw halfAdopted(name);
  const objects = await findObjects(management, name);
  const save =
    (next: ClusterRecord["adoption"]): Task<Locked>["run"] =>
    ({ lease }) =>
      saveRecord(context, lease, { ...record, adoption: next });
  const summary = "drops the data that --undo needs";
  const tasks = [
    remarks(isStale(record, anchor) ? [staleStore(context)] : []),
    { changes: [], run: save({ ...adoption, stage: "finishing" }) },
    ...(objects
      ? await removal(management, objects, adopterOf(record))
      : [remarks(adoption.stage ? [] : [noObjects(management, name)])]),
    { changes: [plainChange("update", "record", name, "cluster", { summary })], run: save(undefined) },
  ];
  const plan = await plainPlan(context, record, tasks);
  return { plan, tasks, clusterID: record.id, anchor, open: (lease) => ({ context, lease }) };
}

function noObjects({ kubernetes, namespace }: Management, name: string): Problem {
  return warning("object-not-found", `There is no Cluster ${namespace}/${name} in ${kubernetes.server} to remove.`, {
    hint: "If the cluster came from a different management cluster, do not continue.",
  });
}

/** A cluster that Davit has destroyed has no anchor to hold a lease, and nothing left that one would protect. */
async function finishDestroyed(context: Context, management: Management, { anchor }: Identity): Promise<Outcome> {
  const { name, os, timeline } = context;
  const objects = await findObjects(management, name);
  const adopter = objects && noteOn(objects.cluster);
  if (!anchor && !adopter) throw await explainNotFound(context);
  if (objects && (adopter?.projectID !== os.project.id || adopter.region !== os.region)) {
    const message = `The Cluster ${management.namespace}/${name} is not one that Davit has adopted in the project ${os.project.name}.`;
    throw failure("adoption-conflict", message, { hint: "Check --management-kubeconfig, --namespace and --cloud." });
  }
  const tasks = objects && adopter ? await removal(management, objects, adopter) : [];
  const plan = await plainPlan(context, undefined, tasks);
  if (hasErrors(plan.problems)) throw new DavitError(plan.problems);
  const applied = tasks.length > 0 && (await askApproval(context, plan)) !== "no";
  for (const task of applied ? tasks : []) await task.run({ context });
  return { ...plan, applied, timeline: timeline.spans };
}

async function removal(management: Management, objects: ClusterObjects, adopter: Adopter): Promise<Task<Unlocked>[]> {
  const { cluster, members, shared } = objects;
  const { name } = cluster.metadata;
  const secrets = await listOwnSecrets(management, name);
  const owned = shared.filter(
    ({ metadata: { ownerReferences: owners = [] } }) =>
      owners.length > 0 && owners.every((each) => isAmong(members, each)),
  );
  const { Image: images = [], ...templates } = Object.fromEntries(groupBy(owned, ({ kind }) => kind));
  // Without its kubeconfig, no add-on provider can uninstall anything. The Cluster is how a later run finds the rest.
  const isKubeconfig = ({ metadata }: LiveObject): boolean => metadata.name === `${name}-kubeconfig`;
  const batches = [
    secrets.filter(isKubeconfig),
    ...groupBy(members.slice(0, -1), ({ kind }) => kind).values(),
    ...Object.values(templates),
    secrets.filter((each) => !isKubeconfig(each)),
    [cluster],
  ];
  const changes = [...groupBy(batches.flat(), ({ kind }) => kind)].map(([kind, some]) =>
    plainChange("delete", "objects", kind, "cluster", {
      summary: some.map(({ metadata }) => metadata.name).join(", "),
      destructive: true,
    }),
  );
  async function run({ context }: Unlocked): Promise<void> {
    await context.timeline.span({ title: "remove Cluster API's objects" }, async () => {
      // An ORC Image that went with its owner would take the image in Glance along.
      await all(images.map((each) => patchObject(management, each, { metadata: { ownerReferences: null } })));
      for (const batch of batches) {
        await context.heartbeat();
        await all(batch.map((each) => remove(management, each)));
      }
    });
  }
  const problems = [
    ...checkAdopter(objects, adopter),
    ...checkFinalizers(objects),
    ...(await checkAppliers(management, cluster, "removal")),
  ];
  return [pause(management, objects, adopter), keepImages(management, objects, adopter.id), { changes, problems, run }];
}

/** A controller puts its finalizer back on a paused object, but not on one that is being deleted. */
async function remove(management: Management, object: LiveObject): Promise<void> {
  const { kubernetes } = management;
  const patch = (metadata: object): Promise<unknown> => patchObject(management, object, { metadata });
  if (noteOn(object)) await patch({ annotations: { [FOR_MOVE]: "" } });
  await kubernetes.remove(objectPath(object));
  if (await kubernetes.get(objectPath(object))) await patch({ finalizers: null });
}
