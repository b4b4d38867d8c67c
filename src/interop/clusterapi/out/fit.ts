// Values that Davit takes and Cluster API's schemas do not. They are refused here, and not later by the API server.
import { DavitError, error, fieldName, type Problem } from "../../../base/problems.ts";
import { type Mapping, stringsIn, textAt } from "../../data.ts";
import { isUUID } from "../names.ts";

const MAX_TEXT = 10_240;
const MAX_LABEL = 63;

const RULES: { field: RegExp; breaks(text: string, object: Mapping): boolean; fault: string; hint: string }[] = [
  {
    field: /(?<!flavor)\.id$/,
    breaks: (text) => !isUUID(text),
    fault: "must be a UUID",
    hint: "Choose it by name instead.",
  },
  {
    field: /availabilityZone\.name$/,
    breaks: (text) => text.includes(" "),
    fault: "may hold no space",
    hint: "Leave out the volume's zone.",
  },
  {
    field: /files\[\d+\]\.content$|KubeadmCommands\[\d+\]$/,
    breaks: (text) => text.length > MAX_TEXT,
    fault: `may hold up to ${MAX_TEXT} characters`,
    hint: "Put the text in a Secret, and write it to a file with contentFrom.secret.",
  },
  {
    field: /serverMetadata\[\d+\]\.value$/,
    breaks: (text, object) => text === "" && textAt(object, "apiVersion").endsWith("v1beta2"),
    fault: "may not be empty",
    hint: "Give it a value, or export v1beta1.",
  },
  { field: /^spec\.subnets\[2\]/, breaks: () => true, fault: "is a third subnet", hint: "Name at most two." },
];

export function checkFit(objects: readonly Mapping[]): void {
  const problems = [...nameProblems(objects), ...objects.flatMap(valueProblems)];
  if (problems.length > 0) throw new DavitError(problems);
}

function valueProblems(object: Mapping): Problem[] {
  return stringsIn(object.spec, ["spec"]).flatMap(([text, path]) => {
    const field = fieldName(path);
    const rule = text !== path.at(-1) && RULES.find((each) => each.field.test(field) && each.breaks(text, object));
    if (!rule) return [];
    const message = `In Cluster API, ${field} of the ${object.kind} ${textAt(object, "metadata", "name")} ${rule.fault}.`;
    return [error("field-not-exportable", message, { hint: rule.hint })];
  });
}

/** Cluster API puts the names of clusters and deployments in labels. */
function nameProblems(objects: readonly Mapping[]): Problem[] {
  const names = objects
    .filter(({ kind }) => kind === "Cluster" || kind === "MachineDeployment")
    .map((each) => textAt(each, "metadata", "name"));
  return names
    .filter((name, index) => name.length > MAX_LABEL || names.indexOf(name) < index)
    .map((name) => {
      const fault =
        name.length > MAX_LABEL ? `is longer than Cluster API's ${MAX_LABEL} characters` : "is used by two objects";
      return error("field-not-exportable", `The name ${name} ${fault}.`, {
        hint: "Rename the cluster or the pool.",
        path: ["metadata", "name"],
      });
    });
}
