// The pods that use the API. They read its authority once, at their start, and some their token too.
import { path } from "../openstack/service.ts";
import type { Metadata } from "./api.ts";
import type { Kubernetes } from "./connect.ts";
import { ignoring } from "./errors.ts";
import { isMirror, listPods, type Pod } from "./pods.ts";

const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const KINDS = ["Deployment", "DaemonSet", "StatefulSet"];
const RESTARTED_AT = "kubectl.kubernetes.io/restartedAt";

interface Binding {
  metadata: Metadata;
  subjects?: { kind: string; name: string; namespace?: string }[];
}

interface Controller {
  metadata: Metadata;
  spec: { paused?: boolean; updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } } };
}

export interface Workload {
  kind: string;
  namespace: string;
  name: string;
}

export interface APIClient {
  pod: Pod;
  /** Not set if no change of a template would roll it. */
  workload?: Workload;
}

/** Nearly every pod is given a token, so it takes a role binding to tell those that can do something with it. */
export async function listAPIClients(k: Kubernetes): Promise<APIClient[]> {
  const [pods, workloads, ...bindings] = await Promise.all([
    listPods(k),
    listRolling(k),
    k.list<Binding>(`${RBAC}/rolebindings`),
    k.list<Binding>(`${RBAC}/clusterrolebindings`),
  ]);
  const bound = new Set(bindings.flat().flatMap(subjectsOf));
  return pods
    .filter((pod) => !isMirror(pod) && !pod.metadata.deletionTimestamp && namesOf(pod).some((name) => bound.has(name)))
    .map((pod) => ({ pod, workload: workloads.get(workloadKeyOf(pod)) }));
}

export function wasRestartedAt({ metadata }: Pod, time: string): boolean {
  return metadata.annotations?.[RESTARTED_AT] === time;
}

/** As `kubectl rollout restart` does. For the same `time` it does so once. */
export async function restartOnce(k: Kubernetes, { kind, namespace, name }: Workload, time: string): Promise<void> {
  const at = path`/apis/apps/v1/namespaces/${namespace}/${pluralOf(kind)}/${name}`;
  await k
    .patch(at, { spec: { template: { metadata: { annotations: { [RESTARTED_AT]: time } } } } })
    .catch(ignoring(404));
}

function pluralOf(kind: string): string {
  return `${kind.toLowerCase()}s`;
}

async function listRolling(k: Kubernetes): Promise<Map<string, Workload>> {
  const rolls = ({ spec: { paused, updateStrategy: strategy } }: Controller): boolean =>
    !paused && strategy?.type !== "OnDelete" && !strategy?.rollingUpdate?.partition;
  const lists = KINDS.map(async (kind) => {
    const found = await k.list<Controller>(`/apis/apps/v1/${pluralOf(kind)}`);
    return found.filter(rolls).map(({ metadata: { namespace = "", name } }) => ({ kind, namespace, name }));
  });
  return new Map(
    (await Promise.all(lists)).flat().map((each) => [`${each.kind}/${each.namespace}/${each.name}`, each]),
  );
}

/** A Deployment's ReplicaSets are named after it and their template's hash. */
function workloadKeyOf({ metadata: { namespace, ownerReferences, labels } }: Pod): string {
  const { kind, name = "" }: { kind?: string; name?: string } = ownerReferences?.find((each) => each.controller) ?? {};
  const suffix = `-${labels?.["pod-template-hash"]}`;
  const isDeployed = kind === "ReplicaSet" && name.endsWith(suffix);
  return isDeployed ? `Deployment/${namespace}/${name.slice(0, -suffix.length)}` : `${kind}/${namespace}/${name}`;
}

/** Kubernetes itself lets every service account read a few public documents. */
function subjectsOf({ metadata, subjects = [] }: Binding): string[] {
  const isBuiltIn = metadata.labels?.["kubernetes.io/bootstrapping"] === "rbac-defaults";
  return subjects
    .filter(({ kind }) => !isBuiltIn || kind !== "Group")
    .map(({ kind, name, namespace = metadata.namespace }) =>
      kind === "ServiceAccount" ? `system:serviceaccount:${namespace}:${name}` : name,
    );
}

function namesOf({ metadata: { namespace }, spec }: Pod): string[] {
  const { serviceAccountName = "default" } = spec;
  const own = `system:serviceaccount:${namespace}:${serviceAccountName}`;
  return [own, `system:serviceaccounts:${namespace}`, "system:serviceaccounts"];
}
