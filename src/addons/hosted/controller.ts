// The cloud controller in a management cluster.

import { failure, type Problem, warning } from "../../base/problems.ts";
import type { Secret } from "../../base/secret.ts";
import type { Change } from "../../cluster/results.ts";
import type { KubeObject } from "../../kubernetes/api.ts";
import type { Kubernetes } from "../../kubernetes/connect.ts";
import { ignoring } from "../../kubernetes/errors.ts";
import { path } from "../../openstack/service.ts";
import type { ClusterRecord } from "../../store/record.ts";
import { hashKeyOf } from "../../store/record.ts";
import { cloudConfigSecret } from "../catalog/cloud-conf.ts";
import { CONTROLLER } from "../catalog/cloud-controller.ts";
import { digest } from "../catalog/digest.ts";
import { workloadFault } from "../catalog/health.ts";
import { HOSTED_SECRETS, hostedDeployment, hostedNamespace, hostedSecrets } from "../catalog/hosted.ts";
import { cloudClusterName } from "../catalog/names.ts";
import type { AddonContext, ClusterView } from "../context.ts";
import { ensureNamespace, takeOver } from "../install/apply.ts";
import type { Item } from "../install/compare.ts";
import { driftOf } from "../install/drift.ts";
import type { HealthReport } from "../install/health.ts";
import { type Inventory, writeInventory } from "../install/inventory.ts";
import { describe, editRows, referenceTo } from "../install/references.ts";
import { restartWorkload } from "../install/restart.ts";
import type { PreparedCloud } from "../prepared.ts";
import { cloudConfInput } from "../wanted.ts";
import { issueHostedKubeconfig } from "./identity.ts";
import { HOSTED, withManagement } from "./management.ts";

/** Its value is the cluster's permanent name. Nothing without it is changed or deleted. */
const OWNER = "davit.dev/cluster";
const CHANGE = { kind: "hostedController", name: CONTROLLER, purpose: "addons", destructive: false } as const;

type Cluster = Pick<ClusterRecord, "name" | "id">;
const ownerOf = ({ name, id }: Cluster): string => cloudClusterName(name, id);
const deploymentPath = (namespace: string): string =>
  path`/apis/apps/v1/namespaces/${namespace}/deployments/${CONTROLLER}`;

export function hostedObjects(prepared: PreparedCloud, view: ClusterView, kubeconfig: Secret): KubeObject[] {
  const { spec, record } = view;
  const clusterName = ownerOf(record);
  const namespace = hostedNamespace(spec, clusterName);
  const secrets = [
    cloudConfigSecret(cloudConfInput(prepared, view), namespace),
    ...hostedSecrets(namespace, kubeconfig, prepared.openVPN),
    ...(prepared.autoscaler?.hosted ?? []),
  ];
  const objects = [
    ...(spec.addons.controller.hosted.namespace
      ? []
      : [{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }]),
    ...secrets,
    hostedDeployment(
      { spec, clusterName, checksum: digest(secrets, hashKeyOf(record)) },
      { autoscaled: prepared.autoscaler !== undefined },
    ),
  ];
  for (const { metadata } of objects as KubeObject[]) metadata.labels = { ...metadata.labels, [OWNER]: clusterName };
  return objects;
}

interface Comparison {
  items: Item[];
  hash: string;
  /** Objects of this cluster's that are there and not wanted, by path. */
  spare: string[];
  current: boolean;
  /** Its pod may have started with a Secret as it was edited. */
  restart: boolean;
}

async function compare(
  management: Kubernetes,
  prepared: PreparedCloud,
  context: AddonContext,
  { hosted }: Inventory,
): Promise<Comparison> {
  const namespace = hostedNamespace(context.spec, ownerOf(context.record));
  const found = await readHosted(management, namespace);
  const objects = hostedObjects(prepared, context, await issueHostedKubeconfig(context, [...found.values()]));
  const isWanted = ({ metadata }: KubeObject): boolean => objects.some((each) => each.metadata.name === metadata.name);
  const foreign = [...found.values()].find(
    (each) => isWanted(each) && each.metadata.labels?.[OWNER] !== ownerOf(context.record),
  );
  if (foreign) {
    throw failure(
      "hosted-namespace-taken",
      `The management cluster's ${describe(referenceTo(foreign))} does not belong to this cluster.`,
      {
        hint: "Give each cluster a namespace of its own.",
        path: [...HOSTED, "namespace"],
      },
    );
  }
  const hash = digest(objects, hashKeyOf(context.record));
  const spare = owned(found, context.record).filter(([, object]) => !isWanted(object));
  const updating = hosted?.hash !== hash;
  const items = objects.map((object): Item => {
    const live = [...found.values()].find(({ metadata }) => metadata.name === object.metadata.name);
    const drift = live ? driftOf(object, live, { updating }) : { object, edits: [] };
    return { ...drift, reference: referenceTo(object), missing: !live && object.kind !== "Namespace" };
  });
  const drifted = items.filter(({ edits, missing }) => missing || edits.length > 0);
  const mayBeStale =
    (hosted !== undefined && !hosted.hash) || (!updating && drifted.some(({ object }) => object.kind === "Secret"));
  return {
    items,
    hash,
    spare: spare.map(([at]) => at),
    current: !updating && drifted.length === 0,
    restart: mayBeStale && found.has(deploymentPath(namespace)),
  };
}

/** The namespace that the file wants it in, and one that it has to leave. */
function namespacesOf({ spec, record }: ClusterView, { hosted }: Inventory): { wanted?: string; left?: string } {
  const wanted = spec.addons.cloudController === "hosted" ? hostedNamespace(spec, ownerOf(record)) : undefined;
  return { wanted, left: hosted?.namespace === wanted ? undefined : hosted?.namespace };
}

export async function planHosted(
  prepared: PreparedCloud,
  context: AddonContext,
  inventory: Inventory,
): Promise<Change[]> {
  const { wanted, left } = namespacesOf(context, inventory);
  const changes: Change[] = left ? [{ ...CHANGE, action: "delete", reason: `it is no longer needed in ${left}` }] : [];
  if (!wanted || !prepared.management) return changes;
  const { current, items } = await withManagement(prepared.management, context, (each) =>
    compare(each, prepared, context, inventory),
  );
  if (!inventory.hosted || left) return [...changes, { ...CHANGE, action: "create" }];
  if (current && inventory.hosted.healthy) return [];
  const reason = current ? "it has not been seen healthy" : "it differs from the desired state";
  const fields = items.flatMap(({ reference, edits }) => editRows(reference, edits));
  return [{ ...CHANGE, action: "update", reason, ...(fields.length > 0 && { fields }) }];
}

export async function installHosted(
  prepared: PreparedCloud,
  context: AddonContext,
  inventory: Inventory,
): Promise<Problem[]> {
  const { kubernetes, record } = context;
  const { wanted, left } = namespacesOf(context, inventory);
  const save = (hosted: Inventory["hosted"]): Promise<void> =>
    writeInventory(kubernetes, Object.assign(inventory, { hosted }));
  if (!prepared.management) {
    if (left) await save(undefined);
    return left ? [leftBehind(left, "Davit has no kubeconfig for that cluster")] : [];
  }
  await withManagement(prepared.management, context, async (management) => {
    if (left) await removeHosted(management, left, record).then(() => save(undefined));
    if (!wanted) return;
    const { items, hash, spare, current, restart } = await compare(management, prepared, context, inventory);
    if (current) return;
    await save({ namespace: wanted, healthy: false });
    await ensureOwnNamespace(management, wanted, context);
    for (const item of items) {
      await takeOver(management, item);
      if (item.object.kind === "Deployment") await dropRollingUpdate(management, item.object);
      await management.apply(item.object);
      // It comes after its Secrets.
      if (restart && item.object.kind === "Deployment")
        await restartWorkload(management, item.reference, context.clock);
    }
    for (const at of spare) await management.remove(at);
    await save({ namespace: wanted, healthy: false, hash });
  });
  return [];
}

/** An apply leaves the `rollingUpdate` that Kubernetes has filled in, and Kubernetes refuses that beside `Recreate`. */
async function dropRollingUpdate(management: Kubernetes, { metadata, spec }: KubeObject): Promise<void> {
  const { type } = Object(spec).strategy;
  if (type !== "Recreate") return;
  const patch = { spec: { strategy: { type, rollingUpdate: null } } };
  await management.patch(deploymentPath(metadata.namespace ?? ""), patch).catch(ignoring(404));
}

/** One that the file names is made if it is missing, and never deleted. Davit may lack the right even to look. */
async function ensureOwnNamespace(management: Kubernetes, name: string, { spec }: ClusterView): Promise<void> {
  if (spec.addons.controller.hosted.namespace) await ensureNamespace(management, name).catch(ignoring(403));
}

export async function checkHosted(management: Kubernetes, namespace: string): Promise<HealthReport> {
  const object = await management.get(deploymentPath(namespace));
  const fault = object ? workloadFault(object) : "is missing";
  const text = `in the management cluster, Deployment ${namespace}/${CONTROLLER} ${fault}`;
  return { name: "cloud-controller", faults: fault ? [{ text, object }] : [] };
}

export async function removeHosted(management: Kubernetes, namespace: string, cluster: Cluster): Promise<void> {
  for (const [at] of owned(await readHosted(management, namespace), cluster)) await management.remove(at);
  const at = path`/api/v1/namespaces/${namespace}`;
  const found = await management.get(at).catch(ignoring(403));
  if (found?.metadata.labels?.[OWNER] === ownerOf(cluster) && !found.metadata.deletionTimestamp)
    await management.remove(at);
}

export function leftBehind(namespace: string, why: string): Problem {
  return warning("hosted-controller-left", `The cloud controller may be left in the management cluster: ${why}.`, {
    hint: `There, run: kubectl --namespace ${namespace} delete deployments,secrets --selector ${OWNER}`,
  });
}

/** By path, the Deployment first. */
async function readHosted(management: Kubernetes, namespace: string): Promise<Map<string, KubeObject>> {
  const paths = [
    deploymentPath(namespace),
    ...HOSTED_SECRETS.map((name) => path`/api/v1/namespaces/${namespace}/secrets/${name}`),
  ];
  const found = await Promise.all(paths.map(async (at) => ({ at, object: await management.get(at) })));
  return new Map(found.flatMap(({ at, object }) => (object ? [[at, object]] : [])));
}

function owned(found: Map<string, KubeObject>, cluster: Cluster): [string, KubeObject][] {
  return [...found].filter(([, { metadata }]) => metadata.labels?.[OWNER] === ownerOf(cluster));
}
