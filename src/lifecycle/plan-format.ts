// A saved plan: the file without its secrets, the rows that were shown, and the state that they were made from.

import { relative, resolve } from "node:path";
import { z } from "zod";
import { parseJSON } from "../base/data.ts";
import { DavitError, error, failure, fieldName, type Problem } from "../base/problems.ts";
import type { Context } from "../cluster/context.ts";
import type { Identity } from "../cluster/identity.ts";
import { INPUTS, type InputName } from "../cluster/input-digest.ts";
import type { Change } from "../cluster/results.ts";
import type { Environment } from "../net/proxy.ts";
import { type Cluster, clusterSchema } from "../spec/cluster.ts";
import { mapScalars } from "../spec/marks.ts";
import { isFreeText, withheldAs, withholdSecrets } from "../spec/secrets.ts";
import type { ClusterSource } from "../spec/source.ts";

const FORMAT = "davit-plan";

const change = z.looseObject({ action: z.string(), kind: z.string(), name: z.string(), destructive: z.boolean() });
const schema = z.object({
  format: z.literal(FORMAT),
  version: z.literal(1),
  hash: z.string(),
  inputs: z.partialRecord(z.enum(Object.keys(INPUTS) as InputName[]), z.string()),
  /** The project and region. */
  place: z.string(),
  /** The cluster's id and the record's generation. Empty for a cluster that does not exist yet. */
  state: z.string(),
  until: z.enum(["prerequisites", "servers", "ready"]).optional(),
  rotateCredential: z.boolean().optional(),
  forceDrain: z.boolean().optional(),
  readOnly: z.boolean().optional(),
  changes: z.array(change).transform((rows) => rows as unknown as Change[]),
  file: z.string().optional(),
  filled: z.array(z.string()).optional(),
  /** From the working folder, so that another checkout will do. */
  directory: z.string().optional(),
  cluster: z
    .looseObject({ metadata: z.looseObject({ name: z.string() }), spec: z.looseObject({}) })
    .transform((each) => each as Cluster),
});

export type SavedPlan = z.output<typeof schema>;
export type Basis = Pick<SavedPlan, "place" | "state">;

export function basisOf({ os }: Context, { anchor }: Identity): Basis {
  const { count = 0, stamp = "" } = anchor?.generation ?? {};
  return {
    place: `the project ${os.project.id} in ${os.region}`,
    state: anchor ? `${anchor.id} ${count}.${stamp}` : "",
  };
}

export function encodeSavedPlan(
  source: ClusterSource,
  plan: Omit<SavedPlan, "format" | "version" | "cluster">,
): string {
  const directory = source.directory === undefined ? undefined : relative(".", source.directory);
  const { cluster } = withholdSecrets(source.cluster, isFreeText);
  // A diff would quote the texts that are withheld.
  const changes = plan.changes.map((each) => ({ ...each, fields: each.fields?.map(({ diff: _, ...rest }) => rest) }));
  const origin = { file: source.locate([]).file, filled: source.filled, directory };
  return `${JSON.stringify({ format: FORMAT, version: 1, ...plan, changes, ...origin, cluster }, null, 2)}\n`;
}

export function decodeSavedPlan(text: string): SavedPlan {
  const { data } = schema.safeParse(parseJSON(text));
  if (data) return data;
  throw failure("plan-invalid", "This file is incomplete, or is not a plan that this release of Davit saved.", {
    hint: "Give --plan the file that `davit plan FILE --out PLAN` wrote, not a cluster file.",
  });
}

/** The file that the plan was made from. Each secret comes from its variable, or else from what was last applied. */
export function sourceOfPlan(
  { cluster, directory, file, filled: filledTexts }: SavedPlan,
  env: Environment,
  applied?: Cluster,
): ClusterSource {
  const known = new Map(
    (applied ? withholdSecrets(applied, isFreeText).secrets : []).map((each) => [each.variable, each]),
  );
  const missing: Problem[] = [];
  const filled = mapScalars(cluster, (value, path) => {
    const variable = withheldAs(value);
    if (!variable) return value;
    const last = known.get(variable);
    const text = env[variable] || last?.value.reveal();
    if (text !== undefined) return last?.isText === false ? Number(text) : text;
    const hint = `Give the cluster's file as well as --plan, or set the variable ${variable}.`;
    missing.push(error("secret-withheld", `The plan does not hold ${fieldName(path)}, which may be secret.`, { hint }));
    return value;
  });
  if (missing.length > 0) throw new DavitError(missing);
  const { data } = clusterSchema.safeParse(filled);
  if (!data)
    throw failure("plan-invalid", "The cluster in the plan is not valid.", { hint: "Run `davit plan --out` again." });
  return {
    cluster: data,
    filled: filledTexts,
    problems: [],
    directory: directory === undefined ? undefined : resolve(directory),
    locate: () => ({ file }),
  };
}
