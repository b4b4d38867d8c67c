import { apiServerAdditions } from "../../../bootstrap/api-server.ts";
import { cloudProvider, imageSettings } from "../../../bootstrap/kubeadm.ts";
import { kubeletMaySet, skippedPhases, taintsOf } from "../../../bootstrap/registration.ts";
import type { MachineFile } from "../../../spec/machine.ts";
import type { Pool } from "../../../spec/pools.ts";
import type { Mapping } from "../../data.ts";
import { toJinja } from "../jinja.ts";
import { INSTALL_COMMAND, isPropagatedLabel, KUBELET_CONFIG_PATCH, PATCH_FOLDER } from "../names.ts";
import { clusterName, type ExportContext, extraArgsOf } from "./context.ts";
import { installSteps } from "./install.ts";
import { kubeVIP } from "./kube-vip.ts";

export const SSH_USER = "capi";

/** Labels of Kubernetes' own that a kubelet may not give itself, and Cluster API does not copy either. */
export const isBarredLabel = (key: string): boolean => !kubeletMaySet(key) && !isPropagatedLabel(key);

/** A pool's KubeadmConfig spec. */
export function kubeadmSpec(context: ExportContext, pool: Pool): Mapping {
  const { kubernetes, endpoint } = context.spec;
  const isControlPlane = pool.role === "controlPlane";
  const vip = isControlPlane && endpoint.type === "vip" ? kubeVIP(context) : undefined;
  const patches = patchFiles(pool);
  const own = [
    ...(isControlPlane ? apiServerAdditions(kubernetes).files : []),
    ...(vip ? [vip.file] : []),
    ...patches,
    ...installSteps(context, pool),
  ];
  // The provider's balancer sends to the machines on the endpoint's own port, and nothing tells kubeadm of that.
  const localAPIEndpoint = { bindPort: isControlPlane && endpoint.port !== 6443 ? endpoint.port : undefined };
  const commands = (given: string[] = []): string[] => given.map((each) => toJinja(each, pool.templateCommands));
  const shared = {
    nodeRegistration: registration(context, pool),
    patches: patches.length > 0 ? { directory: PATCH_FOLDER } : undefined,
  };
  const skipPhases = skippedPhases(context.spec);
  const keys = pool.sshAuthorizedKeys ?? [];
  return {
    clusterConfiguration: isControlPlane ? clusterConfiguration(context) : undefined,
    initConfiguration: isControlPlane ? { ...shared, skipPhases, localAPIEndpoint } : undefined,
    joinConfiguration: { ...shared, controlPlane: { localAPIEndpoint } },
    files: [...(pool.files ?? []), ...own].map((file) => fileOf(context, file)),
    preKubeadmCommands: [...commands(pool.preKubeadmCommands), INSTALL_COMMAND, ...(vip ? [vip.before] : [])],
    postKubeadmCommands: [...(vip ? [vip.after] : []), ...commands(pool.postKubeadmCommands)],
    users: keys.length > 0 ? [{ name: SSH_USER, sudo: "ALL=(ALL) NOPASSWD:ALL", sshAuthorizedKeys: keys }] : [],
  };
}

function escaped(flags: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(flags).map(([name, value]) => [name, toJinja(value)]));
}

function registration(context: ExportContext, pool: Pool): Mapping {
  const labels = Object.entries(pool.labels ?? {}).filter(([key]) => !isPropagatedLabel(key) && !isBarredLabel(key));
  const flags = {
    ...cloudProvider(context.spec),
    "provider-id": "openstack:///'{{ instance_id }}'",
    "node-labels": labels.map(([key, value]) => `${key}=${value}`).join(",") || undefined,
    ...escaped(pool.kubelet?.extraArgs),
  };
  // kubeadm taints the control plane even when pods have nowhere else to go.
  const untainted = pool.role === "controlPlane" && taintsOf(context.spec, pool).length === 0;
  return {
    name: "{{ local_hostname }}",
    kubeletExtraArgs: extraArgsOf(context, flags),
    taints: untainted ? [] : pool.taints,
  };
}

function clusterConfiguration(context: ExportContext): Mapping {
  const { apiServer, controllerManager, scheduler, etcd, version, featureGates } = context.spec.kubernetes;
  // A mirror is filled from `export artifacts`, so kubeadm must ask it for the same images as under Davit.
  const images = imageSettings(context.spec, version);
  const added = apiServerAdditions(context.spec.kubernetes);
  const flags = (...sets: Record<string, string>[]): unknown =>
    extraArgsOf(context, escaped(Object.assign({}, ...sets)));
  return {
    imageRepository: images.imageRepository,
    dns: images.dns,
    apiServer: {
      certSANs: [...new Set([...apiServer.certSANs, ...context.endpoint.names])],
      extraArgs: flags(added.extraArgs, apiServer.extraArgs),
      extraVolumes: [...apiServer.extraVolumes, ...added.extraVolumes],
    },
    controllerManager: {
      ...controllerManager,
      extraArgs: flags(cloudProvider(context.spec), controllerManager.extraArgs),
    },
    scheduler: { ...scheduler, extraArgs: flags(scheduler.extraArgs) },
    etcd: { local: { ...images.etcd?.local, extraArgs: flags(etcd.extraArgs) } },
    featureGates,
  };
}

/** kubeadm applies a component's patches in the order of their names. */
function patchFiles({ kubelet, patches = [] }: Pool): MachineFile[] {
  const settings = Object.keys(kubelet?.config ?? {}).length > 0 ? [JSON.stringify(kubelet?.config, null, 2)] : [];
  return [
    ...settings.map((content) => ({ path: `${PATCH_FOLDER}/${KUBELET_CONFIG_PATCH}`, content })),
    ...patches.map(({ target, type, patch }, index) => ({
      path: `${PATCH_FOLDER}/${target}${100 + index}+${type}.yaml`,
      content: patch,
    })),
  ];
}

/** The key that stands for a local file or variable, in the Secret NAME-files. */
export const keyFor = (path: string): string => path.replace(/[^\w.-]+/g, "-").replace(/^[-.]+/, "");

function fileOf(context: ExportContext, { content, contentFrom, template, ...file }: MachineFile): Mapping {
  const secret =
    contentFrom && (contentFrom.secret ?? { name: `${clusterName(context)}-files`, key: keyFor(file.path) });
  // v1beta2 takes no empty content, and no content gives an empty file.
  return { ...file, content: content ? toJinja(content, template) : undefined, contentFrom: { secret } };
}
