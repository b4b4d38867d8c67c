// A class's inline patches, applied in order to one of its templates.

import type { Tags } from "yaml";
import { type DavitError, failure, type Problem, warning } from "../../../base/problems.ts";
import { plainValue } from "../../../base/yaml.ts";
import { textAt } from "../../data.ts";
import { GoTemplateError } from "../../gotemplate/parse.ts";
import { renderTemplate } from "../../gotemplate/render.ts";
import { NO_VALUE } from "../../gotemplate/values.ts";
import type { Field } from "../in/field.ts";
import { type Placed, placed } from "./placed.ts";

/** The part of the cluster that a template is for. */
export type Use = "infrastructureCluster" | "controlPlane" | { machineDeploymentClass: string };

interface Patching {
  /** The patch's. */
  name: string;
  variables: Placed;
  problems: Problem[];
}

/** Kubernetes reads YAML 1.1, where `yes` is true, but knows neither its dates nor its base 60. */
const AS_KUBERNETES = {
  version: "1.1",
  customTags: (tags: Tags): Tags =>
    tags.filter((each) => Object(each).format !== "TIME" && !/timestamp$/.test(Object(each).tag)),
} as const;

/** What is wrong with the patches, whichever of them are enabled. `refs` are the class's, to its templates. */
export function checkPatches(patches: Field, refs: readonly Field[]): void {
  for (const patch of patches.items()) {
    const name = patch.at("name").text();
    if (patch.at("external").isSet) {
      throw failure(
        "patch-unsupported",
        `The patch "${name}" is external: only a server in the management cluster can compute it.`,
        {
          hint: "Give Davit the objects that the class has expanded to, without the class. `kubectl get -o yaml` prints them.",
          ...patch.at("external").place,
        },
      );
    }
    for (const selector of patch
      .at("definitions")
      .items()
      .map((each) => each.at("selector"))) {
      if (refs.some((ref) => isOfType(ref.value, selector))) continue;
      const hint = "Give it the apiVersion and the kind of one of the class's references.";
      throw failure("patch-failed", `A selector of the patch "${name}" matches none of the class's templates.`, {
        hint,
        ...selector.place,
      });
    }
  }
  patches.settled = true;
}

export function patched(template: Field, use: Use, patches: Field, variables: Placed, problems: Problem[]): Placed {
  const object = placed(template, template.place);
  for (const patch of patches.items()) {
    const patching = { name: textAt(patch.value, "name"), variables, problems };
    const definitions = patch
      .at("definitions")
      .items()
      .filter((each) => selects(each.at("selector"), template, use));
    const enabledIf = patch.at("enabledIf");
    if (definitions.length === 0 || (enabledIf.isSet && rendered(enabledIf, patching) !== true)) continue;
    for (const operation of definitions.flatMap((each) => each.at("jsonPatches").items()))
      apply(object, operation, patching);
  }
  return object;
}

function isOfType(object: unknown, selector: Field): boolean {
  return ["apiVersion", "kind"].every((key) => textAt(object, key) === textAt(selector.value, key));
}

function selects(selector: Field, template: Field, use: Use): boolean {
  if (!isOfType(template.value, selector)) return false;
  if (typeof use === "string") return selector.at(`matchResources.${use}`).flag() === true;
  const own = use.machineDeploymentClass;
  return selector
    .at("matchResources.machineDeploymentClass.names")
    .scalars()
    .map((each) => textAt(each.value))
    .some((name) =>
      name.startsWith("*")
        ? own.endsWith(name.slice(1))
        : name.endsWith("*")
          ? own.startsWith(name.slice(0, -1))
          : own === name,
    );
}

function failed(field: Field, { name }: Patching, why: string, hint: string): DavitError {
  return failure("patch-failed", `The patch "${name}" ${why}.`, { hint, ...field.place });
}

/** One operation of RFC 6902. It is not a library's, since each value has to keep its place. */
function apply(object: Placed, operation: Field, patching: Patching): void {
  const [op, path] = [textAt(operation.value, "op"), textAt(operation.value, "path")];
  if (!["add", "replace", "remove"].includes(op) || !/^\/(spec|metadata)\//.test(path))
    throw failed(
      operation,
      patching,
      `has the operation "${op} ${path}"`,
      "A class can add, replace and remove below /spec/.",
    );
  const steps = path
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  const key = steps.pop() ?? "";
  const parent = steps.reduce<Placed | undefined>((inner, step) => inner?.child(step), object);
  const values = op === "remove" ? [] : [operandOf(operation, patching)];
  const holder = parent?.value;
  const isPossible = op === "add" || parent?.child(key) !== undefined;

  if (isPossible && holder instanceof Map)
    return void (op === "remove" ? holder.delete(key) : holder.set(key, values[0]));
  if (isPossible && Array.isArray(holder) && (key === "-" || (/^\d+$/.test(key) && Number(key) <= holder.length)))
    return void holder.splice(key === "-" ? holder.length : Number(key), op === "add" ? 0 : 1, ...values);
  const hint = `Add ${op === "add" ? "its parent" : "it"} to the template, or check which earlier patch has removed it.`;
  throw failed(
    operation.at("path"),
    patching,
    `cannot ${op} ${path}, because the ${object.child("kind")?.value} has no such path`,
    hint,
  );
}

function operandOf(operation: Field, patching: Patching): Placed {
  const [value, variable, template] = [
    operation.at("value"),
    operation.at("valueFrom.variable"),
    operation.at("valueFrom.template"),
  ];
  if ([value.value !== undefined, variable.isSet, template.isSet].filter(Boolean).length !== 1)
    throw failed(
      operation,
      patching,
      "needs one of value, valueFrom.variable and valueFrom.template",
      "Give exactly one.",
    );
  if (template.isSet) {
    const result = rendered(template, patching);
    if (JSON.stringify(result).includes(NO_VALUE)) {
      const message = `The patch "${patching.name}" writes "${NO_VALUE}" for a variable that is not set, as it does in Cluster API.`;
      patching.problems.push(
        warning("patch-value-missing", message, { hint: "Set the variable, or fix the template.", ...template.place }),
      );
    }
    return placed(result, template.place);
  }
  if (!variable.isSet) return placed(value, value.place);
  const steps = textAt(variable.value).match(/[^.[\]]+/g) ?? [];
  const found = steps.reduce<Placed | undefined>((inner, step) => inner?.child(step), patching.variables);
  if (found) return placed(found, found.place);
  throw failed(
    variable,
    patching,
    `reads the variable ${variable.value}, which is not set`,
    "Set it in the Cluster's spec.topology.",
  );
}

function rendered(template: Field, patching: Patching): unknown {
  const source = textAt(template.value);
  try {
    const value = plainValue(
      renderTemplate(source, patching.variables.plain),
      `What the patch "${patching.name}" writes`,
      AS_KUBERNETES,
    );
    if (value !== undefined) return value;
    throw failed(
      template,
      patching,
      "writes text that is not YAML",
      "Quote the variables in it, and check its indentation.",
    );
  } catch (thrown) {
    if (!(thrown instanceof GoTemplateError)) throw thrown;
    const { file, line = 0 } = template.place;
    // A block of text begins on the line after its key.
    const place = { file, line: line + (source.includes("\n") ? (thrown.line ?? 0) : 0) };
    const message = `In the patch "${patching.name}", ${thrown.message}.`;
    throw thrown.unsupported
      ? failure("patch-unsupported", message, {
          hint: "Write it another way. docs/reference/cluster-api.md lists the functions.",
          ...place,
        })
      : failure("patch-failed", message, { hint: "Check the template, and the variables that it reads.", ...place });
  }
}
