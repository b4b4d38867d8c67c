// Stops Cluster API's controllers for one cluster, and starts them again. Each object notes what it had before.

import { parseJSON } from "../base/data.ts";
import { error, type Problem } from "../base/problems.ts";
import { plainChange } from "../cluster/changes.ts";
import type { Task, Unlocked } from "../cluster/task.ts";
import { all } from "../engine/delete.ts";
import { CLUSTER_LABEL } from "../interop/clusterapi/names.ts";
import { valueAt } from "../interop/data.ts";
import type { ClusterRecord } from "../store/record.ts";
import { exemptions } from "./gitops.ts";
import { type ClusterObjects, describe, type LiveObject, type Management, patchObject } from "./management.ts";

const PAUSED = "cluster.x-k8s.io/paused";
const NOTE = "davit.dev/adopted";
/** Cluster API's and its providers', whose controllers heed the pause, and the garbage collector's. */
const HARMLESS_FINALIZER = /^(([\w.-]+\.)?cluster\.x-k8s\.io(\/.*)?|foregroundDeletion|orphan)$/;

/** The cluster of Davit's that has an object. */
export interface Adopter {
  id: string;
  projectID: string;
  region: string;
}

interface Note extends Adopter {
  /** Null for one that it did not have. */
  annotations: Record<string, string | null>;
  /** The Cluster's `spec.paused`. */
  paused?: unknown;
  /** The cluster's label, where Davit had to set it. */
  labels?: Record<string, string | null>;
}

export function adopterOf({ id, pinned: { projectID, region } }: ClusterRecord): Adopter {
  return { id, projectID, region };
}

export function noteOn({ metadata }: LiveObject): Note | undefined {
  return parseJSON<Note>(metadata.annotations?.[NOTE] ?? "");
}

export function checkAdopter({ cluster }: ClusterObjects, { id }: Adopter): Problem[] {
  const other = noteOn(cluster);
  if (!other || other.id === id) return [];
  const message = `The Cluster ${cluster.metadata.name} has been adopted already, as ${other.id} in the project ${other.projectID}.`;
  return [error("adoption-conflict", message, { hint: "Use the credentials and the store of that adoption." })];
}

/**
 * Other controllers act on a deletion, paused or not. Azimuth's janitor then deletes the volumes of the cluster's claims
 * and its Services' balancers. Taking a finalizer off first would not do, since a running controller puts it back.
 */
export function checkFinalizers({ members }: ClusterObjects): Problem[] {
  const hint = "Stop that controller until --finish has run, and remove its finalizer. Delete no object before that.";
  return members.flatMap((object) =>
    (object.metadata.finalizers ?? [])
      .filter((finalizer) => !HARMLESS_FINALIZER.test(finalizer))
      .map((finalizer) => {
        const message = `The ${describe(object)} has the finalizer ${finalizer}, whose controller may ignore the pause and delete the cluster's volumes or load balancers.`;
        return error("adoption-unsupported", message, { hint });
      }),
  );
}

/**
 * The Cluster's own field stops all controllers at once. The annotation on each object holds even if Git puts that
 * field back, or the Cluster is deleted.
 */
export function pause(management: Management, { cluster, members }: ClusterObjects, adopter: Adopter): Task<Unlocked> {
  const due = members.filter((each) => !isPaused(each));
  const summary = "and its objects are paused";
  async function run({ context }: Unlocked): Promise<void> {
    await context.timeline.span({ title: "pause Cluster API" }, async () => {
      for (const batch of [due.filter((each) => each === cluster), due.filter((each) => each !== cluster)]) {
        await context.heartbeat();
        await all(batch.map((each) => patchObject(management, each, pausing(each, adopter, cluster))));
      }
    });
  }
  const changes =
    due.length > 0 ? [plainChange("update", "cluster", cluster.metadata.name, "cluster", { summary })] : [];
  return { changes, run };
}

export function unpause(management: Management, { cluster, members }: ClusterObjects): Task<Unlocked> {
  const due = members.filter(noteOn);
  const summary = "and its objects are Cluster API's again";
  async function run({ context }: Unlocked): Promise<void> {
    await context.timeline.span({ title: "unpause Cluster API" }, async () => {
      for (const batch of [due.filter((each) => each !== cluster), due.filter((each) => each === cluster)]) {
        await context.heartbeat();
        await all(batch.map((each) => patchObject(management, each, unpausing(each))));
      }
    });
  }
  const changes =
    due.length > 0 ? [plainChange("update", "cluster", cluster.metadata.name, "cluster", { summary })] : [];
  return { changes, run };
}

/** Its controller looks for a pause, even its own annotation, only if the label leads to a Cluster. */
const lacksLabel = ({ kind, metadata }: LiveObject): boolean =>
  kind === "OpenStackServer" && !metadata.labels?.[CLUSTER_LABEL];

const annotationsFor = (object: LiveObject): Record<string, string> => ({ [PAUSED]: "true", ...exemptions(object) });

function isPaused(object: LiveObject): boolean {
  const has = ([key, value]: [string, string]): boolean => object.metadata.annotations?.[key] === value;
  const byField = object.kind !== "Cluster" || valueAt(object, "spec", "paused") === true;
  return (
    byField && !lacksLabel(object) && noteOn(object) !== undefined && Object.entries(annotationsFor(object)).every(has)
  );
}

function pausing(object: LiveObject, adopter: Adopter, cluster: LiveObject): object {
  const annotations = annotationsFor(object);
  const isCluster = object.kind === "Cluster";
  const had = Object.keys(annotations).map((key) => [key, object.metadata.annotations?.[key] ?? null]);
  const paused = isCluster ? (valueAt(object, "spec", "paused") ?? null) : undefined;
  const earlier = noteOn(object);
  const labels = lacksLabel(object) ? { [CLUSTER_LABEL]: object.metadata.labels?.[CLUSTER_LABEL] ?? null } : undefined;
  const note = {
    ...adopter,
    paused,
    labels,
    ...earlier,
    annotations: { ...Object.fromEntries(had), ...earlier?.annotations },
  };
  return {
    metadata: {
      annotations: { ...annotations, [NOTE]: JSON.stringify(note) },
      labels: labels && { [CLUSTER_LABEL]: cluster.metadata.name },
    },
    ...(isCluster && { spec: { paused: true } }),
  };
}

function unpausing(object: LiveObject): object {
  const { annotations, labels, paused } = noteOn(object) ?? {};
  return {
    metadata: { annotations: { ...annotations, [NOTE]: null }, labels },
    ...(paused !== undefined && { spec: { paused } }),
  };
}
