// Puts together the add-ons that a cluster should have. It makes no request.

import { failure } from "../base/problems.ts";
import type { Spec } from "../spec/cluster.ts";
import { hasAutoscaling } from "../spec/pools.ts";
import { hashKeyOf } from "../store/record.ts";
import { cinderCSIObjects } from "./catalog/cinder-csi.ts";
import { type CloudConfInput, cloudConfigSecret } from "./catalog/cloud-conf.ts";
import { type ControllerInput, cloudControllerObjects } from "./catalog/cloud-controller.ts";
import { cniObjects } from "./catalog/cni.ts";
import { digest } from "./catalog/digest.ts";
import { hostedRights } from "./catalog/hosted.ts";
import { cloudClusterName } from "./catalog/names.ts";
import { autoscalerRelease, CNI_VERSIONS, providerRelease } from "./catalog/releases.ts";
import type { ClusterView } from "./context.ts";
import type { PreparedAddons, PreparedCloud } from "./prepared.ts";
import type { Addon } from "./sources/load.ts";

type BuiltIn = "cloud-config" | "cloud-controller" | "cinder-csi" | "autoscaler" | keyof typeof CNI_VERSIONS;

/** Davit's own add-ons for this file, in the order of installing. */
export function builtIns(spec: Spec): { name: BuiltIn; summary: string }[] {
  const { addons, kubernetes } = spec;
  const { cni, cloudController, cinderCSI, controller } = addons;
  const release = providerRelease(kubernetes.version, controller.versions) ?? "";
  const needsSecret = cloudController === "inCluster" || cloudController === "external" || cinderCSI;
  const all = [
    needsSecret && { name: "cloud-config" as const, summary: "Secret kube-system/cloud-config" },
    cloudController === "inCluster" && { name: "cloud-controller" as const, summary: controller.image ?? release },
    cloudController === "hosted" && { name: "cloud-controller" as const, summary: "rights for the hosted controller" },
    cni !== "none" && { name: cni, summary: CNI_VERSIONS[cni] },
    cinderCSI && { name: "cinder-csi" as const, summary: release },
    hasAutoscaling(spec) && {
      name: "autoscaler" as const,
      summary: addons.autoscaler?.image ?? autoscalerRelease(kubernetes.version),
    },
  ];
  return all.filter((each) => each !== false);
}

export function wantedAddons(prepared: PreparedAddons, view: ClusterView): Addon[] {
  const { spec, network, endpoint } = view;

  function contentOf(name: BuiltIn): Pick<Addon, "objects" | "inputs" | "generated"> {
    if (name === "cloud-config") return { objects: [cloudConfigSecret(cloudConfInput(prepared, view))] };
    if (name === "autoscaler") return { objects: prepared.autoscaler?.inCluster ?? [] };
    if (name === "cinder-csi")
      return { objects: cinderCSIObjects({ ...controllerInput(prepared, view), abilities: prepared.abilities }) };
    if (name === "cloud-controller") {
      return {
        objects:
          spec.addons.cloudController === "hosted"
            ? hostedRights()
            : cloudControllerObjects(controllerInput(prepared, view)),
      };
    }
    const { objects = [], inputs, generated } = prepared.cni ?? {};
    const facts = { mtu: network.mtu, endpointHost: endpoint.privateHost };
    return { objects: cniObjects(spec, objects, facts), inputs: inputs && { inputs, facts }, generated };
  }
  const own = builtIns(spec).filter(({ name }) => name !== spec.addons.cni || prepared.cni || !prepared.leavesOthers);
  return [...own.map((each) => ({ ...each, ...contentOf(each.name) })), ...prepared.manifests];
}

export function cloudConfInput({ login, abilities }: PreparedCloud, view: ClusterView): CloudConfInput {
  const { spec, record, network, externalNetworkID } = view;
  const own = record.credentials.at(-1);
  if (login?.unusable) throw login.unusable;
  if (!login || (login.minted && !own)) {
    throw failure(
      "cluster-credential-missing",
      `Cluster ${record.name} has no credential for the cloud${login ? " yet" : ""}.`,
      {
        hint: login
          ? "Run `davit apply` first."
          : "A cluster has a credential only with `addons.cloudController` or `addons.cinderCSI`.",
      },
    );
  }
  const auth =
    login.minted && own
      ? ({ type: "applicationCredential", id: own.id, secret: own.secret } as const)
      : login.cloud.auth;
  const { provider } = view.endpoint;
  return {
    spec,
    abilities: abilities.providerIsGuess && provider ? { ...abilities, loadBalancerProvider: provider } : abilities,
    cloud: { ...login.cloud, auth },
    network: { subnets: network.subnets, shared: network.shared, externalNetworkID },
  };
}

export function controllerInput(prepared: PreparedCloud, view: ClusterView): ControllerInput {
  const { spec, record } = view;
  const checksum = digest(cloudConfigSecret(cloudConfInput(prepared, view)), hashKeyOf(record));
  return { spec, clusterName: cloudClusterName(record.name, record.id), checksum };
}
