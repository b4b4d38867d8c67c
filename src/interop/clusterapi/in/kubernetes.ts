import { tagsOf } from "../../../bootstrap/images.ts";
import type { Mapping } from "../../data.ts";
import { flagOf } from "./draft.ts";
import type { Field } from "./field.ts";
import { type CarriedFlags, extraArgsOf, readFlags, take, takeCloudProvider } from "./flags.ts";
import type { Objects } from "./objects.ts";

const FIXED_FOLDERS = { certificatesDir: "/etc/kubernetes/pki", "etcd.local.dataDir": "/var/lib/etcd" };

/** `kubernetes`, from the Cluster's network and the control plane's kubeadm configuration. */
export function readKubernetes({ cluster, controlPlane }: Objects): Mapping {
  const network = cluster.at("spec.clusterNetwork");
  const config = controlPlane.object.at("spec.kubeadmConfigSpec");
  const kubeadm = config.at("clusterConfiguration");
  for (const [key, folder] of Object.entries(FIXED_FOLDERS)) {
    if (kubeadm.at(key).text()?.replace(/\/$/, "") !== folder)
      kubeadm.at(key).refuse(`It is always ${folder}. Remove the field.`);
  }
  // kubeadm's own field wins, as it does in Cluster API.
  const either = (own: Field, general: Field): unknown[] => {
    if (!own.isSet) return general.scalars();
    general.ignore(`The control plane's ${own.path.at(-1)} decides.`);
    return (own.text() ?? "").split(",").map((part) => own.gives(part.trim()));
  };
  const version = controlPlane.object.at("spec.version");
  takeMirrorSettings(kubeadm, version.text() ?? "");
  return {
    version: version.gives(version.text() ?? null),
    podCIDRs: either(kubeadm.at("networking.podSubnet"), network.at("pods.cidrBlocks")),
    serviceCIDRs: either(kubeadm.at("networking.serviceSubnet"), network.at("services.cidrBlocks")),
    dnsDomain: either(kubeadm.at("networking.dnsDomain"), network.at("serviceDomain"))[0],
    registry: kubeadm.at("imageRepository"),
    apiServer: {
      ...component(kubeadm.at("apiServer"), dropCloudFlags),
      certSANs: kubeadm.at("apiServer.certSANs").scalars(),
    },
    controllerManager: component(kubeadm.at("controllerManager"), takeCloudProvider),
    scheduler: component(kubeadm.at("scheduler")),
    etcd: { extraArgs: extraArgsOf(readFlags(kubeadm.at("etcd.local.extraArgs"))) },
    kubeProxy: kubeProxyOf(config.at("initConfiguration.skipPhases")),
    featureGates: Object.fromEntries(
      kubeadm
        .at("featureGates")
        .entries()
        .map(([name, gate]) => [name, flagOf(gate)]),
    ),
  };
}

/** Those that Davit gives kubeadm anyway. Any other is left for the sweep to report. */
function takeMirrorSettings(kubeadm: Field, version: string): void {
  const mirror = kubeadm.at("imageRepository").text()?.replace(/\/+$/, "");
  if (!mirror) return;
  const tags = tagsOf(version);
  const own = {
    "dns.imageRepository": `${mirror}/coredns`,
    "dns.imageTag": tags?.coreDNS,
    "etcd.local.imageTag": tags?.etcd,
  };
  for (const [path, value] of Object.entries(own)) kubeadm.at(path).settled = kubeadm.at(path).value === value;
}

function component(field: Field, adjust?: (flags: CarriedFlags) => unknown): Mapping {
  const flags = readFlags(field.at("extraArgs"));
  adjust?.(flags);
  const extraVolumes = field
    .at("extraVolumes")
    .items()
    .map((volume) => ({
      name: volume.at("name"),
      hostPath: volume.at("hostPath"),
      mountPath: volume.at("mountPath"),
      readOnly: flagOf(volume.at("readOnly")),
      pathType: volume.at("pathType"),
    }));
  return { extraArgs: extraArgsOf(flags), extraVolumes };
}

function dropCloudFlags(flags: CarriedFlags): void {
  for (const name of ["cloud-provider", "cloud-config"]) {
    const message = `The API server's flag ${name} is dropped: it does nothing, and since 1.33 it stops the API server.`;
    take(flags, name)?.origin.warn("flag-ignored", message, "Remove it from the manifests.");
  }
}

/** Any other phase is left for the sweep to refuse. */
function kubeProxyOf(phases: Field): unknown {
  if (String(phases.value) !== "addon/kube-proxy") return undefined;
  phases.settled = true;
  return phases.gives("none");
}
