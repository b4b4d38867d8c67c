// One cluster's objects in the management cluster.

import { withManagement } from "../addons/hosted/management.ts";
import { failure } from "../base/problems.ts";
import { didYouMean } from "../base/suggest.ts";
import type { WriteOptions } from "../cluster/options.ts";
import { CLUSTER_LABEL } from "../interop/clusterapi/names.ts";
import { textAt } from "../interop/data.ts";
import { fromBase64, type KubeObject } from "../kubernetes/api.ts";
import type { Kubernetes } from "../kubernetes/connect.ts";
import { ignoring } from "../kubernetes/errors.ts";
import { kubeconfigFromText, loadKubeconfig } from "../kubernetes/kubeconfig.ts";
import { path } from "../openstack/service.ts";

export interface ManagementOptions extends WriteOptions {
  /** In place of `managementKubeconfig`: its path. Only then may it name files and credential plugins. */
  managementKubeconfigFile?: string;
  /** Of the Cluster. Default: the one that it was adopted from, then the kubeconfig's. */
  namespace?: string;
}

export interface Management {
  kubernetes: Kubernetes;
  namespace: string;
}

export interface LiveObject extends KubeObject {
  metadata: KubeObject["metadata"] & {
    finalizers?: string[];
    deletionTimestamp?: string;
    ownerReferences?: { kind: string; name: string }[];
  };
}

export interface ClusterObjects {
  cluster: LiveObject;
  /** Those that a controller acts on, each before its owner. The Cluster is the last. */
  members: LiveObject[];
  /** The templates and ORC Images of the namespace, which other clusters may use too. */
  shared: LiveObject[];
}

const CORE = "cluster.x-k8s.io";
const INFRASTRUCTURE = `infrastructure.${CORE}`;
const BOOTSTRAP = `bootstrap.${CORE}`;

const MEMBERS = {
  OpenStackServer: INFRASTRUCTURE,
  OpenStackMachine: INFRASTRUCTURE,
  KubeadmConfig: BOOTSTRAP,
  Machine: CORE,
  MachineHealthCheck: CORE,
  MachineSet: CORE,
  MachineDeployment: CORE,
  MachinePool: CORE,
  KubeadmControlPlane: `controlplane.${CORE}`,
  OpenStackCluster: INFRASTRUCTURE,
};
const SHARED = {
  OpenStackMachineTemplate: INFRASTRUCTURE,
  KubeadmConfigTemplate: BOOTSTRAP,
  Image: "openstack.k-orc.cloud",
};
/** The newest that is served needs no conversion webhook. OpenStackServer and ORC have only the last. */
const VERSIONS = ["v1beta2", "v1beta1", "v1alpha1"];

export async function inManagement<Value>(
  options: ManagementOptions,
  work: (management: Management) => Promise<Value>,
): Promise<Value> {
  const { managementKubeconfig: text, managementKubeconfigFile: file, env = process.env, clock } = options;
  const kubeconfig = file
    ? await loadKubeconfig({ file, env, clock })
    : text && (await kubeconfigFromText(text, { env, clock }));
  if (!kubeconfig) {
    throw failure("management-kubeconfig-missing", "Davit needs the kubeconfig of the cluster that runs Cluster API.", {
      hint: "Pass --management-kubeconfig FILE.",
    });
  }
  const namespace = options.namespace ?? kubeconfig.namespace;
  return withManagement(kubeconfig, { options }, (kubernetes) => work({ kubernetes, namespace }));
}

/** Undefined if there is no such Cluster. */
export async function findCluster(management: Management, name: string): Promise<LiveObject | undefined> {
  return (await listKinds(management, { Cluster: CORE })).find(({ metadata }) => metadata.name === name);
}

export async function findObjects(management: Management, name: string): Promise<ClusterObjects | undefined> {
  const cluster = await findCluster(management, name);
  if (!cluster) return undefined;
  const [all, shared] = await Promise.all([listKinds(management, MEMBERS), listKinds(management, SHARED)]);
  const isNamedIn = (reference: string, { kind, metadata }: LiveObject): boolean =>
    textAt(cluster, "spec", reference, "kind") === kind && textAt(cluster, "spec", reference, "name") === metadata.name;
  const named = all.filter(
    (each) =>
      (textAt(each, "spec", "clusterName") || each.metadata.labels?.[CLUSTER_LABEL]) === name ||
      isNamedIn("infrastructureRef", each) ||
      isNamedIn("controlPlaneRef", each),
  );
  // An OpenStackServer copies its label from the OpenStackCluster, which may have had none.
  const members = all.filter(
    (each) => named.includes(each) || each.metadata.ownerReferences?.some((owner) => isAmong(named, owner)),
  );
  return { cluster, members: [...members, cluster], shared };
}

export function isAmong(objects: readonly LiveObject[], owner: { kind: string; name: string }): boolean {
  return objects.some(({ kind, metadata }) => kind === owner.kind && metadata.name === owner.name);
}

export async function readObjects(management: Management, name: string): Promise<ClusterObjects> {
  const found = await findObjects(management, name);
  if (found) return found;
  const everywhere = await listKinds({ ...management, namespace: "" }, { Cluster: CORE }).catch(ignoring(403));
  const elsewhere = everywhere?.find(({ metadata }) => metadata.name === name)?.metadata.namespace;
  const names = (everywhere ?? []).map(({ metadata }) => metadata.name);
  const usual = names.length > 0 ? didYouMean(name, names) : "Check --management-kubeconfig and --namespace.";
  const place = `the namespace ${management.namespace} of ${management.kubernetes.server}`;
  throw failure("object-not-found", `There is no Cluster ${name} in ${place}.`, {
    hint: elsewhere ? `Add --namespace ${elsewhere}.` : usual,
  });
}

/** A kind that is not installed has no objects. An empty namespace is all of them. */
export async function listKinds(
  { kubernetes, namespace }: Management,
  groups: Record<string, string>,
  versions = VERSIONS,
): Promise<LiveObject[]> {
  async function list([kind, group]: [string, string]): Promise<LiveObject[]> {
    for (const version of versions) {
      const apiVersion = `${group}/${version}`;
      const found = await kubernetes.list<LiveObject>(collectionOf(apiVersion, kind, namespace)).catch(ignoring(404));
      if (found) return found.map((each) => ({ ...each, apiVersion, kind }));
    }
    return [];
  }
  return (await Promise.all(Object.entries(groups).map(list))).flat();
}

function collectionOf(apiVersion: string, kind: string, namespace?: string): string {
  const scope = namespace ? path`/namespaces/${namespace}` : "";
  return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${scope}/${kind.toLowerCase()}s`;
}

export function objectPath({ apiVersion, kind, metadata }: KubeObject): string {
  return collectionOf(apiVersion, kind, metadata.namespace) + path`/${metadata.name}`;
}

/** Succeeds too if the object is gone. */
export function patchObject({ kubernetes }: Management, object: KubeObject, body: object): Promise<unknown> {
  return kubernetes.patch(objectPath(object), body).catch(ignoring(404));
}

export function describe({ kind, metadata }: KubeObject): string {
  return `${kind} ${metadata.namespace}/${metadata.name}`;
}

export function ofKind({ members }: ClusterObjects, kind: string): LiveObject[] {
  return members.filter((each) => each.kind === kind);
}

/** Undefined if the Secret or the key is missing. */
export async function readSecretKey(management: Management, name: string, key: string): Promise<string | undefined> {
  const secret = await management.kubernetes.get(collectionOf("v1", "Secret", management.namespace) + path`/${name}`);
  return fromBase64(textAt(secret, "data", key)) || undefined;
}

/** Those that Cluster API made for the cluster: its keys, its kubeconfig and each machine's user data. */
export async function listOwnSecrets({ kubernetes, namespace }: Management, name: string): Promise<LiveObject[]> {
  const filter = { labelSelector: `${CLUSTER_LABEL}=${name}`, fieldSelector: `type=${CORE}/secret` };
  const secrets = await kubernetes.list<LiveObject>(collectionOf("v1", "Secret", namespace), filter);
  return secrets.map(({ metadata }) => ({ apiVersion: "v1", kind: "Secret", metadata }));
}
