import { sha256 } from "../../../base/sha256.ts";
import type { Pool } from "../../../spec/pools.ts";
import { milliseconds } from "../../../spec/units.ts";
import { compact, type Mapping } from "../../data.ts";
import { autoscalingSettings, boundAnnotations } from "../autoscaling.ts";
import { CLUSTER_LABEL, type ClusterAPIKind, GROUPS, isPropagatedLabel, POOL, SETTINGS } from "../names.ts";
import { clusterName, type ExportContext, inVersion, literal, numbered, ofPool, reference } from "./context.ts";
import { kubeadmSpec } from "./kubeadm.ts";
import { serverSpec } from "./server.ts";

export const seconds = (duration: string): number => milliseconds(duration) / 1000;
export const goDuration = (duration: string): string => (duration.includes("d") ? `${seconds(duration)}s` : duration);

export function object(
  context: ExportContext,
  kind: ClusterAPIKind,
  name: string,
  spec: Mapping,
  metadata: Mapping = {},
): Mapping {
  const { namespace } = context.cluster.metadata;
  return compact({
    apiVersion: `${GROUPS[kind]}/${context.apiVersion}`,
    kind,
    metadata: { name, namespace: namespace && context.variable("namespace", namespace), ...metadata },
    spec,
  });
}

export function annotated(settings: Mapping): Mapping {
  return Object.keys(settings).length > 0 ? { [SETTINGS]: JSON.stringify(settings) } : {};
}

export function controlPlaneObjects(context: ExportContext, pool: Pool, settings: Mapping): Mapping[] {
  const template = templateName(context, pool);
  const infrastructureRef = reference(context, "OpenStackMachineTemplate", template);
  const strategy = { type: "RollingUpdate", rollingUpdate: { maxSurge: pool.maxSurge } };
  const metadata = { labels: machineLabels(pool) };
  const spec = {
    replicas: context.variable(ofPool(pool, "replicas"), pool.replicas),
    version: context.variable("kubernetes_version", pool.version),
    ...inVersion<Mapping>(context, {
      v1beta1: { rolloutStrategy: strategy, machineTemplate: { metadata, infrastructureRef, ...drain(context) } },
      v1beta2: { rollout: { strategy }, machineTemplate: { metadata, spec: { infrastructureRef, ...drain(context) } } },
    }),
    kubeadmConfigSpec: kubeadmSpec(context, pool),
  };
  return [
    object(context, "KubeadmControlPlane", `${clusterName(context)}-${pool.name}`, spec, {
      annotations: annotated(settings),
    }),
    object(context, "OpenStackMachineTemplate", template, { template: { spec: serverSpec(context, pool) } }),
  ];
}

/** A MachineDeployment has one zone, so a pool gets one for each. */
export function workerObjects(context: ExportContext, pool: Pool, settings: Mapping): Mapping[] {
  const { variable, spec } = context;
  const cluster = clusterName(context);
  const template = templateName(context, pool);
  const written = spec.workers.find(({ name }) => name === pool.name);
  const noSurge = Number.parseInt(String(written?.maxSurge), 10) === 0;
  const maxUnavailable = noSurge && !Number.parseInt(String(written?.maxUnavailable), 10) ? 1 : written?.maxUnavailable;
  const strategy = { type: "RollingUpdate", rollingUpdate: { maxSurge: written?.maxSurge, maxUnavailable } };
  const zones = pool.zones?.length ? pool.zones : [undefined];

  const deployments = zones.map((zone, index) => {
    const share = (count: number): number => Math.ceil(Math.max(0, count - index) / zones.length);
    const machine = {
      clusterName: cluster,
      version: variable(written?.version ? ofPool(pool, "version") : "kubernetes_version", pool.version),
      failureDomain: variable(numbered(ofPool(pool, "zone"), index), zone),
      bootstrap: { configRef: reference(context, "KubeadmConfigTemplate", template) },
      infrastructureRef: reference(context, "OpenStackMachineTemplate", template),
      ...drain(context),
    };
    const deployment = {
      clusterName: cluster,
      // With a count here, each apply would undo the autoscaler's work.
      replicas: pool.autoscaling
        ? undefined
        : variable(numbered(ofPool(pool, "replicas"), index), share(pool.replicas)),
      selector: { matchLabels: { [CLUSTER_LABEL]: cluster } },
      ...inVersion<Mapping>(context, { v1beta1: { strategy }, v1beta2: { rollout: { strategy } } }),
      template: { metadata: { labels: { [CLUSTER_LABEL]: cluster, ...machineLabels(pool) } }, spec: machine },
    };
    const name = `${cluster}-${pool.name}${index > 0 ? `-zone${index + 1}` : ""}`;
    const annotations = {
      [POOL]: zones.length > 1 ? pool.name : undefined,
      ...boundAnnotations(pool, share),
      ...annotated({ ...settings, ...autoscalingSettings(pool) }),
    };
    return object(context, "MachineDeployment", name, deployment, { annotations });
  });
  return [
    ...deployments,
    object(context, "OpenStackMachineTemplate", template, { template: { spec: serverSpec(context, pool) } }),
    object(context, "KubeadmConfigTemplate", template, { template: { spec: kubeadmSpec(context, pool) } }),
  ];
}

/** Cluster API's templates cannot change: machines roll when they are given a template with another name. */
function templateName(context: ExportContext, pool: Pool): string {
  const plain = { ...context, variable: literal };
  const content = compact([serverSpec(plain, pool), pool.role === "workers" && kubeadmSpec(plain, pool)]);
  const revision = `r${sha256(JSON.stringify(content)).slice(0, 7)}`;
  return `${clusterName(context)}-${pool.name}-${context.variable(ofPool(pool, "revision"), revision)}`;
}

function machineLabels({ labels = {} }: Pool): Mapping {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => isPropagatedLabel(key)));
}

function drain(context: ExportContext): Mapping {
  const { drainTimeout } = context.spec.health;
  return inVersion<Mapping>(context, {
    v1beta1: { nodeDrainTimeout: goDuration(drainTimeout) },
    v1beta2: { deletion: { nodeDrainTimeoutSeconds: seconds(drainTimeout) } },
  });
}
