// The variables that a class's patches see: the Cluster's, a pool's overrides, and the builtins.

import { error, type Problem } from "../../../base/problems.ts";
import { didYouMean } from "../../../base/suggest.ts";
import { textAt, valueAt } from "../../data.ts";
import type { Field } from "../in/field.ts";
import { type Placed, placed } from "./placed.ts";
import { checkValue, withDefaults } from "./schema.ts";

export type ClassVariables = Record<string, Placed>;

const nameOf = (variable: Field): string => textAt(variable.value, "name");
const schemaOf = (definition: Field): Field => definition.at("schema.openAPIV3Schema");

/** With the defaults of those that the Cluster leaves out. */
export function clusterVariables(topology: Field, definitions: Field, problems: Problem[]): ClassVariables {
  const given = givenVariables(topology.at("variables"), definitions, problems);
  const defaults = definitions.items().flatMap((definition) => {
    const name = nameOf(definition);
    if (Object.hasOwn(given, name)) return [];
    const value = withDefaults(undefined, schemaOf(definition));
    if (value) problems.push(...checkValue(value, schemaOf(definition), name));
    else if (definition.at("required").flag()) {
      const details = { hint: "Add it to spec.topology.variables.", ...topology.at("variables").place };
      problems.push(error("class-variable-invalid", `The class needs the variable ${name}.`, details));
    }
    return value ? [[name, value]] : [];
  });
  definitions.settled = true;
  return { ...Object.fromEntries(defaults), ...given };
}

/** An override takes the place of the whole variable. */
export function givenVariables(list: Field, definitions: Field, problems: Problem[]): ClassVariables {
  const seen = new Set<string>();
  const entries = list.items().flatMap((variable) => {
    const { place } = variable;
    const name = variable.at("name").text() ?? "";
    const given = placed(variable.at("value"), place);
    variable.at("definitionFrom").text();
    const definition = definitions.items().find((each) => nameOf(each) === name);
    const refuse = (message: string, hint: string): never[] => {
      problems.push(error("class-variable-invalid", message, { hint, ...place }));
      return [];
    };
    if (!definition)
      return refuse(`The class has no variable "${name}".`, didYouMean(name, definitions.items().map(nameOf)));
    if (seen.size === seen.add(name).size) return refuse(`The variable ${name} is given twice.`, "Keep one.");
    const value = withDefaults(given, schemaOf(definition));
    if (value) problems.push(...checkValue(value, schemaOf(definition), name));
    return value ? [[name, value]] : [];
  });
  return Object.fromEntries(entries);
}

/** `builtin.cluster`. */
export function clusterBuiltins(cluster: Field, classRef: { name: string; namespace: string }): object {
  const { name, namespace, uid, labels, annotations } = Object(valueAt(cluster.value, "metadata"));
  const given = cluster.at("spec.clusterNetwork");
  const ranges = (key: string): unknown =>
    given.at(key).isSet
      ? given
          .at(`${key}.cidrBlocks`)
          .scalars()
          .map(({ value }) => value)
      : undefined;
  const network = {
    serviceDomain: given.at("serviceDomain").value || undefined,
    services: ranges("services"),
    pods: ranges("pods"),
  };
  return {
    name,
    namespace: namespace || "default",
    uid,
    metadata: (labels || annotations) && { labels, annotations },
    topology: {
      version: cluster.at("spec.topology.version").value,
      class: classRef.name,
      classNamespace: classRef.namespace,
      classRef,
    },
    network: Object.values(network).some(Boolean) ? network : undefined,
  };
}
