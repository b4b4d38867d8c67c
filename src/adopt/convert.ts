// The cluster file that a management cluster's objects amount to. It is `import`, less what only controllers write.

import { attempt } from "../base/attempt.ts";
import { DavitError, error, type Problem } from "../base/problems.ts";
import { MAX_SIZE, MIN_SIZE } from "../interop/clusterapi/autoscaling.ts";
import { convert } from "../interop/clusterapi/in/convert.ts";
import { POOL, SETTINGS } from "../interop/clusterapi/names.ts";
import { compact, listAt, type Mapping, overlay, textAt, valueAt } from "../interop/data.ts";
import type { Manifest } from "../interop/manifest.ts";
import { clusterFromData } from "../spec/load.ts";
import type { ClusterSource } from "../spec/source.ts";
import { type ClusterObjects, describe, type LiveObject, ofKind } from "./management.ts";

/** The others are made from these. */
const DECLARED = ["OpenStackCluster", "KubeadmControlPlane", "MachineDeployment", "MachineHealthCheck", "MachinePool"];
const TOPOLOGY_NAME = "topology.cluster.x-k8s.io/deployment-name";
const MANAGED_BY = "cluster.x-k8s.io/managed-by";

/** Its problems say what will differ. Throws what Davit cannot take. */
export function convertObjects(objects: ClusterObjects, cloud: string | undefined): ClusterSource {
  const { cluster, members, shared } = objects;
  const root = manifestOf(cluster, { paused: undefined, topology: undefined });
  const others = [...members.filter(({ kind }) => DECLARED.includes(kind)), ...shared].map((each) =>
    manifestOf(each, each.kind === "OpenStackCluster" ? resolvedNetwork(each) : {}),
  );
  const { data, problems, locate } = convert(root, [root, ...others], {});
  const { credentialsRef: _, ...spec } = data.spec as Mapping;
  const file = { ...data, metadata: { name: cluster.metadata.name }, spec: compact({ ...spec, cloud }) };
  const source = clusterFromData(file, { locate });
  const refusals = [...checkManager(objects), ...checkBastion(source), ...checkHolder(objects, source, problems)];
  if (refusals.length > 0) throw new DavitError(refusals);
  // Most notes are about defaults that a webhook has filled in.
  return { ...source, problems: problems.filter(({ severity }) => severity !== "note") };
}

/** What a MachineDeployment's pool may be called, in the order of `import`'s choice. */
export function poolNamesOf(deployment: LiveObject): string[] {
  const { name, labels, annotations } = deployment.metadata;
  const prefix = `${textAt(deployment, "spec", "clusterName")}-`;
  const short = name.startsWith(prefix) ? name.slice(prefix.length) : name;
  return [annotations?.[POOL] ?? labels?.[TOPOLOGY_NAME] ?? short, short];
}

function manifestOf(object: LiveObject, changes: Mapping): Manifest {
  const { apiVersion, kind, metadata, spec } = object;
  const given = metadata.annotations ?? {};
  const annotations = {
    [MIN_SIZE]: given[MIN_SIZE],
    [MAX_SIZE]: given[MAX_SIZE],
    [SETTINGS]: given[SETTINGS] && withoutAddons(given[SETTINGS]),
    [POOL]: kind === "MachineDeployment" ? poolNamesOf(object)[0] : undefined,
  };
  const own = { name: metadata.name, namespace: metadata.namespace, annotations };
  const data = JSON.parse(JSON.stringify({ apiVersion, kind, metadata: own, spec: { ...Object(spec), ...changes } }));
  return { file: describe(object), data, lineOf: () => undefined, written: () => undefined, isQuoted: () => true };
}

/** An export notes the add-ons that Davit would have installed. Those that run are someone else's. */
function withoutAddons(settings: string): string {
  return attempt(() => JSON.stringify({ ...JSON.parse(settings), addons: undefined })) ?? settings;
}

/** A filter may be one that Davit lacks, or may have come to match something else. */
function resolvedNetwork(infrastructure: LiveObject): Mapping {
  const status = valueAt(infrastructure, "status");
  const byID = (found: unknown): Mapping | undefined => (found ? { id: textAt(found, "id") } : undefined);
  const external = { externalNetwork: byID(valueAt(status, "externalNetwork")) };
  if (listAt(infrastructure, "spec", "managedSubnets").length > 0) return external;
  const subnets = listAt(status, "network", "subnets").map(byID);
  return overlay(external, { network: byID(valueAt(status, "network")), subnets }) as Mapping;
}

/** The provider has then made nothing of what the status names. */
function checkManager(objects: ClusterObjects): Problem[] {
  return ofKind(objects, "OpenStackCluster")
    .filter(({ metadata: { annotations = {} } }) => MANAGED_BY in annotations)
    .map((each) =>
      error("adoption-unsupported", `The ${describe(each)} has the annotation ${MANAGED_BY}.`, {
        hint: "Davit takes over only what Cluster API's provider has created, since `destroy` deletes it.",
      }),
    );
}

function checkBastion({ cluster, locate }: ClusterSource): Problem[] {
  if (!cluster.spec.bastion || cluster.spec.bastion.host) return [];
  const hint =
    "Set spec.bastion.enabled to false, which deletes it. After the adoption, add a bastion to the cluster file.";
  const message = "Davit cannot take over Cluster API's bastion, which does not accept Davit's SSH key.";
  return [error("adoption-unsupported", message, { hint, ...locate(["spec", "bastion"]) })];
}

/** Old and new machines must elect one holder of the address among them. */
function checkHolder(objects: ClusterObjects, { cluster, locate }: ClusterSource, found: Problem[]): Problem[] {
  const { type, fixedIP } = cluster.spec.endpoint;
  if (type !== "vip") return [];
  const texts = listAt(ofKind(objects, "KubeadmControlPlane")[0], "spec", "kubeadmConfigSpec", "files").map((file) =>
    Buffer.from(textAt(file, "content"), textAt(file, "encoding") === "base64" ? "base64" : "utf8").toString(),
  );
  const setting = (name: string): string | undefined =>
    new RegExp(`\\b${name}\\W+value\\W+([\\w.-]+)`).exec(texts.join("\n"))?.[1];
  const isAlike = (setting("vip_leasename") ?? "plndr-cp-lock") === "plndr-cp-lock" && setting("bgp_enable") !== "true";
  if (fixedIP && isAlike && !found.some(({ code }) => code === "vip-assumed")) return [];
  const message = "The API's virtual IP is held by something that Davit's machines cannot share it with.";
  const hint = "Davit takes over a load balancer, or kube-vip with a fixed address, ARP and the lease plndr-cp-lock.";
  return [error("adoption-unsupported", message, { hint, ...locate(["spec", "endpoint", "type"]) })];
}
