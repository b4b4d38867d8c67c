import type { Condition, KubeObject } from "../../kubernetes/api.ts";

interface Observed {
  spec?: {
    replicas?: number;
    suspend?: boolean;
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
  };
  status?: Partial<Record<Count, number>> & { phase?: string; conditions?: Condition[] };
}

type Count =
  | "observedGeneration"
  | "replicas"
  | "updatedReplicas"
  | "availableReplicas"
  | "desiredNumberScheduled"
  | "updatedNumberScheduled"
  | "numberAvailable";

/** What keeps an object from being healthy, if anything does. */
export function workloadFault(object: KubeObject): string | undefined {
  const { spec = {}, status = {} } = object as Observed;
  const conditions = Array.isArray(status?.conditions) ? status.conditions : [];
  const condition = (type: string): Condition | undefined => conditions.find((each) => each.type === type);
  const unless = (type: string, otherwise: string): string | undefined =>
    condition(type)?.status === "True" ? undefined : explain(condition(type), otherwise);

  switch (`${object.apiVersion} ${object.kind}`) {
    case "apps/v1 Deployment":
    case "apps/v1 StatefulSet": {
      const { replicas: present = 0, updatedReplicas: updated = 0, availableReplicas: ready = 0 } = status;
      if (condition("ReplicaFailure")) return explain(condition("ReplicaFailure"), "cannot create pods");
      return rollout(object, { wanted: spec.replicas ?? 1, present, updated, ready });
    }
    case "apps/v1 DaemonSet": {
      const { desiredNumberScheduled: wanted = 0, updatedNumberScheduled: updated = 0, numberAvailable = 0 } = status;
      return rollout(object, { wanted, present: wanted, updated, ready: numberAvailable });
    }
    case "batch/v1 Job":
      if (hasFailed(object)) return explain(condition("Failed"), "has failed");
      return spec.suspend ? undefined : unless("Complete", "has not finished");
    case "v1 Pod":
      return status.phase === "Succeeded" ? undefined : unless("Ready", "is not ready");
    case "apiextensions.k8s.io/v1 CustomResourceDefinition":
      return unless("Established", "is not established");
    case "apiregistration.k8s.io/v1 APIService":
      return unless("Available", "is not available");
    default:
      return condition("Ready") && unless("Ready", "is not ready");
  }
}

/** Whether it is a Job that has given up, so that waiting is of no use. */
export function hasFailed(object: KubeObject): boolean {
  const conditions = object.kind === "Job" ? (object as Observed).status?.conditions : undefined;
  return conditions?.some(({ type, status }) => type === "Failed" && status === "True") ?? false;
}

function rollout(
  object: KubeObject,
  pods: Record<"wanted" | "present" | "updated" | "ready", number>,
): string | undefined {
  const { spec, status } = object as Observed;
  const { wanted, present, updated, ready } = pods;
  if ((status?.observedGeneration ?? 0) < Number(object.metadata.generation ?? 1)) return "has not started its rollout";
  const { type, rollingUpdate } = spec?.updateStrategy ?? {};
  const heldBack = type === "OnDelete" ? Number.POSITIVE_INFINITY : (rollingUpdate?.partition ?? 0);
  if (updated + heldBack < Math.max(wanted, present)) {
    return `has ${updated} of ${Math.max(wanted, present)} pods up to date`;
  }
  return ready < wanted ? `has ${ready} of ${wanted} pods ready` : undefined;
}

function explain(condition: Condition | undefined, what: string): string {
  const why = condition?.message || condition?.reason;
  return why ? `${what} (${why})` : what;
}
