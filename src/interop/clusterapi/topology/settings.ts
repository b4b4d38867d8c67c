// What both a class and a Cluster's topology can say about a pool, in v1beta1 or v1beta2. The topology wins.

import type { Mapping } from "../../data.ts";
import { sweep } from "../in/fates.ts";
import type { Field } from "../in/field.ts";

/** The first that any of the sources has, under any of its names. The others count as read. */
export function chosen(sources: readonly Field[], path: string, ...others: string[]): Field | undefined {
  const fields = sources
    .map((source) => source.at(path, ...others))
    .filter(({ value }) => value !== undefined && value !== null && value !== "");
  for (const field of fields) field.settled = true;
  return fields[0];
}

export function machineSettings(sources: readonly Field[]): Mapping {
  return {
    nodeDrainTimeout: chosen(sources, "nodeDrainTimeout", "deletion.nodeDrainTimeoutSeconds"),
    taints: chosen(sources, "taints"),
  };
}

export function metadataOf(sources: readonly Field[]): Record<"labels" | "annotations", Record<string, Field>> {
  const merged = (key: string): Record<string, Field> => {
    const fields = sources.map((source) => source.at(`metadata.${key}`, `template.metadata.${key}`));
    for (const field of fields) field.settled = true;
    return Object.fromEntries(fields.toReversed().flatMap((field) => field.entries()));
  };
  return { labels: merged("labels"), annotations: merged("annotations") };
}

/** The spec of the pool's MachineHealthCheck, if it has one. One side's settings are taken whole. */
export function healthCheckOf(sources: readonly Field[]): Mapping | undefined {
  const checks = sources.map((source) => source.at("machineHealthCheck", "healthCheck"));
  const isOff = checks[0]?.at("enable", "enabled").flag() === false;
  const settingsOf = (check: Field): [string, Field][] => check.entries().filter(([key]) => !/^enabled?$/.test(key));
  // maxInFlight is the deployment's own, and alone it makes no check.
  const defines = ([key, field]: [string, Field]): boolean =>
    key === "remediation" ? field.at("triggerIf", "templateRef").isSet : field.isSet;
  const check = checks.find((each) => settingsOf(each).some(defines));
  for (const each of checks) {
    if (each !== check) sweep(each.at("remediation.maxInFlight"));
    each.settled = true;
  }
  return check && !isOff ? Object.fromEntries(settingsOf(check)) : undefined;
}
