// The parts of Kubernetes' objects that the simulation reads or writes.

export type Labels = Record<string, string>;

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Labels;
  annotations?: Labels;
  finalizers?: string[];
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean }[];
  managedFields?: { manager: string; operation: "Apply" | "Update"; fieldsType: "FieldsV1"; fieldsV1: FieldSet }[];
}

export interface FieldSet {
  [field: string]: FieldSet;
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  [field: string]: unknown;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  lastHeartbeatTime?: string;
}

export interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface Selector {
  matchLabels?: Labels;
  matchExpressions?: Requirement[];
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Node extends KubeObject {
  spec?: { providerID?: string; unschedulable?: boolean; taints?: Taint[] };
  status?: {
    conditions?: Condition[];
    addresses?: { type: string; address: string }[];
    nodeInfo?: { kubeletVersion: string; systemUUID: string };
  };
}

export interface PodSpec {
  containers: { name: string; image?: string; command?: string[]; env?: { name: string; value?: string }[] }[];
  nodeName?: string;
  nodeSelector?: Labels;
  hostNetwork?: boolean;
  tolerations?: { key?: string; operator?: string; value?: string; effect?: string }[];
  volumes?: {
    hostPath?: { path: string };
    persistentVolumeClaim?: { claimName: string };
    secret?: { secretName: string; optional?: boolean };
    configMap?: { name: string; optional?: boolean };
  }[];
  affinity?: {
    nodeAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: { nodeSelectorTerms: Selector[] } };
    podAntiAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: unknown[] };
  };
}

export interface Pod extends KubeObject {
  spec: PodSpec;
  status?: {
    phase?: string;
    conditions?: Condition[];
    containerStatuses?: unknown[];
    podIP?: string;
    podIPs?: { ip: string }[];
  };
}

export interface Service extends KubeObject {
  spec?: { type?: string; clusterIP?: string; selector?: Labels; ports?: { port: number; targetPort?: unknown }[] };
  status?: { loadBalancer?: { ingress?: { ip?: string }[] } };
}

export interface Claim extends KubeObject {
  spec?: { storageClassName?: string; volumeName?: string };
}

/** A Deployment, StatefulSet or DaemonSet. */
export interface Workload extends KubeObject {
  spec: { replicas?: number; selector: Selector; template: { metadata?: Partial<Metadata>; spec: PodSpec } };
  status?: Record<string, unknown>;
}

export interface Budget extends KubeObject {
  spec?: { selector?: Selector; minAvailable?: number | string; maxUnavailable?: number | string };
}

/** A ConfigMap or a Secret. */
export interface Data extends KubeObject {
  data?: Record<string, string>;
}

export const conditionOf = (object: Node | Pod | undefined, type: string): Condition | undefined =>
  object?.status?.conditions?.find((condition) => condition.type === type);

export const isReady = (object: Node | Pod | undefined): boolean => conditionOf(object, "Ready")?.status === "True";

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** The value at a path of keys, if there is one. */
export const dig = (value: unknown, ...path: string[]): unknown =>
  path.reduce((inner, key) => (isRecord(inner) ? inner[key] : undefined), value);

/** Kubernetes' timestamps have whole seconds. */
export const timestamp = (time: number): string => `${new Date(time).toISOString().slice(0, 19)}Z`;
