// Follows a Cluster to its class, and the class to its templates.

import { failure } from "../../../base/problems.ts";
import { didYouMean } from "../../../base/suggest.ts";
import { textAt } from "../../data.ts";
import { inNamespace, kindOf, type Manifest, nameOf, positionIn } from "../../manifest.ts";
import type { Field } from "../in/field.ts";

export function templateReference(holder: Field): Field {
  const ref = holder.at("ref", "templateRef");
  ref.settled = true;
  return ref;
}

export function templateReferences(spec: Field): Field[] {
  const workers = ["machineDeployments", "machinePools"].flatMap((key) => spec.at(`workers.${key}`).items());
  return [
    ...["infrastructure", "controlPlane", "controlPlane.machineInfrastructure"].map((key) => spec.at(key)),
    ...workers.flatMap((each) => ["infrastructure", "bootstrap"].map((key) => each.at(key, `template.${key}`))),
  ].map(templateReference);
}

export function findTemplate(ref: Field, namespace: string, manifests: readonly Manifest[]): Manifest {
  if (!ref.isSet) {
    const message = `${ref.path.slice(0, -1).join(".")} of the ClusterClass names no template.`;
    throw failure("object-not-found", message, {
      hint: "Davit builds machines on OpenStack with kubeadm, and needs a template for each part.",
      ...ref.place,
    });
  }
  const found = findObject(textAt(ref.value, "kind"), ref.at("name"), namespace, manifests);
  const [named, actual] = [ref.value, found.data].map((each) => textAt(each, "apiVersion"));
  if (named === actual) return found;
  // The API server would convert it, and the patches' paths are for the class's version.
  throw failure(
    "api-version-unsupported",
    `The class names ${named} for the ${kindOf(found)} "${nameOf(found)}", which is given as ${actual}.`,
    {
      hint: "Give it in the class's version, as `kubectl get KIND.VERSION.GROUP` prints it.",
      ...ref.at("apiVersion").place,
    },
  );
}

export function findObject(kind: string, name: Field, namespace: string, manifests: readonly Manifest[]): Manifest {
  const wanted = name.text() ?? "";
  const ofKind = manifests.filter((each) => kindOf(each) === kind && inNamespace(each, namespace));
  const [found, twin] = ofKind.filter((each) => nameOf(each) === wanted);
  if (found && twin) {
    const hint = `Give only one of them. The other is in ${found.file}, line ${found.lineOf([])}.`;
    throw failure("object-duplicated", `There are two of the ${kind} "${wanted}".`, { hint, ...positionIn(twin) });
  }
  if (found) return found;
  const hint = ofKind.length > 0 ? didYouMean(wanted, ofKind.map(nameOf)) : "Add the file that holds it.";
  throw failure("object-not-found", `There is no ${kind} "${wanted}" among the inputs.`, { hint, ...name.place });
}
