// A plan for whoever may only look, such as the job that checks a pull request.

import { listed } from "../base/listed.ts";
import { note, type Problem } from "../base/problems.ts";
import type { Context } from "../cluster/context.ts";
import type { InputDigests } from "../cluster/input-digest.ts";
import { assumeHealthy, guessRecord } from "../cluster/keyless.ts";
import { locate } from "../cluster/observe.ts";
import type { Options, PlanOptions } from "../cluster/options.ts";
import { type Anchor, listAnchors } from "../resources/anchor.ts";
import { type Draft, draftPlan, observeThrough } from "../runner/propose.ts";
import type { ClusterSource } from "../spec/source.ts";
import type { Store } from "../store/store.ts";
import { previewing } from "./commands.ts";
import { openView, orUnseen } from "./viewer.ts";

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
    ? { source, anchor, keyless: true, ...(await guessRecord(context, source, anchor)) }
    : await locate(context, source, { claims: [] });
  const { observed: seen, file } = await observeThrough(context, known, "no");
  const isRunning = anchor?.phase === "initialised";
  const view =
    isRunning && viewerKubeconfig !== undefined ? await openView(context, viewerKubeconfig, seen) : undefined;
  const observed = isRunning ? { ...assumeHealthy(seen, view?.nodes), api: view?.api ?? seen.api } : seen;
  const command = previewing(until);
  const planners = command.planners.map(orUnseen);
  const draft = await draftPlan(context, observed, file, { ...command, planners, withoutClusterKey: true });
  const problems = [
    ...draft.plan.problems,
    ...(view?.problems ?? []),
    anchor ? leftOut(view !== undefined) : await describeNeighbours(context),
    ...(until === undefined || until === "ready" ? unreadFiles(source, draft.inputs) : []),
  ];
  // What was only assumed is not shown as known.
  const machines = draft.plan.machines.map((each) =>
    each.id ? { ...each, node: "Unknown" as const, etcd: each.etcd && ("unknown" as const) } : each,
  );
  return { ...draft, plan: { ...draft.plan, problems, machines } };
}

/** The job that plans need not hold a hosted controller's files. */
function unreadFiles({ cluster }: ClusterSource, inputs: InputDigests): Problem[] {
  const { cloudController, controller } = cluster.spec.addons;
  if (cloudController !== "hosted") return [];
  const { kubeconfig, openVPN } = controller.hosted;
  const unread = [
    ...(kubeconfig && !inputs.management ? ["kubeconfig"] : []),
    ...(openVPN && !inputs.openVPN ? ["OpenVPN files"] : []),
  ];
  if (unread.length === 0) return [];
  const message = `This plan and its hash leave out the hosted controller's ${unread.join(" and ")}, which cannot be read here.`;
  return [note("plan-partial", message, { hint: "To cover them, save the plan where they can be read." })];
}

/** Only the record knows which file made which cluster. */
async function describeNeighbours({ os, name }: Context): Promise<Problem> {
  const others = (await listAnchors(os)).map((each) => each.name);
  const beside = others.length > 0 ? ` beside ${listed(others)}, which all keep running` : "";
  return note(
    "plan-partial",
    `This plan creates a new cluster, ${name}${beside}. A read-only plan cannot tell whether this file was applied before under another name.`,
    {
      hint: "If the file is meant for a cluster that exists, check `metadata.name` and `cloud`.",
    },
  );
}

function leftOut(hasViewer: boolean): Problem {
  const parts = [
    ...(hasViewer
      ? ["Secrets, the settings of the cloud controller and CSI, and fields removed from add-ons"]
      : ["add-ons", "labels and taints", "the pods that a drain would evict"]),
    "the machines' health",
    "the cluster's credential",
    "backups",
    "edits to `contentFrom` files or passwords",
    "whether it reverts someone else's change",
    "checks that need the store, such as for immutable fields",
  ];
  return note("plan-partial", `This plan leaves out: ${parts.join("; ")}.`, {
    hint: hasViewer
      ? "A plan with the store shows everything."
      : "Add --viewer-kubeconfig to see add-ons, labels, taints and pods. A plan with the store shows everything.",
  });
}
