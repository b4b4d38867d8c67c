import { DavitError, type Problem, warning } from "../../../base/problems.ts";
import type { Topology } from "../../../cluster/results.ts";
import type { Cluster } from "../../../spec/cluster.ts";
import { CONTROL_PLANE, poolsOf } from "../../../spec/pools.ts";
import type { Mapping } from "../../data.ts";
import { type APIVersion, ASSUMED_CLOUD, CLUSTER_LABEL } from "../names.ts";
import { clusterName, type ExportContext, inVersion, literal, reference } from "./context.ts";
import { exportEndpoint } from "./endpoint.ts";
import { checkExportExposure } from "./exposure.ts";
import { checkFit } from "./fit.ts";
import { infrastructureSpec } from "./infrastructure.ts";
import { clusterLimits, poolLimits } from "./limits.ts";
import { annotated, controlPlaneObjects, goDuration, object, seconds, workerObjects } from "./pools.ts";

export interface ExportOptions {
  /** Default: v1beta1, the only one that the OpenStack provider's stable releases serve. */
  apiVersion?: APIVersion;
  /** What `apply --until prerequisites` has made. */
  prerequisites?: Topology;
  /** The entry of clouds.yaml. Default: the cluster's. */
  cloud?: string;
}

export function exportContext(
  cluster: Cluster,
  { apiVersion = "v1beta1", prerequisites, cloud }: ExportOptions,
): ExportContext {
  const { spec } = cluster;
  const exposed = checkExportExposure(spec, prerequisites);
  if (exposed.length > 0) throw new DavitError(exposed);
  const endpoint = exportEndpoint(spec, prerequisites);
  return {
    cluster,
    spec,
    apiVersion,
    prerequisites,
    endpoint,
    cloud: cloud ?? spec.cloud ?? ASSUMED_CLOUD,
    variable: literal,
  };
}

/** The cluster as Cluster API's objects, with what they leave out. */
export function clusterAPIObjects(context: ExportContext): { objects: Mapping[]; problems: Problem[] } {
  const limits = clusterLimits(context);
  const pools = poolsOf(context.spec).map((pool) => ({ pool, ...poolLimits(context, pool) }));
  const objectsIn = (each: ExportContext): Mapping[] => [
    clusterObject(each, limits.settings),
    ...pools.flatMap(({ pool, settings }) =>
      pool.role === "workers"
        ? workerObjects(each, pool, settings)
        : [
            object(each, "OpenStackCluster", clusterName(each), infrastructureSpec(each, pool)),
            ...controlPlaneObjects(each, pool, settings),
          ],
    ),
    ...(each.spec.operator.repair ? [healthCheck(each)] : []),
  ];
  checkFit(objectsIn({ ...context, variable: literal }));

  const problems = [...limits.problems, ...pools.flatMap((each) => each.problems)];
  if (limits.settings.cloud === null) {
    const message = `The file names no cloud, so Davit assumes the clouds.yaml entry "${ASSUMED_CLOUD}".`;
    problems.push(
      warning("cloud-assumed", message, { hint: "Set spec.cloud, or pass --cloud.", path: ["spec", "cloud"] }),
    );
  }
  return { objects: objectsIn(context), problems: [...new Map(problems.map((each) => [each.message, each])).values()] };
}

function clusterObject(context: ExportContext, settings: Mapping): Mapping {
  const { kubernetes, endpoint } = context.spec;
  const { labels, annotations } = context.cluster.metadata;
  const name = clusterName(context);
  const spec = {
    clusterNetwork: {
      apiServerPort: endpoint.port === 6443 ? undefined : endpoint.port,
      pods: { cidrBlocks: kubernetes.podCIDRs },
      services: { cidrBlocks: kubernetes.serviceCIDRs },
      serviceDomain: kubernetes.dnsDomain,
    },
    infrastructureRef: reference(context, "OpenStackCluster", name),
    controlPlaneRef: reference(context, "KubeadmControlPlane", `${name}-${CONTROL_PLANE}`),
  };
  return object(context, "Cluster", name, spec, { labels, annotations: { ...annotations, ...annotated(settings) } });
}

function healthCheck(context: ExportContext): Mapping {
  const { joinTimeout, notReadyFor, maxUnhealthy } = context.spec.health;
  const name = clusterName(context);
  const notReady = (timeout: Mapping): Mapping[] =>
    ["False", "Unknown"].map((status) => ({ type: "Ready", status, ...timeout }));
  return object(context, "MachineHealthCheck", name, {
    clusterName: name,
    selector: { matchLabels: { [CLUSTER_LABEL]: name } },
    ...inVersion<Mapping>(context, {
      v1beta1: {
        nodeStartupTimeout: goDuration(joinTimeout),
        unhealthyConditions: notReady({ timeout: goDuration(notReadyFor) }),
        maxUnhealthy,
      },
      v1beta2: {
        checks: {
          nodeStartupTimeoutSeconds: seconds(joinTimeout),
          unhealthyNodeConditions: notReady({ timeoutSeconds: seconds(notReadyFor) }),
        },
        remediation: { triggerIf: { unhealthyLessThanOrEqualTo: maxUnhealthy } },
      },
    }),
  });
}
