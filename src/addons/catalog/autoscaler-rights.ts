// What the autoscaler and the provider may do in the cluster. Neither can read a Secret.
import type { KubeObject } from "../../kubernetes/api.ts";
import { RETIRED } from "../../kubernetes/retired.ts";
import { groupsOfToken } from "../../kubernetes/tokens.ts";
import { joinerRules } from "./joiner-policy.ts";
import { allow, grant, type PolicyRule, SYSTEM } from "./objects.ts";

export const AUTOSCALER_USER = "davit:autoscaler";
export const PROVIDER_USER = "davit:autoscaler-provider";
export const BOUNDS = "davit-autoscaler-bounds";

const RBAC = "rbac.authorization.k8s.io";
const CERTIFICATES = "certificates.k8s.io";
const READ = "get list watch";
const JOINERS = Buffer.from(groupsOfToken({ delegated: true })).toString("base64");

export interface ProviderNeeds {
  /** How the workers' names start. */
  stems: string[];
  /** How the ids of its join tokens start, and no other's. */
  idPrefix: string;
  /** Some workers have secret files. */
  parcels: boolean;
  signedKubeletCertificates: boolean;
}

const user = (name: string): object => ({ apiGroup: RBAC, kind: "User", name });
const only = (rule: PolicyRule, ...resourceNames: string[]): PolicyRule => ({ ...rule, resourceNames });

export function autoscalerRights(needs: ProviderNeeds): KubeObject[] {
  const joining = { apiGroups: [CERTIFICATES], operations: ["CREATE"], resources: ["certificatesigningrequests"] };
  const joiners = policy("davit-autoscaler-joiners", joining, joinerRules(needs.stems));
  return [...joiners, ...providerPolicy(needs), ...providerRoles(needs), ...autoscalerRoles()];
}

function autoscalerRoles(): KubeObject[] {
  return [
    ...grant(AUTOSCALER_USER, user(AUTOSCALER_USER), [
      allow("", "nodes", `${READ} update`),
      allow("", "namespaces pods services replicationcontrollers persistentvolumeclaims persistentvolumes", READ),
      allow("", "pods/eviction", "create"),
      allow("", "events", "create patch"),
      allow("apps", "daemonsets replicasets statefulsets", READ),
      allow("batch", "jobs", READ),
      allow("policy", "poddisruptionbudgets", READ),
      allow("storage.k8s.io", "storageclasses csinodes csidrivers csistoragecapacities volumeattachments", READ),
      allow("resource.k8s.io", "deviceclasses resourceclaims resourceslices", READ),
    ]),
    ...grant(
      AUTOSCALER_USER,
      user(AUTOSCALER_USER),
      [
        allow("", "configmaps", "create list watch"),
        only(allow("", "configmaps", "get update delete"), "cluster-autoscaler-status"),
        allow("coordination.k8s.io", "leases", "create"),
        only(allow("coordination.k8s.io", "leases", "get update"), "cluster-autoscaler"),
      ],
      SYSTEM,
    ),
  ];
}

function providerRoles({ parcels, signedKubeletCertificates }: ProviderNeeds): KubeObject[] {
  const approving = [
    allow(CERTIFICATES, "certificatesigningrequests", "list"),
    allow(CERTIFICATES, "certificatesigningrequests/approval", "update"),
    only(allow(CERTIFICATES, "signers", "approve"), "kubernetes.io/kubelet-serving"),
  ];
  return [
    ...grant(PROVIDER_USER, user(PROVIDER_USER), [
      allow("", "nodes", "get list patch delete"),
      allow("", "persistentvolumes", "list"),
      ...(signedKubeletCertificates ? approving : []),
    ]),
    ...grant(
      PROVIDER_USER,
      user(PROVIDER_USER),
      [
        allow("", "secrets", "create"),
        // A ticket opens its machine's parcel, which the provider itself may not read.
        allow(RBAC, "roles", `list create delete${parcels ? " escalate bind" : ""}`),
        allow(RBAC, "rolebindings", "create"),
        only(allow("", "configmaps", "get create patch"), RETIRED),
        only(allow("", "configmaps", "get"), BOUNDS),
      ],
      SYSTEM,
    ),
  ];
}

/** RBAC cannot say which Secrets and Roles may be made. This does, and refuses whatever else those rights would allow. */
function providerPolicy({ stems, idPrefix }: ProviderNeeds): KubeObject[] {
  const named = (prefix: string): string => `variables.name.matches('^${prefix}-${idPrefix}[a-z0-9]{5}$')`;
  const worker = `(${stems.join("|")})-[0-9]+$`;
  const ticketRule = `has(rule.resourceNames) && rule.verbs.all(verb, verb in ['get', 'delete']) && (
    rule.resources == ['secrets'] && rule.resourceNames == ['davit-parcel-' + variables.id] ||
    rule.resources == ['roles'] && rule.resourceNames == [variables.name])`;
  const allowed = {
    secrets: `${named("davit-parcel")} && object.type == 'davit.dev/parcel' ||
      ${named("bootstrap-token")} && object.type == 'bootstrap.kubernetes.io/token' &&
      object.data['auth-extra-groups'] == '${JOINERS}'`,
    roles: `${named("davit-join")} && (object == null || object.rules.all(rule, ${ticketRule}))`,
    rolebindings: `${named("davit-join")} && object.roleRef.kind == 'Role' && object.roleRef.name == variables.name &&
      object.subjects.all(subject, subject.kind == 'User' && subject.name == 'system:bootstrap:' + variables.id)`,
    nodes: `variables.name.matches('^${worker}')`,
    certificatesigningrequests: `oldObject.spec.username.matches('^system:node:${worker}')`,
  };
  const resources = [...Object.keys(allowed), "certificatesigningrequests/approval"];
  const writing = { apiGroups: ["", RBAC, CERTIFICATES], operations: ["*"], resources };
  return policy("davit-autoscaler-provider", writing, {
    matchConditions: [{ name: "provider", expression: `request.userInfo.username == '${PROVIDER_USER}'` }],
    variables: [
      { name: "name", expression: "object == null ? oldObject.metadata.name : object.metadata.name" },
      { name: "id", expression: "variables.name.substring(variables.name.size() - 6)" },
    ],
    validations: Object.entries(allowed).map(([resource, expression]) => ({
      expression: `request.resource.resource != '${resource}' || (${expression.replace(/\s+/g, " ")})`,
      message: `The autoscaler's provider may write only the ${resource} of its own workers.`,
      reason: "Forbidden",
    })),
  });
}

function policy(name: string, requests: object, rules: object): KubeObject[] {
  const apiVersion = "admissionregistration.k8s.io/v1";
  const resourceRules = [{ ...requests, apiVersions: ["*"], scope: "*" }];
  const matchConstraints = { matchPolicy: "Equivalent", namespaceSelector: {}, objectSelector: {}, resourceRules };
  const spec = { failurePolicy: "Fail", matchConstraints, ...rules };
  return [
    { apiVersion, kind: "ValidatingAdmissionPolicy", metadata: { name }, spec },
    {
      apiVersion,
      kind: "ValidatingAdmissionPolicyBinding",
      metadata: { name },
      spec: { policyName: name, validationActions: ["Deny"] },
    },
  ];
}
