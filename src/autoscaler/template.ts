// The Node that a group's next machine will be. With it, the autoscaler tells whether a pod would fit on an empty group. Pure.

import type { Resolved, ResolvedPool } from "../blueprint/resolved.ts";
import type { NodeTaint } from "../kubernetes/nodes.ts";
import { wantedNode } from "../tasks/sync-nodes.ts";
import type { Group } from "./groups.ts";

/** The autoscaler counts a node that has it as still starting, until a device plugin has announced its GPUs. */
export const GPU_LABEL = "davit.dev/gpu";
const GPU = "nvidia.com/gpu";
/** Nova passes other devices through in the same way, and only an alias's name tells. */
const NO_GPU = /nic|sriov|nvme|ssd|mlx|mellanox|connectx|infiniband|qat|fpga|(^|[^a-z])(vf|pf|ib)([^a-z]|$)/i;
/** Of the memory, and of the root disk. A guess that is too high would add a node on which the pod then does not fit. */
const KERNEL_SHARE = 0.05;
const SYSTEM_DISK_SHARE = 0.15;
const UNITS: Record<string, number> = { m: 1e-3, k: 1e3, M: 1e6, G: 1e9, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30 };

type Amounts = Record<string, string>;

export interface TemplateNode {
  name: string;
  labels: Record<string, string>;
  taints: readonly NodeTaint[];
  capacity: Amounts;
  allocatable: Amounts;
}

export function templateOf(resolved: Resolved, group: Group, region: string): TemplateNode {
  const { pool } = group;
  const zone = group.zone ?? pool.onlyZone;
  const { labels, taints = [] } = wantedNode({ resolved }, { pool: pool.name });
  const name = `template-${pool.name}`.slice(0, 63);
  const all = {
    "kubernetes.io/hostname": name,
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": pool.launch?.image?.architecture === "aarch64" ? "arm64" : "amd64",
    ...cloudLabels(pool, zone, region),
    ...(resolved.spec.addons.cinderCSI && { "topology.cinder.csi.openstack.org/zone": zone }),
    ...gpuLabels(pool),
    ...labels,
  };
  const capacity = capacityOf(pool);
  return { name, labels: given(all), taints, capacity, allocatable: allocatableOf(pool, capacity) };
}

/** Those that a cloud controller gives a node. */
export function cloudLabels({ launch }: ResolvedPool, zone: string | undefined, region: string): Amounts {
  const asValue = (text = ""): string | undefined =>
    text
      .replace(/[^\w.-]+/g, "-")
      .slice(0, 63)
      .replace(/^[_.-]+|[_.-]+$/g, "") || undefined;
  return given({
    "node.kubernetes.io/instance-type": asValue(launch?.flavor?.name),
    "topology.kubernetes.io/zone": asValue(zone),
    "topology.kubernetes.io/region": asValue(region),
  });
}

export function gpuLabels(pool: ResolvedPool): Amounts {
  return Number(capacityOf(pool)[GPU]) > 0 ? { [GPU_LABEL]: "true" } : {};
}

function capacityOf({ launch, kubelet, autoscaling }: ResolvedPool): Amounts {
  const { vcpus = 0, ram = 0, disk = 0, extra_specs = {} } = launch?.flavor ?? {};
  const gpus = gpusIn(extra_specs);
  return {
    cpu: String(vcpus),
    memory: `${ram}Mi`,
    "ephemeral-storage": `${launch?.rootSize ?? disk}Gi`,
    pods: String(kubelet?.extraArgs?.["max-pods"] ?? kubelet?.config?.maxPods ?? 110),
    ...(gpus > 0 && { [GPU]: String(gpus) }),
    ...autoscaling?.capacity,
  };
}

function gpusIn(specs: Record<string, string>): number {
  const passedThrough = (specs["pci_passthrough:alias"]?.split(",") ?? [])
    .map((request) => request.trim().split(":"))
    .flatMap(([alias = "", count = "1"]) => (!alias || NO_GPU.test(alias) ? [] : [count]));
  const virtual = Object.entries(specs).flatMap(([key, count]) => (/^resources\w*:[VP]GPU$/.test(key) ? [count] : []));
  return [...passedThrough, ...virtual].reduce((sum, count) => sum + (Number(count) || 0), 0);
}

function allocatableOf(pool: ResolvedPool, capacity: Amounts): Amounts {
  function left(resource: string, lost: number, eviction = "0"): number {
    const whole = amountOf(capacity[resource]) * (1 - lost);
    const reserved = [setting(pool, "kubeReserved")[resource], setting(pool, "systemReserved")[resource], eviction];
    return Math.max(0, whole - reserved.reduce((sum, each) => sum + amountOf(each, whole), 0));
  }
  const { "memory.available": memory = "100Mi", "nodefs.available": disk = "10%" } = setting(pool, "evictionHard");
  const mebibytes = (bytes: number): string => `${Math.floor(bytes / 2 ** 20)}Mi`;
  return {
    ...capacity,
    cpu: `${Math.round(left("cpu", 0) * 1000)}m`,
    memory: mebibytes(left("memory", KERNEL_SHARE, memory)),
    "ephemeral-storage": mebibytes(left("ephemeral-storage", SYSTEM_DISK_SHARE, disk)),
  };
}

/** A map in the kubelet's configuration, or the flag that overrides it. */
function setting({ kubelet }: ResolvedPool, field: string): Partial<Amounts> {
  const flag = kubelet?.extraArgs?.[field.replace(/[A-Z]/, (letter) => `-${letter.toLowerCase()}`)];
  if (flag === undefined) return Object(kubelet?.config?.[field]);
  return Object.fromEntries(flag.split(",").map((entry) => entry.trim().split(/[=<]/)));
}

function amountOf(quantity: unknown, whole = 0): number {
  const [, number = "0", unit = ""] = /^([\d.]+)(\D*)$/.exec(String(quantity)) ?? [];
  return Number(number) * (unit === "%" ? whole / 100 : (UNITS[unit] ?? 1));
}

function given(values: Record<string, string | null | undefined>): Amounts {
  return Object.fromEntries(Object.entries(values).filter((entry): entry is [string, string] => entry[1] != null));
}
