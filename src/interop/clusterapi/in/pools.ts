import { isDeepStrictEqual } from "node:util";
import { warning } from "../../../base/problems.ts";
import { FIRST_MINOR } from "../../../spec/checks/autoscaling.ts";
import { minorOf } from "../../../spec/units.ts";
import { type Mapping, textAt, valueAt } from "../../data.ts";
import { nameOf } from "../../manifest.ts";
import { MAX_SIZE, MIN_SIZE } from "../autoscaling.ts";
import { POOL } from "../names.ts";
import { countOf } from "./draft.ts";
import type { Field } from "./field.ts";
import { amountOf } from "./health.ts";
import { readNode } from "./node.ts";
import type { Objects } from "./objects.ts";
import { readServer, type ServerContext } from "./server.ts";

type Deployment = Objects["deployments"][number];

export interface PoolDraft {
  /** The KubeadmControlPlane, or the first MachineDeployment. */
  object: Field;
  draft: Mapping;
  /** Whether its kubelets expect a cloud controller. */
  external: boolean;
}

export function readControlPlane({ controlPlane, infrastructure }: Objects, around: ServerContext): PoolDraft {
  const { object, machine } = controlPlane;
  const config = object.at("spec.kubeadmConfigSpec");
  const registrations = ["initConfiguration", "joinConfiguration"].map((key) => config.at(`${key}.nodeRegistration`));
  const node = readNode({ config, registrations, template: object.at("spec.machineTemplate") });
  const draft = {
    replicas: countOf(object.at("spec.replicas")),
    maxSurge: countOf(rollingUpdateOf(object.at("spec").at("rolloutStrategy", "rollout.strategy")).at("maxSurge")),
    zones: infrastructure.at("spec.controlPlaneAvailabilityZones").scalars(),
    ...readServer(machine.at("spec.template.spec"), around),
    ...node.draft,
  };
  return { object, draft, external: node.external };
}

export function readWorkers(objects: Objects, around: ServerContext): PoolDraft[] {
  const pools: [Deployment, ...Deployment[]][] = [];
  for (const deployment of objects.deployments) {
    const pool = pools.find(([first]) => areZonesOfOnePool(first, deployment));
    if (pool) pool.push(deployment);
    else pools.push([deployment]);
  }
  return pools.map(([first, ...others]) => {
    const shared = objects.deployments.filter((each) => poolOf(each) === poolOf(first)).length > others.length + 1;
    return readPool(first, others, objects, around, shared ? "" : poolOf(first));
  });
}

const poolOf = ({ object }: Deployment): string => textAt(object.value, "metadata", "annotations", POOL);

/** Export writes a MachineDeployment for each zone. They are one pool again if nothing else tells them apart. */
function areZonesOfOnePool(a: Deployment, b: Deployment): boolean {
  const shape = ({ object }: Deployment): unknown[] => {
    const { replicas, selector, template, ...spec } = (valueAt(object.value, "spec") ?? {}) as Mapping;
    const { failureDomain, ...machine } = (valueAt(template, "spec") ?? {}) as Mapping;
    return [spec, machine, valueAt(template, "metadata")];
  };
  return poolOf(a) !== "" && poolOf(a) === poolOf(b) && isDeepStrictEqual(shape(a), shape(b));
}

function readPool(
  first: Deployment,
  others: Deployment[],
  objects: Objects,
  around: ServerContext,
  name: string,
): PoolDraft {
  const { object, machine, bootstrap } = first;
  const cluster = nameOf(objects.cluster.manifest);
  const config = bootstrap.at("spec.template.spec");
  for (const key of ["clusterConfiguration", "initConfiguration"])
    config.at(key).ignore("Workers use only the join configuration.");
  const template = object.at("spec.template");
  const node = readNode({ config, registrations: [config.at("joinConfiguration.nodeRegistration")], template });

  object.at("spec.clusterName").text();
  if ((template.at("spec.clusterName").text() ?? cluster) !== cluster) {
    template.at("spec.clusterName").refuse(`Set it to ${cluster}.`, "names another cluster");
  }
  const selected = object
    .at("spec.selector.matchLabels")
    .entries()
    .map(([key]) => key);
  object.at("spec.selector").settled =
    selected.length > 0 &&
    selected.every((key) => key.startsWith("cluster.x-k8s.io/")) &&
    !object.at("spec.selector.matchExpressions").isSet;
  for (const other of others) other.object.at("spec").settled = true;

  const specs = [first, ...others].map((each) => each.object.at("spec"));
  const rolling = rollingUpdateOf(object.at("spec").at("strategy", "rollout.strategy"));
  const version = template.at("spec.version");
  const clusterVersion = objects.controlPlane.object.at("spec.version").text();
  const own = nameOf(object.manifest);
  const draft = {
    name: object
      .at("metadata.name")
      .gives(name || (own.startsWith(`${cluster}-`) ? own.slice(cluster.length + 1) : own)),
    ...sizeOf(
      object,
      others.map((each) => each.object),
      clusterVersion,
    ),
    version: version.text() === clusterVersion ? undefined : version,
    maxSurge: amountOf(rolling.at("maxSurge")),
    maxUnavailable: amountOf(rolling.at("maxUnavailable")),
    zones: specs.map((spec) => spec.at("template.spec.failureDomain")).filter((zone) => zone.isSet),
    ...readServer(machine.at("spec.template.spec"), around),
    ...node.draft,
  };
  return { object, draft, external: node.external };
}

/** The sum over a pool's MachineDeployments. The autoscaler takes only those that have both bounds. */
function sizeOf(first: Field, others: Field[], version = ""): Mapping {
  const all = [first, ...others];
  const bound = (object: Field, key: string): Field => object.at("metadata.annotations").child(key);
  const sum = (count: (object: Field) => number): number => all.reduce((total, each) => total + count(each), 0);
  const bounds = all.flatMap((each) => [bound(each, MIN_SIZE), bound(each, MAX_SIZE)]);
  const isTooOld = minorOf(version) < FIRST_MINOR;
  if (!isTooOld && bounds.every(({ isSet }) => isSet)) {
    for (const each of all) each.at("spec.replicas").ignore("The autoscaler sets the size, starting from its minimum.");
    const [min, max] = [MIN_SIZE, MAX_SIZE].map((key) =>
      bound(first, key).gives(sum((each) => bound(each, key).count() ?? 0)),
    );
    return { autoscaling: { min, max } };
  }
  const hint = isTooOld
    ? `Autoscaling needs Kubernetes 1.${FIRST_MINOR} or later.`
    : "Give each of its MachineDeployments both the min-size and the max-size annotation.";
  bounds.find(({ isSet }) => isSet)?.warn("autoscaler-unsupported", "This pool will not scale by itself.", hint);
  const replicas = sum((each) => each.at("spec.replicas").count() ?? bound(each, MIN_SIZE).count() ?? 1);
  return { replicas: first.at("spec.replicas").gives(replicas) };
}

function rollingUpdateOf(strategy: Field): Field {
  if (strategy.at("type").text() === "OnDelete") {
    strategy.at("type").ignore("apply replaces every outdated machine, after it has shown the plan.", warning);
  }
  return strategy.at("rollingUpdate");
}
