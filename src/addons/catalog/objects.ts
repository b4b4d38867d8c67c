// Small pieces for building Kubernetes objects and for adjusting other people's.
import { failure } from "../../base/problems.ts";
import type { KubeObject } from "../../kubernetes/api.ts";

export const SYSTEM = "kube-system";
/** On a pod template: a digest of what the pods read only when they start, so that a change rolls them. */
const CHECKSUM = "davit.dev/checksum";
export const UNINITIALIZED = { key: "node.cloudprovider.kubernetes.io/uninitialized", operator: "Exists" };
export const CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane";

export interface Container {
  name: string;
  args?: string[];
  env?: { name: string; value?: string; valueFrom?: object }[];
}

export interface PodTemplate {
  metadata?: { annotations?: Record<string, string> };
  spec: { containers: Container[]; initContainers?: Container[]; tolerations?: object[] };
}

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

export function allow(group: string, resources: string, verbs: string): PolicyRule {
  return { apiGroups: [group], resources: resources.split(" "), verbs: verbs.split(" ") };
}

export function serviceAccount(name: string): { object: KubeObject; subject: object } {
  const metadata = { name, namespace: SYSTEM };
  return {
    object: { apiVersion: "v1", kind: "ServiceAccount", metadata },
    subject: { kind: "ServiceAccount", ...metadata },
  };
}

/** A role and its binding: in one namespace, or else for the whole cluster. */
export function grant(name: string, subject: object, rules: PolicyRule[], namespace?: string): KubeObject[] {
  const apiGroup = "rbac.authorization.k8s.io";
  const kind = namespace ? "Role" : "ClusterRole";
  const head = () => ({ apiVersion: `${apiGroup}/v1`, metadata: { name, ...(namespace && { namespace }) } });
  return [
    { ...head(), kind, rules },
    { ...head(), kind: `${kind}Binding`, roleRef: { apiGroup, kind, name }, subjects: [subject] },
  ];
}

export function secret(name: string, namespace: string, files: Readonly<Record<string, string>>): KubeObject {
  // Not stringData: server-side apply could then never remove a key.
  const data = Object.entries(files).map(([key, text]) => [key, Buffer.from(text).toString("base64")]);
  return { apiVersion: "v1", kind: "Secret", metadata: { name, namespace }, data: Object.fromEntries(data) };
}

interface Workload {
  name: string;
  namespace?: string;
  checksum?: string;
  spec?: object;
  pod: object;
}

export function workload(kind: "Deployment" | "DaemonSet", settings: Workload): KubeObject {
  const { name, namespace = SYSTEM, checksum, spec, pod } = settings;
  const labels = () => ({ "app.kubernetes.io/name": name });
  const metadata = { labels: labels(), ...(checksum && { annotations: { [CHECKSUM]: checksum } }) };
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name, namespace, labels: labels() },
    spec: { ...spec, selector: { matchLabels: labels() }, template: { metadata, spec: pod } },
  };
}

/** One object of a release's manifest, to adjust in place. */
export function objectIn(objects: readonly KubeObject[], kind: string, name: string): KubeObject {
  const found = objects.find((each) => each.kind === kind && each.metadata.name === name);
  if (found) return found;
  throw failure("manifest-unexpected", `The CNI's manifest has no ${kind} ${name}, which Davit has to adjust.`, {
    hint: "Use the file that `davit export artifacts` lists, or set `cni: none` and list yours in `addons.manifests`.",
    path: ["spec", "addons", "cni"],
  });
}

export function podTemplateOf(object: KubeObject): PodTemplate {
  return (object.spec as { template: PodTemplate }).template;
}

export function setEnv(container: Container, variables: Readonly<Record<string, string>>): void {
  const others = (container.env ?? []).filter(({ name }) => !(name in variables));
  container.env = [...others, ...Object.entries(variables).map(([name, value]) => ({ name, value }))];
}

export function setChecksum(template: PodTemplate, checksum: string): void {
  template.metadata = {
    ...template.metadata,
    annotations: { ...template.metadata?.annotations, [CHECKSUM]: checksum },
  };
}
