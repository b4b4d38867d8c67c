import { z } from "zod";
import { addons } from "./addons.ts";
import { name, text } from "./fields.ts";
import { kubernetes } from "./kubernetes.ts";
import { controlPlane, health, machine, workerPool } from "./machine.ts";
import { guard } from "./marks.ts";
import { bastion, endpoint, network } from "./network.ts";
import { backup, operator } from "./operations.ts";

export const API_VERSION = "davit.dev/v1alpha1";
export const KIND = "DavitCluster";

const spec = z.strictObject({
  cloud: guard(text.optional()).describe(
    "The clouds.yaml entry. Default: OS_CLOUD, OS_* variables, or the only entry.",
  ),
  credentialsRef: guard(z.strictObject({ name: text.describe("A Secret in the same namespace.") }).optional()).describe(
    "Under the operator: a Secret with clouds.yaml.",
  ),
  region: guard(text.optional()).describe("Default: the credentials' region, or the only one."),
  protect: guard(z.boolean().default(false)).describe("Refuse to destroy the cluster."),
  tags: z
    .array(z.string().regex(/^[^,/]{1,60}$/, "must have up to 60 characters, and no comma or slash"))
    .max(49, "must have at most 49 entries, since Nova allows 50 and one is Davit's")
    .default([])
    .describe("Tags for the cluster's resources in the cloud."),
  kubernetes: kubernetes.describe("The Kubernetes version and settings."),
  network: network.prefault({}).describe("The machines' network, and who may reach them."),
  endpoint: endpoint.prefault({}).describe("How nodes and users reach the Kubernetes API."),
  bastion: bastion.optional().describe("An SSH jump host to a private endpoint and the machines."),
  machineDefaults: machine.prefault({}).describe("Defaults for the control plane and every pool."),
  controlPlane: controlPlane.prefault({}).describe("The machines that run etcd and the API server."),
  workers: z.array(workerPool).max(500).default([]).describe("Pools of worker machines."),
  addons: addons.prefault({}).describe("What Davit installs in the cluster."),
  health: guard(health.prefault({})).describe("How long to wait for machines, and when to repair them."),
  backup: guard(backup.prefault({})).describe("Backups of etcd and the cluster's keys."),
  operator: guard(operator.prefault({})).describe("Settings that only the operator reads."),
});

/** The one schema, from which the types, the defaults, the JSON Schema and the CRD all come. */
export const clusterSchema = z.strictObject({
  apiVersion: z.literal(API_VERSION).describe("The version of this format."),
  kind: z.literal(KIND).describe("The kind of document."),
  metadata: z
    .strictObject({
      name: guard(name).describe("Unique in the project and region."),
      namespace: text.optional().describe("Under the operator: the object's namespace."),
      labels: z.record(text, z.string()).optional().describe("Metadata of this object, not of nodes."),
      annotations: z.record(text, z.string()).optional().describe("Metadata of this object, not of nodes."),
    })
    .describe("The cluster's name."),
  spec: spec.describe("The desired state of the cluster."),
});

/** A cluster file that has passed its checks, with defaults filled in. */
export type Cluster = z.output<typeof clusterSchema>;
/** A cluster file as people write it. */
export type ClusterInput = z.input<typeof clusterSchema>;
export type Spec = Cluster["spec"];
