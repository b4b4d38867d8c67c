// What the operator reports on an object. Pure.
import { z } from "zod";
import { fieldName, type Problem } from "../base/problems.ts";
import type { Change, Topology } from "../cluster/results.ts";
import { detailsOf } from "../report/plan.ts";
import { folded } from "../report/series.ts";

const MOST_PROBLEMS = 30;
const MOST_CHANGES = 30;
const MOST_DETAILS = 10;
const MOST_MACHINES = 1000;
const LONGEST_MESSAGE = 1000;

const word = z.string().optional();

const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int(),
  lastTransitionTime: z.string(),
});

export const statusSchema = z
  .object({
    observedGeneration: z.int().describe("The generation that the conditions describe."),
    conditions: z.array(condition).describe("Ready, Reconciling and Stalled."),
    id: z.string().describe("The id that marks the cluster's resources."),
    cloud: z.object({ projectID: z.string(), region: z.string() }).describe("The project and region of the cluster."),
    established: z
      .boolean()
      .describe("Whether the cluster has been Ready. From then on, its immutable fields cannot change."),
    version: z.string().describe("The version of Kubernetes that was last applied in full."),
    endpoint: z.object({ type: word, url: word, privateIP: word, floatingIP: word, portID: word }),
    readyNodes: z.string().describe("Ready nodes, out of all machines."),
    machines: z.array(
      z.object({
        name: word,
        pool: word,
        id: word,
        state: word,
        node: word,
        address: word,
        version: word,
        fault: word,
      }),
    ),
    problems: z.array(z.object({ severity: word, code: word, message: word, hint: word, field: word })),
    plan: z
      .object({ hash: z.string(), losses: z.array(z.string()), approved: z.boolean() })
      .describe("A destructive plan that awaits approval, or is approved and not finished."),
    changes: z
      .array(z.object({ action: word, kind: word, name: word, summary: word, details: z.array(z.string()).optional() }))
      .describe(
        "The changes that await approval or are under way, with old and new values. Similar machines are grouped.",
      ),
    approval: z
      .object({ generation: z.int(), losses: z.array(z.string()) })
      .describe("Everything that the unfinished work of this generation may replace or delete."),
    approvalsEnded: z.int().describe("Part of the plan's hash, so that an approval works only once."),
    lastBackup: z.object({ entry: z.string(), takenAt: z.string() }),
    hostedNamespace: z.string().describe("The namespace of the hosted cloud controller."),
  })
  .partial();

export type ObjectStatus = z.infer<typeof statusSchema>;

/** Programs match these, so they never change. Each stands for a state of the three conditions. */
const REASONS = {
  Ready: "ready",
  Suspended: "resting",
  Progressing: "working",
  Repairing: "working",
  Destroying: "working",
  CredentialsUnavailable: "working",
  CloudUnavailable: "working",
  ClusterUnreachable: "working",
  Locked: "working",
  Failed: "working",
  InvalidSpec: "stalled",
  PreflightFailed: "stalled",
  KeysMissing: "stalled",
  Unhealthy: "stalled",
  ChangeFailed: "stalled",
  AwaitingApproval: "stalled",
  Protected: "stalled",
} as const;

export type Reason = keyof typeof REASONS;

export interface Readiness {
  reason: Reason;
  message: string;
}

/** As kstatus has it, Reconciling and Stalled are there only while they are true, and never together. */
export function withReadiness(
  status: ObjectStatus,
  { reason, message }: Readiness,
  generation: number,
  now: number,
): ObjectStatus {
  const state = REASONS[reason];
  const before = (type: string): z.infer<typeof condition> | undefined =>
    status.conditions?.find((each) => each.type === type);
  const ready = { ready: "True", resting: before("Ready")?.status ?? "Unknown", working: "False", stalled: "False" };
  const values = {
    Ready: ready[state],
    ...(state === "working" && { Reconciling: "True" }),
    ...(state === "stalled" && { Stalled: "True" }),
  };
  const conditions = Object.entries(values).map(([type, value]) => {
    const old = before(type);
    const lastTransitionTime = old?.status === value ? old.lastTransitionTime : timestamp(now);
    return {
      type,
      status: value,
      reason,
      message: clipped(message),
      observedGeneration: generation,
      lastTransitionTime,
    };
  });
  return { ...status, observedGeneration: generation, conditions };
}

export function topologyStatus({ endpoint, machines }: Topology): ObjectStatus {
  return {
    endpoint: withoutNulls(endpoint),
    readyNodes: `${machines.filter(({ node }) => node === "Ready").length}/${machines.length}`,
    machines: machines
      .toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }))
      .slice(0, MOST_MACHINES)
      .map(({ name, pool, id, state, node, address, version, fault }) =>
        withoutNulls({ name, pool, id, state, node, address, version, fault: fault && clipped(fault) }),
      ),
  };
}

export function changesStatus(changes: readonly Change[]): ObjectStatus {
  const rows = folded(changes)
    .slice(0, MOST_CHANGES)
    .map((change) => {
      const { action, kind, name, summary } = change;
      const details = detailsOf(change)
        .slice(0, MOST_DETAILS)
        .map(({ text, diff }) => clipped([text, ...diff].join("\n")));
      return {
        ...withoutNulls({ action, kind, name, summary: summary && clipped(summary) }),
        ...(details.length > 0 && { details }),
      };
    });
  return { changes: rows };
}

export function problemsStatus(problems: readonly Problem[]): ObjectStatus {
  const shown = problems.slice(0, MOST_PROBLEMS).map(({ severity, code, message, hint, path }) => ({
    severity,
    code,
    message: clipped(message),
    hint: clipped(hint),
    field: path && clipped(fieldName(path)),
  }));
  return { problems: shown.length > 0 ? shown : undefined };
}

export function timestamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, "");
}

/** A cloud's words can be of any length, and an object's cannot. */
export function clipped(text: string): string {
  const short = text.length > LONGEST_MESSAGE ? `${text.slice(0, LONGEST_MESSAGE - 3)}...` : text;
  // Half a surrogate pair would come back from the API server changed, and so be written again at every reconciliation.
  return Buffer.from(short).toString();
}

function withoutNulls(fields: object): Record<string, string> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null && value !== undefined));
}
