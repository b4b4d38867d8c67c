// A plan for whoever may only look, such as the job that checks a pull request.

import { listed } from "../base/listed.ts";
import { DavitError, failure, note, type Problem } from "../base/problems.ts";
import type { APIState } from "../cluster/api-state.ts";
import type { ClusterConnection } from "../cluster/connection.ts";
import type { Context } from "../cluster/context.ts";
import { assumeHealthy, guessRecord } from "../cluster/keyless.ts";
import { locate, type Observed } from "../cluster/observe.ts";
import type { Options, PlanOptions } from "../cluster/options.ts";
import type { Planner } from "../cluster/task.ts";
import { connectKubernetes, type Kubernetes } from "../kubernetes/connect.ts";
import { kubeconfigFromText } from "../kubernetes/kubeconfig.ts";
import { listNodes, type Node } from "../kubernetes/nodes.ts";
import { type Anchor, listAnchors } from "../resources/anchor.ts";
import { type Draft, draftPlan, observeThrough } from "../runner/propose.ts";
import type { ClusterSource } from "../spec/source.ts";
import type { Store } from "../store/store.ts";
import { previewing } from "./commands.ts";

export interface ReadOnlyOptions extends Pick<PlanOptions, "until">, Options {
  /** As text: the kubeconfig of someone who may view the cluster. */
  viewerKubeconfig?: string;
}

const NO_STORE: Store = {
  location: "no store",
  read: async () => undefined,
  entries: async () => [],
  clusterIDs: async () => [],
  write: () => Promise.reject(new Error("A read-only plan may not write")),
  remove: () => Promise.reject(new Error("A read-only plan may not write")),
};

export function withoutStore<Given extends Options>(options: Given): Given {
  return { ...options, state: NO_STORE };
}

export async function draftReadOnly(
  context: Context,
  source: ClusterSource,
  anchor: Anchor | undefined,
  { until, viewerKubeconfig }: ReadOnlyOptions,
): Promise<Draft> {
  const known = anchor
    ? { source, anchor, ...(await guessRecord(context, source, anchor)) }
    : await locate(context, source, { claims: [] });
  const { observed: seen, file } = await observeThrough(context, known, "no");
  const isRunning = anchor?.phase === "initialised";
  const viewer = isRunning && viewerKubeconfig ? await connectViewer(context, viewerKubeconfig) : undefined;
  const refused: string[] = [];
  const unlessForbidden = (thrown: unknown): never[] => {
    if (!(thrown instanceof DavitError) || thrown.code !== "kubernetes-forbidden") throw thrown;
    refused.push(thrown.message);
    return [];
  };

  const nodes = viewer && (await listNodes(viewer).catch(unlessForbidden));
  if (nodes) checkSameCluster(seen, nodes);
  // Planners read only `kubernetes` of a connection.
  const api: APIState = viewer ? { state: "up", connection: { kubernetes: viewer } as ClusterConnection } : seen.api;
  const observed = isRunning ? { ...assumeHealthy(seen, nodes), api } : seen;
  const command = previewing(until);
  // What the viewer may not read must not hide what the cloud alone tells.
  const orBlind =
    (planner: Planner): Planner =>
    async (desired, seenNow, read) => {
      try {
        return await planner(desired, seenNow, read);
      } catch (thrown) {
        unlessForbidden(thrown);
        const blind = { ...seenNow, api: seen.api };
        return Promise.resolve(planner(desired, blind, { ...read, observed: blind })).catch(unlessForbidden);
      }
    };
  const planners = command.planners.map(orBlind);
  const draft = await draftPlan(context, observed, file, { ...command, planners });
  const problems = [
    ...draft.plan.problems,
    anchor ? leftOut(viewer !== undefined, refused) : await describeNeighbours(context),
  ];
  // What was only assumed is not shown as known.
  const machines = draft.plan.machines.map((each) =>
    each.id ? { ...each, node: "Unknown" as const, etcd: each.etcd && ("unknown" as const) } : each,
  );
  return { ...draft, plan: { ...draft.plan, problems, machines } };
}

async function connectViewer({ clock, signal, options, defer }: Context, text: string): Promise<Kubernetes> {
  const viewer = connectKubernetes({
    ...(await kubeconfigFromText(text, { clock })),
    clock,
    signal,
    allowHost: options.http?.allowHost,
  });
  defer(() => viewer.close());
  return viewer;
}

function checkSameCluster({ record, machines }: Observed, nodes: Node[]): void {
  if (nodes.length === 0 || nodes.some(({ name }) => machines.some(({ machine }) => machine.name === name))) return;
  throw failure(
    "kubeconfig-invalid",
    `The viewer's kubeconfig leads to a cluster that has none of the machines of ${record.name}.`,
    {
      hint: "Give the kubeconfig of this cluster.",
    },
  );
}

/** Only the record knows which file made which cluster. */
async function describeNeighbours({ os, name }: Context): Promise<Problem> {
  const others = (await listAnchors(os)).map((each) => each.name);
  const beside = others.length > 0 ? ` beside ${listed(others)}, which all keep running` : "";
  return note(
    "plan-partial",
    `This plan makes a new cluster, ${name}${beside}. It cannot tell if this file made another before.`,
    {
      hint: "If the file is meant for a cluster that exists, check `metadata.name` and `cloud`.",
    },
  );
}

function leftOut(hasViewer: boolean, refused: string[]): Problem {
  const parts = [
    ...(hasViewer
      ? ["Secrets and the settings of the cloud controller and CSI"]
      : ["add-ons", "labels and taints", "the pods that a drain would meet"]),
    "the machines' health",
    "the cluster's credential",
    "backups",
    "whose change it would undo",
    "what only the record can tell, such as a change to a field that is fixed",
  ];
  return note("plan-partial", [`This plan leaves out: ${parts.join("; ")}.`, ...new Set(refused)].join("\n"), {
    hint: hasViewer
      ? "A plan with the store shows everything."
      : "--viewer-kubeconfig adds the first three, and a plan with the store shows everything.",
  });
}
