// How a machine comes by each change of its settings, and what restarts for it. Pure.
import { usesKubeadm } from "../bootstrap/update.ts";
import type { MachineSettings } from "../spec/machine.ts";
import type { Role } from "../spec/network.ts";
import type { Pool } from "../spec/pools.ts";
import { minorOf } from "../spec/units.ts";
import { meansTheSame } from "./shape.ts";

/** By a call to the cloud, by files and a restart, by packages as well, or by a new machine. */
export type UpdateMethod = "cloud" | "files" | "packages" | "replace";

/** In the order in which they restart. */
const COMPONENTS = [
  "containerd",
  "kubelet",
  "etcd",
  "kube-apiserver",
  "kube-controller-manager",
  "kube-scheduler",
] as const;
type Component = (typeof COMPONENTS)[number];

const BY_CLOUD = ["securityGroups", "allowedAddressPairs", "metadata"];

/** The fields that change on the machine, each with what reads it. A patch restarts its target. */
const READERS: Record<string, Component[]> = {
  sshAuthorizedKeys: [],
  trustedCAs: ["containerd", "kube-apiserver"],
  registryMirrors: ["containerd"],
  proxy: ["containerd"],
  kubelet: ["kubelet"],
  patches: [],
  apiServer: ["kube-apiserver"],
  audit: ["kube-apiserver"],
  oidc: ["kube-apiserver"],
  controllerManager: ["kube-controller-manager"],
  scheduler: ["kube-scheduler"],
  etcd: ["etcd", "kube-apiserver"],
  version: COMPONENTS.filter((each) => each !== "containerd"),
};

const KUBEADMS_FILES = /\/etc\/kubernetes\/manifests|\/var\/lib\/kubelet|\/etc\/davit/;

/** Flags and keys, without dashes or capitals, that count only when a node registers, or that its state on disk rests on. */
const FIXED_IN_KUBELET =
  /cpumanagerpolicy|memorymanagerpolicy|reservedmemory|reserved(system)?cpus|cgroupdriver|cgrouproot|cgroupsperqos|rootdir|certdir|podlogsdir|containerruntimeendpoint|hostnameoverride|nodeip|nodelabels|providerid|cloudprovider|registernode|registerwithtaints/;
const FIXED_IN_ETCD = /^(name|data-dir|wal-dir|initial-.*|listen-peer-urls)$/;

export interface FieldEdit {
  field: string;
  /** What the machine has. Not set where that is unknown. */
  had?: { value: unknown };
  wanted: unknown;
}

export function methodOf(edit: FieldEdit, pool: Pool): UpdateMethod {
  return pool.update === "replace" ? "replace" : bestMethod(edit, pool);
}

function bestMethod({ field, had, wanted }: FieldEdit, pool: Pool): UpdateMethod {
  if (BY_CLOUD.includes(field)) return "cloud";
  if (!READERS[field]) return "replace";
  // Writing kubeadm's files again would lose what the user's commands have done to them.
  const commands = [...(pool.preKubeadmCommands ?? []), ...(pool.postKubeadmCommands ?? [])];
  if (usesKubeadm([field]) && commands.some((each) => KUBEADMS_FILES.test(each))) return "replace";
  if (field === "version") return minorOf(String(had?.value)) === minorOf(String(wanted)) ? "packages" : "replace";
  return meansTheSame(field, fixedPart(field, had?.value), fixedPart(field, wanted)) ? "files" : "replace";
}

/** What a running machine cannot change of a field that it otherwise can. */
function fixedPart(field: string, value: unknown): unknown {
  const only = (settings: object = {}, test: (key: string) => boolean): object =>
    Object.fromEntries(Object.entries(settings).filter(([key]) => test(key)));
  const { extraArgs, config } = Object(value);
  if (field === "kubelet")
    return { extraArgs: only(extraArgs, isFixedInKubelet), config: only(config, isFixedInKubelet) };
  if (field === "etcd") return { extraArgs: only(extraArgs, (flag) => FIXED_IN_ETCD.test(flag)) };
  if (field === "patches") return patchesFor("kubelet", value).filter(({ patch }) => isFixedInKubelet(patch));
  return undefined;
}

function isFixedInKubelet(text: string): boolean {
  return FIXED_IN_KUBELET.test(text.toLowerCase().replaceAll("-", ""));
}

export function restartsOf(edits: readonly FieldEdit[], role: Role): Component[] {
  const readers = edits.flatMap((edit) => (edit.field === "patches" ? patched(edit) : (READERS[edit.field] ?? [])));
  const running = role === "controlPlane" ? COMPONENTS : COMPONENTS.slice(0, 2);
  return running.filter((each) => readers.includes(each));
}

function patched({ had, wanted }: FieldEdit): Component[] {
  const targets = COMPONENTS.filter(
    (each) => !meansTheSame("patches", patchesFor(each, had?.value), patchesFor(each, wanted)),
  );
  return targets.includes("etcd") ? [...targets, "kube-apiserver"] : targets;
}

function patchesFor(component: Component, patches: unknown): NonNullable<MachineSettings["patches"]> {
  const target = component === "kubelet" ? "kubeletconfiguration" : component;
  return ((patches ?? []) as NonNullable<MachineSettings["patches"]>).filter((each) => each.target === target);
}
