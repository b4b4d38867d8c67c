import { listed } from "../base/listed.ts";
import { failure } from "../base/problems.ts";
import { losses, shortHash } from "../cluster/changes.ts";
import type { Plan } from "../cluster/results.ts";
import { APPROVE, SINGULAR } from "./names.ts";
import type { ClusterObject } from "./object.ts";

/**
 * Throws unless the plan may go ahead. The hash changes as the work advances, and a rollout may need a repair on its
 * way, so the status keeps all that was approved until the work is done or the annotation is taken off.
 */
export function requireApproval(
  object: Pick<ClusterObject, "metadata" | "status" | "setStatus">,
  plan: Pick<Plan, "changes">,
): void {
  const { name, namespace, annotations, generation, uid } = object.metadata;
  const { approval, approvalsEnded = 0 } = object.status;
  const named = annotations?.[APPROVE]?.trim();
  const granted = named && approval?.generation === generation ? approval.losses : [];
  const lost = losses(plan.changes);
  if (lost.every((each) => granted.includes(each))) return;

  // The annotation stays behind, and must not approve later work that ends something of the same name.
  // It rests on the losses and the spec alone, since other rows come and go while a plan is held.
  const hash = shortHash([shortHash(object.status.id ?? "", ...lost), uid, generation, approvalsEnded].join());
  const approved = named === hash;
  object.setStatus({
    plan: { hash, losses: lost, approved },
    approval: { generation, losses: approved ? [...new Set([...granted, ...lost])] : granted },
  });
  if (approved) return;
  throw failure("approval-missing", `The plan ${hash} would replace or delete ${listed(lost)}.`, {
    hint: `Approve it with \`kubectl --namespace ${namespace} annotate --overwrite ${SINGULAR} ${name} ${APPROVE}=${hash}\`.`,
  });
}

/** For when the work is done. */
export function endApproval(object: Pick<ClusterObject, "status" | "setStatus">): void {
  const { approval, approvalsEnded = 0 } = object.status;
  object.setStatus({ plan: undefined, approval: undefined, ...(approval && { approvalsEnded: approvalsEnded + 1 }) });
}
