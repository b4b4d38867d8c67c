// What a read-only plan learns from Kubernetes, and what it says when it may not look.

import { failure, type Problem, warning } from "../base/problems.ts";
import type { APIState } from "../cluster/api-state.ts";
import type { ClusterConnection } from "../cluster/connection.ts";
import type { Context } from "../cluster/context.ts";
import type { Observed } from "../cluster/observe.ts";
import type { ClusterReader, Planner } from "../cluster/task.ts";
import { connectKubernetes } from "../kubernetes/connect.ts";
import { hasStatus } from "../kubernetes/errors.ts";
import { kubeconfigFromText } from "../kubernetes/kubeconfig.ts";
import { listNodes, type Node } from "../kubernetes/nodes.ts";
import { addonsWithoutKeys, VIEWER_HINT } from "../tasks/addons.ts";
import { updateCoreImages } from "../tasks/core-images.ts";
import { spreadDNS } from "../tasks/coredns.ts";
import { moveLocalEndpoints } from "../tasks/handover.ts";
import { revertKubeadmConfig } from "../tasks/kubeadm-config.ts";
import { approveCertificates } from "../tasks/kubelet-certificates.ts";
import { rollout } from "../tasks/rollout.ts";
import { taintNodes } from "../tasks/taints.ts";

/** What each planner asks Kubernetes for. */
const SUBJECTS = new Map<Planner, string>([
  [addonsWithoutKeys.planner, "add-ons"],
  [approveCertificates, "the kubelets' certificates"],
  [moveLocalEndpoints, "the pods that must move to the workers with their Services"],
  [revertKubeadmConfig, "kubeadm's ConfigMap"],
  [rollout, "the pods and local volumes that a drain would lose"],
  [spreadDNS, "the spread of CoreDNS"],
  [taintNodes, "the pods that a taint would evict"],
  [updateCoreImages, "the images of kube-proxy and CoreDNS"],
]);

export interface ViewerReading {
  api: APIState;
  nodes?: Node[];
  problems: Problem[];
}

export async function openView(
  { clock, env, signal, options, defer }: Context,
  text: string,
  seen: Observed,
): Promise<ViewerReading> {
  const access = await kubeconfigFromText(text, { clock, env });
  const kubernetes = connectKubernetes({ ...access, clock, signal, allowHost: options.http?.allowHost });
  defer(() => kubernetes.close());
  // Planners read only `kubernetes` of a connection.
  const api: APIState = { state: "up", connection: { kubernetes } as ClusterConnection };
  try {
    const nodes = await listNodes(kubernetes);
    checkSameCluster(seen, nodes);
    return { api, nodes, problems: [] };
  } catch (thrown) {
    const subject = "labels, taints, local volumes, and the check that the viewer's kubeconfig is this cluster's";
    return { api, problems: [refused(subject, thrown)] };
  }
}

/** What the viewer may not read must not hide what the cloud alone tells, so the planner is asked again without it. */
export function orUnseen(planner: Planner): Planner {
  return async (desired, observed, read) => {
    try {
      return await planner(desired, observed, read);
    } catch (thrown) {
      const problems = [refused(SUBJECTS.get(planner) ?? "a part that needs access to Kubernetes", thrown)];
      const unseen: ClusterReader = {
        context: read.context,
        observed: { ...observed, api: { state: "notAsked" } },
        once: (work, ...rest) => work(unseen, ...rest),
      };
      return [...(await planner(desired, unseen.observed, unseen)), { changes: [], problems, run: async () => {} }];
    }
  };
}

/** Anything but a 403 is thrown on. */
function refused(subject: string, thrown: unknown): Problem {
  if (!hasStatus(thrown, 403)) throw thrown;
  return warning("plan-partial", `This plan also leaves out ${subject}. ${thrown.message}`, { hint: VIEWER_HINT });
}

function checkSameCluster({ record, machines }: Observed, nodes: Node[]): void {
  if (nodes.length === 0 || nodes.some(({ name }) => machines.some(({ machine }) => machine.name === name))) return;
  const message = `The viewer's kubeconfig is for a cluster that has none of the machines of ${record.name}.`;
  throw failure("kubeconfig-invalid", message, { hint: "Give the kubeconfig of this cluster." });
}
