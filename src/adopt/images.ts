// ORC deletes an image in Glance with its Image object, and knows no pause. The cluster goes on booting from that
// image, so the object is told to let go of it. Clusters may share one, so each leaves a note of its own.

import { parseJSON } from "../base/data.ts";
import { plainChange } from "../cluster/changes.ts";
import type { Change } from "../cluster/results.ts";
import type { Task, Unlocked } from "../cluster/task.ts";
import { all } from "../engine/delete.ts";
import { textAt, valueAt } from "../interop/data.ts";
import { exemptions } from "./gitops.ts";
import { type ClusterObjects, type LiveObject, type Management, patchObject } from "./management.ts";

/** Followed by the id of Davit's cluster. */
const NOTE = "davit.dev/kept-for-";
/** Where a KubeadmControlPlane of either version, and a MachineDeployment, name their machines' template. */
const TEMPLATE_AT = [["machineTemplate"], ["machineTemplate", "spec"], ["template", "spec"]];

/** What the object had before any adoption. Null for what it did not have. */
interface Note {
  managedOptions: unknown;
  annotations: Record<string, string | null>;
}

export function keepImages(management: Management, objects: ClusterObjects, clusterID: string): Task<Unlocked> {
  const isKept = (image: LiveObject): boolean =>
    NOTE + clusterID in notesOn(image) && textAt(image, "spec", "managedOptions", "onDelete") === "detach";
  const due = imagesInUse(objects).filter((each) => !isKept(each));
  return patching(management, due, "an ORC Image, no longer deletes its image in Glance", (image) => {
    const annotations = exemptions(image);
    const had = Object.keys(annotations).map((key) => [key, image.metadata.annotations?.[key] ?? null]);
    const managedOptions = valueAt(image, "spec", "managedOptions") ?? null;
    const [note = JSON.stringify({ managedOptions, annotations: Object.fromEntries(had) })] = Object.values(
      notesOn(image),
    );
    return {
      metadata: { annotations: { ...annotations, [NOTE + clusterID]: note } },
      spec: { managedOptions: { onDelete: "detach" } },
    };
  });
}

export function releaseImages(management: Management, { shared }: ClusterObjects, clusterID: string): Task<Unlocked> {
  const due = shared.filter((each) => NOTE + clusterID in notesOn(each));
  return patching(management, due, "an ORC Image, is no longer kept for Davit", (image) => {
    const [note = "", another] = Object.values(notesOn(image));
    const former = another ? undefined : parseJSON<Note>(note);
    return {
      metadata: { annotations: { ...former?.annotations, [NOTE + clusterID]: null } },
      spec: { managedOptions: former?.managedOptions },
    };
  });
}

/** ORC never deletes an image that it has only imported. */
function imagesInUse({ members, shared }: ClusterObjects): LiveObject[] {
  const templates = members.flatMap((each) =>
    TEMPLATE_AT.map((path) => textAt(each, "spec", ...path, "infrastructureRef", "name")),
  );
  const names = shared
    .filter(({ metadata }) => templates.includes(metadata.name))
    .map((each) => textAt(each, "spec", "template", "spec", "image", "imageRef", "name"));
  return shared.filter(
    (each) => each.kind === "Image" && names.includes(each.metadata.name) && !valueAt(each, "spec", "import"),
  );
}

function notesOn({ metadata: { annotations = {} } }: LiveObject): Record<string, string> {
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => key.startsWith(NOTE)));
}

function patching(
  management: Management,
  images: LiveObject[],
  summary: string,
  bodyFor: (image: LiveObject) => object,
): Task<Unlocked> {
  const rowOf = ({ metadata }: LiveObject): Change =>
    plainChange("update", "object", metadata.name, "cluster", { summary });
  return {
    changes: images.map(rowOf),
    run: async () => void (await all(images.map((each) => patchObject(management, each, bodyFor(each))))),
  };
}
