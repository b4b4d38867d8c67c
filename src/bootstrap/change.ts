// A change of a running machine, as programs/change takes it.
import type { ClusterFacts, MachineFacts } from "./input.ts";
import { kubeadmFiles, taintsOf } from "./registration.ts";
import { type NodeFile, readProgram } from "./text.ts";

/** Those whose files kubeadm writes. */
export type KubeadmComponent = "kubelet" | "etcd" | "kube-apiserver" | "kube-controller-manager" | "kube-scheduler";
export type Component = KubeadmComponent | "containerd" | "kube-vip";

/**
 * The machine works out which files would differ: `kubeadm` and `script` see a copy of /etc/kubernetes, /etc/davit,
 * /etc/containerd and the kubelet's own files. It installs those, and restarts what reads them.
 */
export interface MachineChange {
  /** Globs. What `files` has stays. */
  remove?: string[];
  /** Each is written whole. */
  files?: NodeFile[];
  kubeadm?: { config: string; components: KubeadmComponent[] };
  /** Bash, with the machine's settings and steps loaded. */
  script?: string;
  /** Besides those whose own manifest, configuration or kubeconfig differs. */
  restart?: Component[];
  /** Units among `files`, which are also started. */
  enable?: string[];
  /** All that Davit gives the default user. */
  sshAuthorizedKeys?: readonly string[];
  trustedCAs?: readonly string[];
  /** Settings that name the version to install and its repository. The images to pull are those of `kubeadm`. */
  packages?: string;
}

/** What the machine says of a change. `busy` means that it is undoing an earlier one. */
export interface ChangeStatus {
  state: "busy" | "running" | "waiting" | "undoing" | "confirmed" | "undone";
  complaint?: string;
  /** Why it is not as healthy as before, with its files put back. */
  stillBroken?: string;
}

/** In seconds, from when the machine finds itself healthy. */
export const CONFIRM_WITHIN = 120;

const FOLDER = "/var/lib/davit/change";
const PROGRAM = ["change.py", "components.py", "difference.py", "disk.py", "shell.py", "davit-change.service"];
const STEPS = ["steps/common", "steps/install", "steps/containerd", "steps/complaints", "steps/control-plane"];

/** `kubeletBase` is the cluster's KubeletConfiguration, to which a joining machine applies its patches. */
export function kubeadmChange(
  cluster: ClusterFacts,
  machine: MachineFacts,
  components: KubeadmComponent[],
  kubeletBase?: string,
): MachineChange["kubeadm"] {
  // Only init's phases work without the API. A worker's join would have given the kubelet its taints too.
  const { pool } = machine;
  const taints = taintsOf(cluster.spec, pool).map(
    ({ key, value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`,
  );
  const joined = pool.role === "workers" && taints.length > 0 && { "register-with-taints": taints.join(",") };
  const kubelet = { ...pool.kubelet, extraArgs: { ...joined, ...pool.kubelet?.extraArgs } };
  const files = kubeadmFiles(cluster, { ...machine, task: "init", pool: { ...pool, kubelet } });
  const own = files.find(({ path }) => path === "/etc/davit/kubeadm.yaml")?.content ?? "";
  return { config: kubeletBase ? `${own}---\n${kubeletBase}` : own, components };
}

/** The program goes along each time, so that a machine needs nothing from the release that made it. */
export function installCommands(): { command: string; input: string }[] {
  const steps = [...STEPS, "change/steps"].map((name) => readProgram(`${name}.sh`)).join("\n");
  return [
    ...PROGRAM.map((name) => ({ name, input: readProgram(`change/${name}`) })),
    { name: "steps.sh", input: steps },
  ].map(({ name, input }) => ({
    // The length tells a file that was cut off on its way.
    command: `sudo -n sh -ec 'umask 077; mkdir -p ${FOLDER}; cd ${FOLDER}; cat >part; [ $(wc -c <part) = ${Buffer.byteLength(input)} ]; sync part; mv part ${name}'`,
    input,
  }));
}

/** `alone` says that no other API server could take this machine's clients. */
export function startCommand(id: string, change: MachineChange, alone: boolean): { command: string; input: string } {
  return {
    command: changeCommand("start", id),
    input: JSON.stringify({ ...change, alone, confirmWithin: CONFIRM_WITHIN }),
  };
}

export function changeCommand(verb: "start" | "wait" | "confirm" | "undo", id: string): string {
  return `sudo -n python3 -B ${FOLDER}/change.py ${verb} ${id}`;
}
