// What an object asks for. Pure.

import type { z } from "zod";
import { DavitError, failure, fieldName } from "../base/problems.ts";
import { API_VERSION, clusterSchema, KIND } from "../spec/cluster.ts";
import { checkEmptyValues } from "../spec/guards.ts";
import { clusterFromData } from "../spec/load.ts";
import { normalise } from "../spec/normalise.ts";
import type { ClusterSource } from "../spec/source.ts";
import { confined } from "./hosting.ts";
import type { DavitCluster } from "./object.ts";
import type { Settings } from "./settings.ts";

const essentials = clusterSchema.shape.spec.pick({
  cloud: true,
  credentialsRef: true,
  region: true,
  protect: true,
  operator: true,
  backup: true,
});

/** What suspending, deleting and maintenance need. A mistake elsewhere in the spec must stop none of them. */
export type Essentials = z.output<typeof essentials>;

export function essentialsOf({ spec }: DavitCluster): Essentials {
  refuseEmpty(Object.fromEntries(Object.keys(essentials.shape).map((key) => [key, spec[key]])));
  const { data, error } = essentials.safeParse(normalise(essentials, spec, { written: () => undefined, unknown: [] }));
  if (!error) return data;
  const path = ["spec", ...(error.issues[0]?.path ?? []).map(String)];
  throw failure("field-invalid", `${fieldName(path)} is not valid: ${error.issues[0]?.message}.`, {
    hint: "Correct it.",
    path,
  });
}

/** With no folder, it can name no file or variable of the operator's. */
export function sourceOf({ metadata, spec }: DavitCluster, { hosted }: Settings, now: number): ClusterSource {
  const { name, namespace } = metadata;
  refuseEmpty(spec);
  const source = clusterFromData({ apiVersion: API_VERSION, kind: KIND, metadata: { name, namespace }, spec }, { now });
  return confined(source, metadata, hosted);
}

function refuseEmpty(spec: DavitCluster["spec"]): void {
  const problems = checkEmptyValues({ spec });
  if (problems.length > 0) throw new DavitError(problems);
}
