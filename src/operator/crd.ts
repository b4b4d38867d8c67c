import { valueAt } from "../base/data.ts";
import type { KubeObject } from "../kubernetes/api.ts";
import { IMMUTABLE } from "../preflight/immutable.ts";
import { clusterSchema, KIND } from "../spec/cluster.ts";
import { CRD, GROUP, NEVER_PRUNED, PLURAL, SINGULAR, VERSION } from "./names.ts";
import { statusSchema } from "./status.ts";
import { type Structural, structural } from "./structural.ts";

const READY = '.status.conditions[?(@.type=="Ready")]';
const COLUMNS = [
  { name: "Ready", jsonPath: `${READY}.status` },
  { name: "Reason", jsonPath: `${READY}.reason` },
  { name: "Version", jsonPath: ".status.version" },
  { name: "Nodes", jsonPath: ".status.readyNodes" },
  { name: "Endpoint", jsonPath: ".status.endpoint.url" },
  { name: "Age", jsonPath: ".metadata.creationTimestamp", type: "date" },
  { name: "Message", jsonPath: `${READY}.message`, priority: 1 },
];

/** Left out of the schema, the key would be dropped, and half a cluster taken for the whole. */
const EXTENDS = {
  type: "string",
  description: "Not allowed: the operator reads no file.",
  "x-kubernetes-validations": [
    { rule: "false", message: "the operator reads no file; apply what `davit validate FILE --print` prints" },
  ],
};

export function customResourceDefinition(): KubeObject {
  const spec = structural(clusterSchema.shape.spec, { lenient: true });
  // Until the operator has seen an object, Flux must not take its empty status for health.
  const status = { ...structural(statusSchema, { lenient: false }), default: { observedGeneration: -1 } };
  const metadata = {
    type: "object",
    properties: { name: { type: "string", maxLength: clusterSchema.shape.metadata.shape.name.maxLength } },
  };
  const openAPIV3Schema = {
    description: "A Kubernetes cluster on OpenStack.",
    type: "object",
    required: ["spec"],
    properties: { apiVersion: { type: "string" }, kind: { type: "string" }, extends: EXTENDS, metadata, spec, status },
    "x-kubernetes-validations": IMMUTABLE.flatMap((field) => immutable(spec, field)),
  };
  const version = {
    name: VERSION,
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: COLUMNS.map((column) => ({ type: "string", ...column })),
    schema: { openAPIV3Schema },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: CRD, annotations: NEVER_PRUNED },
    spec: {
      group: GROUP,
      scope: "Namespaced",
      names: { kind: KIND, plural: PLURAL, singular: SINGULAR, shortNames: ["davit"] },
      versions: [version],
    },
  };
}

/** A mistake can be corrected until the cluster is up, and writing out a default is no change. */
function immutable(spec: Structural, field: string): object[] {
  const steps = field.split(".");
  const node = steps.reduce((parent, step) => (parent.properties as Record<string, Structural>)[step] ?? {}, spec);
  // A ref has no one type, which hides it from CEL. Preflight refuses a change to those.
  if (((node.items as Structural | undefined) ?? node)["x-kubernetes-preserve-unknown-fields"]) return [];

  const defaults: unknown = clusterSchema.shape.spec.parse({ kubernetes: { version: "v1.0.0" } });
  const fallback = valueAt(defaults, ...steps);
  const same = node.type === "array" ? [[], [""], fallback] : ["", fallback];
  // CEL's optional fields would be shorter, but the API server cannot estimate their cost.
  const has = (root: string): string =>
    steps.map((_, index) => `has(${root}.spec.${steps.slice(0, index + 1).join(".")})`).join(" && ");
  const isDefault = (root: string): string =>
    [
      `!(${has(root)})`,
      ...same.flatMap((value) => (value === undefined ? [] : `${root}.spec.${field} == ${JSON.stringify(value)}`)),
    ].join(" || ");
  const kept = `(${isDefault("self")}) ? (${isDefault("oldSelf")}) : (${has("oldSelf")} && self.spec.${field} == oldSelf.spec.${field})`;
  return [
    {
      rule: `!oldSelf.?status.?established.orValue(false) || (${kept})`,
      message: "cannot change on a cluster that exists",
      fieldPath: `.spec.${field}`,
      reason: "FieldValueForbidden",
    },
  ];
}
