// What installs the operator. Pure.
import { allow, grant as grantTo, type PolicyRule } from "../addons/catalog/objects.ts";
import type { KubeObject } from "../kubernetes/api.ts";
import { customResourceDefinition } from "./crd.ts";
import { hostPolicy } from "./hosts.ts";
import { CRD, GROUP, NEVER_PRUNED, OPERATOR, PLURAL, PROTECTED } from "./names.ts";
import { DEFAULTS, flagsOf, type Settings } from "./settings.ts";
import { storeNamespace, storeNamespaceObject } from "./store.ts";

const ADMISSION = "admissionregistration.k8s.io/v1";
const PORT = 8080;
const labels = { "app.kubernetes.io/name": OPERATOR };

const FOR_CLUSTERS = [
  allow(GROUP, PLURAL, "get list watch patch"),
  allow(GROUP, `${PLURAL}/status`, "patch"),
  allow("", "secrets", "get list create update delete"),
  allow("", "configmaps", "get create update delete"),
  allow("", "events", "create"),
];
const FOR_CRD = [{ ...allow("apiextensions.k8s.io", "customresourcedefinitions", "get"), resourceNames: [CRD] }];
const FOR_MAKING_STORES = [allow("", "namespaces", "get create")];
const FOR_ONE_STORE = [allow("", "namespaces", "get"), allow("", "secrets", "get list create update delete")];
const FOR_HOSTING = [
  allow("", "namespaces", "get create update delete"),
  allow("", "secrets", "get create patch delete"),
  allow("apps", "deployments", "get create patch delete"),
];
const FOR_ELECTION = [
  allow("coordination.k8s.io", "leases", "create"),
  { ...allow("coordination.k8s.io", "leases", "get update"), resourceNames: [OPERATOR] },
];

export function operatorManifests({ image, ...given }: Partial<Settings> & { image: string }): KubeObject[] {
  const settings = { ...DEFAULTS, ...given };
  const { namespace, watchNamespace, hosted } = settings;
  // A bad rule should fail here, not in the pod.
  hostPolicy(settings);

  const account = { kind: "ServiceAccount", name: OPERATOR, namespace };
  const grant = (name: string, rules: PolicyRule[], within?: string): KubeObject[] =>
    grantTo(name, account, rules, within).map((each) => ({ ...each, metadata: { ...each.metadata, labels } }));

  const security = { "pod-security.kubernetes.io/enforce": "restricted" };
  // An operator for some namespaces may make none, so their stores are made here.
  const forTenant = (tenant: string): KubeObject[] => [
    ...grant(OPERATOR, FOR_CLUSTERS, tenant),
    storeNamespaceObject(tenant),
    ...grant(`${OPERATOR}-store`, FOR_ONE_STORE, storeNamespace(tenant)),
  ];
  const objects = [
    customResourceDefinition(),
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels: security, annotations: NEVER_PRUNED } },
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: OPERATOR, namespace, labels } },
    ...(watchNamespace.length > 0
      ? [...new Set(watchNamespace)].flatMap(forTenant)
      : grant(OPERATOR, [...FOR_CLUSTERS, ...FOR_MAKING_STORES])),
    // After the stores, since `kubectl delete -f` goes in this order too.
    ...storeProtection(),
    // Several operators in one cluster each need a binding of their own.
    ...grant(`${OPERATOR}-crd-${namespace}`, FOR_CRD),
    ...grant(`${OPERATOR}-election`, FOR_ELECTION, namespace),
    ...(hosted === "none" ? [] : grant(`${OPERATOR}-hosting`, FOR_HOSTING)),
    deployment(image, settings),
  ];
  // Without shared parts, which YAML would print as aliases.
  return JSON.parse(JSON.stringify(objects));
}

/** Has the API server refuse to delete a store's namespace. */
function storeProtection(): KubeObject[] {
  const metadata = { name: "davit-stores", labels, annotations: NEVER_PRUNED };
  const matchConstraints = {
    objectSelector: { matchLabels: { [PROTECTED]: "true" } },
    resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["DELETE"], resources: ["namespaces"] }],
  };
  const message = `This namespace holds clusters' keys and backups. To delete them, first remove its label ${PROTECTED}.`;
  return [
    {
      apiVersion: ADMISSION,
      kind: "ValidatingAdmissionPolicy",
      metadata,
      spec: { matchConstraints, validations: [{ expression: "false", message }] },
    },
    {
      apiVersion: ADMISSION,
      kind: "ValidatingAdmissionPolicyBinding",
      metadata,
      spec: { policyName: metadata.name, validationActions: ["Deny"] },
    },
  ];
}

function deployment(image: string, settings: Settings): KubeObject {
  const probe = (path: string): object => ({ httpGet: { path, port: "http" }, timeoutSeconds: 5 });
  const container = {
    name: "operator",
    image,
    args: ["operator", `--listen=:${PORT}`, ...flagsOf(settings)],
    env: [{ name: "XDG_CACHE_HOME", value: "/tmp/cache" }],
    ports: [{ name: "http", containerPort: PORT }],
    livenessProbe: { ...probe("/healthz"), failureThreshold: 6 },
    readinessProbe: probe("/readyz"),
    resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "1Gi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    volumeMounts: [{ name: "tmp", mountPath: "/tmp" }],
  };
  const pod = {
    serviceAccountName: OPERATOR,
    enableServiceLinks: false,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 65532,
      runAsGroup: 65532,
      seccompProfile: { type: "RuntimeDefault" },
    },
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: "kubernetes.io/hostname",
        whenUnsatisfiable: "ScheduleAnyway",
        labelSelector: { matchLabels: labels },
      },
    ],
    containers: [container],
    volumes: [{ name: "tmp", emptyDir: { sizeLimit: "1Gi" } }],
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: OPERATOR, namespace: settings.namespace, labels },
    spec: { replicas: 2, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
  };
}
